//! Lets statics refer to each other, or to themselves.
//!
//! LLVM writes each variable of the PTX after those that it refers to, and dies on a cycle. So one
//! reference in each cycle is pointed at a placeholder, which LLVM declares as `.extern`. In the
//! PTX that line becomes the forward declaration of the real variable.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::Error;

/// IR whose variables have no cycles.
pub struct Cut {
    pub ir: String,
    /// The name in the PTX of the variable behind each placeholder.
    targets: Vec<String>,
}

const PLACEHOLDER: &str = "__warplend_forward_";

fn placeholder(index: usize) -> String {
    format!("{PLACEHOLDER}{index}_")
}

/// The places of the names that follow an `@`, outside strings.
fn names_in(line: &str) -> Vec<Range<usize>> {
    // LLVM writes a quote inside a string as `\22`.
    let after_string =
        |open: usize| line[open + 1..].find('"').map_or(line.len(), |n| open + n + 2);
    let is_outside_name = |it: char| !it.is_ascii_alphanumeric() && !"_.$-".contains(it);
    let mut names = Vec::new();
    let mut at = 0;
    while let Some(mark) = line[at..].find(['@', '"']).map(|n| at + n) {
        if line[mark..].starts_with('"') {
            at = after_string(mark);
            continue;
        }
        let start = mark + 1;
        at = match line[start..].starts_with('"') {
            true => after_string(start),
            false => line[start..].find(is_outside_name).map_or(line.len(), |n| start + n),
        };
        names.push(start..at);
    }
    names
}

/// The name that LLVM gives a variable in PTX.
fn ptx_name(name: &str) -> String {
    name.trim_matches('"')
        .replace(|it: char| !it.is_ascii_alphanumeric() && !"_$".contains(it), "_$_")
}

/// The references, as a variable and a position in its list, without which there is no cycle.
fn back_references(references: &[Vec<Option<usize>>]) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    let mut is_seen = vec![false; references.len()];
    let mut is_on_path = is_seen.clone();
    // A chain of statics may be too long for recursion.
    let mut path = Vec::new();
    for root in 0..references.len() {
        path.extend((!is_seen[root]).then_some((root, 0)));
        while let Some((variable, position)) = path.pop() {
            is_seen[variable] = true;
            is_on_path[variable] = position < references[variable].len();
            let Some(&target) = references[variable].get(position) else { continue };
            path.push((variable, position + 1));
            match target {
                Some(target) if is_on_path[target] => found.push((variable, position)),
                Some(target) if !is_seen[target] => path.push((target, 0)),
                _ => {}
            }
        }
    }
    found
}

/// Breaks each cycle among the variables with a placeholder. Gives `None` if there is no cycle.
pub fn cut(ir: &str) -> Option<Cut> {
    // The first name on a variable's line is its own.
    let variables: Vec<_> = ir
        .lines()
        .filter(|line| line.starts_with('@'))
        .map(|line| (line, names_in(line)))
        .collect();
    let name = |variable: usize, position: usize| {
        let (line, names) = &variables[variable];
        &line[names[position].clone()]
    };
    let by_name: HashMap<_, _> = (0..variables.len()).map(|it| (name(it, 0), it)).collect();
    let references_of = |variable: usize| {
        let positions = 1..variables[variable].1.len();
        positions.map(|position| by_name.get(name(variable, position)).copied()).collect()
    };
    let back = back_references(&(0..variables.len()).map(references_of).collect::<Vec<_>>());
    if back.is_empty() {
        return None;
    }

    let mut lines: Vec<_> = variables.iter().map(|(line, _)| (*line).to_owned()).collect();
    let mut placeholders = BTreeMap::new();
    let mut targets = Vec::new();
    // Each line is edited from its end, so that the earlier places in it stay right.
    for &(variable, position) in back.iter().rev() {
        let target = name(variable, position + 1);
        let new_name = placeholders.entry(target).or_insert_with(|| {
            targets.push(ptx_name(target));
            placeholder(targets.len() - 1)
        });
        lines[variable].replace_range(variables[variable].1[position + 1].clone(), new_name);
    }
    let mut lines = lines.iter();
    let mut cut = String::new();
    for line in ir.lines() {
        let changed = if line.starts_with('@') { lines.next() } else { None };
        cut.extend([changed.map_or(line, String::as_str), "\n"]);
    }
    cut.extend(placeholders.values().map(|name| format!("@{name} = external global i8\n")));
    Some(Cut { ir: cut, targets })
}

