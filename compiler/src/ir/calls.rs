//! Finds the calls that lead from an entry point to a symbol, in IR that has line tables.

use std::collections::{HashMap, VecDeque};

use super::metadata::Metadata;
use crate::Site;
use crate::error::Step;

impl<'a> Metadata<'a> {
    /// The place of an instruction, after those of the calls that it was inlined into.
    fn steps(&self, location: &'a str) -> Vec<Step> {
        let step = |location| {
            let scope = self.field(location, "scope")?;
            let mut scopes = std::iter::successors(Some(scope), |it| self.field(it, "scope"));
            let name = scopes.find_map(|it| self.field(it, "name"))?;
            let number =
                |name| self.field(location, name).and_then(|it| it.parse().ok()).unwrap_or(1);
            let file = self.field(self.field(scope, "file")?, "filename")?.into();
            let site = Site { file, line: number("line"), column: number("column") };
            Some(Step { name: name.split('<').next().unwrap_or(name).to_owned(), site })
        };
        let locations = std::iter::successors(Some(location), |it| self.field(it, "inlinedAt"));
        let mut steps: Vec<_> = locations.filter_map(step).collect();
        steps.reverse();
        steps
    }
}

/// For each location in the metadata of `ir`, the calls that lead to it, outermost first.
pub fn steps_to(ir: &str, locations: &[String]) -> Vec<Vec<Step>> {
    let metadata = Metadata::of(ir);
    locations.iter().map(|location| metadata.steps(location)).collect()
}

fn symbols(line: &str) -> impl Iterator<Item = &str> {
    line.split('@')
        .skip(1)
        .filter_map(|rest| rest.trim_start_matches('"').split(['(', ',', ' ', '"', ')']).next())
}

/// A mangled name without its hashes, which differ between builds.
fn readable(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

/// The fewest calls that lead from `entry` to `wanted`, outermost first.
pub fn path_to(ir: &str, entry: &str, wanted: &str) -> Vec<Step> {
    let metadata = Metadata::of(ir);
    let mut uses = HashMap::<_, Vec<_>>::new();
    let mut user = "";
    for line in ir.lines().filter(|line| line.starts_with(['@', ' ']) || line.starts_with("define"))
    {
        let mut mentioned = symbols(line);
        if !line.starts_with(' ') {
            user = mentioned.next().unwrap_or_default();
        }
        let location = line.split_once("!dbg ").and_then(|(_, rest)| rest.split(',').next());
        uses.entry(user)
            .or_default()
            .extend(mentioned.map(|it| (it, location.filter(|_| line.starts_with(' ')))));
    }
    let wanted = readable(wanted);
    let mut pending = VecDeque::from([(entry, Vec::new())]);
    while let Some((user, path)) = pending.pop_front() {
        for (symbol, location) in uses.remove(user).unwrap_or_default() {
            let path: Vec<_> = path.iter().copied().chain(location).collect();
            if readable(symbol) == wanted {
                return path.into_iter().flat_map(|location| metadata.steps(location)).collect();
            }
            pending.push_back((symbol, path));
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_has_both_real_and_inlined_calls() {
        let ir = r#"define void @entry() !dbg !2 {
  call void @other(), !dbg !5
  call void @far(), !dbg !6
}
define void @far() !dbg !4 {
  call void @missing(), !dbg !7
}
!1 = !DIFile(filename: "f0.rs", directory: "")
!2 = distinct !DISubprogram(name: "k", linkageName: "x", scope: !1, file: !1, line: 1)
!3 = distinct !DISubprogram(name: "near<f32, u8>", scope: !1, file: !1, line: 4)
!4 = distinct !DISubprogram(name: "far", scope: !1, file: !1, line: 8)
!5 = !DILocation(line: 2, column: 3, scope: !2)
!6 = !DILocation(line: 5, column: 7, scope: !8, inlinedAt: !5)
!7 = !DILocation(line: 9, scope: !4)
!8 = distinct !DILexicalBlock(scope: !3, file: !1, line: 4, column: 9)"#;
        let path = path_to(ir, "entry", "missing");
        let steps: Vec<_> = path.iter().map(|it| format!("{} {}", it.name, it.site)).collect();
        assert_eq!(steps, ["k f0.rs:2:3", "near f0.rs:5:7", "far f0.rs:9:1"]);
        assert!(path_to(ir, "far", "other").is_empty());
    }
}