impl Cut {
    /// Puts the real variables back in the PTX that was made from [`Cut::ir`].
    pub fn rejoin(&self, ptx: &str) -> Result<String, Error> {
        let mut lines: Vec<_> = ptx.lines().map(str::to_owned).collect();
        let line_of: HashMap<_, _> = ptx
            .lines()
            .enumerate()
            .filter_map(|(at, line)| Some((variable_of(line)?, at)))
            .collect();
        for (index, target) in self.targets.iter().enumerate() {
            let (Some(&declaration), Some(&definition)) =
                (line_of.get(&*placeholder(index)), line_of.get(&**target))
            else {
                return Err(Error::new(format!(
                    "the PTX lacks `{target}`, one of the statics that refer to each other; link them by indices, and report this to warplend"
                )));
            };
            let plain = lines[definition].trim_start_matches(".visible ").to_owned();
            lines[declaration] =
                format!(".extern {};", plain.split(" = ").next().unwrap_or(&plain));
            // Only a visible variable can resolve a declaration.
            lines[definition] = format!(".visible {plain}");
        }
        let joined = lines.join("\n") + "\n";
        let mut parts = joined.split(PLACEHOLDER);
        let mut ptx = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (index, rest) = part.split_once('_').unwrap_or_default();
            ptx.extend(
                index.parse().ok().and_then(|it: usize| self.targets.get(it)).map(String::as_str),
            );
            ptx += rest;
        }
        Ok(ptx)
    }
}

/// The variable that a line of PTX declares or defines.
fn variable_of(line: &str) -> Option<&str> {
    let head = line.split([';', '[', '=']).next()?;
    (head.starts_with('.') && head.contains(".global ")).then(|| head.split_whitespace().last())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_targets_functions_and_strings_make_no_cycle() {
        let ir = "@a = constant [2 x ptr] [ptr @b, ptr @c]
@b = constant [2 x ptr] [ptr @c, ptr @function]
@c = constant [2 x i8] c\"@a\"
";
        assert!(cut(ir).is_none());
    }

    #[test]
    fn only_references_that_close_a_cycle_are_cut() {
        let ir = "@\"a$\" = constant [3 x ptr] [ptr @\"a$\", ptr @b, ptr @\"a$\"]
@b = constant ptr @\"a$\"
@c = constant ptr @b
  store ptr @\"a$\", ptr %p
";
        let expected = "@\"a$\" = constant [3 x ptr] [ptr @F, ptr @b, ptr @F]
@b = constant ptr @F
@c = constant ptr @b
  store ptr @\"a$\", ptr %p
@F = external global i8
";
        let cut = cut(ir).unwrap();
        assert_eq!(cut.ir.replace(&placeholder(0), "F"), expected);
        assert_eq!(cut.targets, ["a$"]);
    }

    #[test]
    fn a_long_ring_is_cut_once() {
        let link = |it| format!("@s{it} = constant ptr @s{}\n", (it + 1) % 20_000);
        assert_eq!(cut(&(0..20_000).map(link).collect::<String>()).unwrap().targets, ["s0"]);
    }

    #[test]
    fn a_variable_that_the_ptx_lacks_is_an_error() {
        let error = cut("@a = constant ptr @a\n").unwrap().rejoin("").unwrap_err();
        assert!(error.message.contains("lacks `a`"));
    }
}
