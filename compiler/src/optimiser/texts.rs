//! The constant messages and places of a module's panics.

use std::collections::HashMap;

use super::ir::{Function, Id, Op, global_names};

/// For each constant that is a string, its bytes. For one that is a `Location`, `line:column:file`.
pub struct Texts {
    by_name: HashMap<String, Text>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Text {
    Message(Vec<u8>),
    Place(String),
}

/// The bytes of the first `c"…"`, in which `\` and two digits stand for one.
fn string_in(value: &str) -> Option<Vec<u8>> {
    let text = value.split_once("c\"")?.1.split('"').next()?;
    warplend_device::abi::unescaped(
        &text.replace('%', "%25").replace("\\\\", "%5C").replace('\\', "%"),
    )
}

impl Texts {
    pub fn of<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let constant = |line: &'a str| {
            let (name, rest) = line.split_once(" = private ").filter(|it| it.0.starts_with('@'))?;
            Some((name, rest.split_once("constant ")?.1))
        };
        let values: HashMap<_, _> = lines.filter_map(constant).collect();
        let string = |value: &str| {
            string_in(value).filter(|_| {
                value.split_once(" x i8] c\"").is_some_and(|it| it.0[1..].parse::<u32>().is_ok())
            })
        };
        let place = |value: &str| {
            let (file, numbers) =
                value.strip_prefix("<{ ptr, [16 x i8] }> <{ ptr ")?.split_once(", ")?;
            let (file, numbers) = (string(values.get(file)?)?, string_in(numbers)?);
            let (&[len, 0, line, column], file) = (
                &*numbers
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&it| u32::from_le_bytes(it))
                    .collect::<Vec<_>>(),
                file.strip_suffix(&[0])?,
            ) else {
                return None;
            };
            (len as usize == file.len())
                .then(|| format!("{line}:{column}:{}", String::from_utf8_lossy(file)))
        };
        let text = |(name, value): (&&str, &&str)| {
            Some((
                name.to_string(),
                place(value).map(Text::Place).or_else(|| string(value).map(Text::Message))?,
            ))
        };
        Self { by_name: values.iter().filter_map(text).collect() }
    }

    pub fn get(&self, name: &str) -> Option<&Text> {
        self.by_name.get(name)
    }

    /// Every text once, in an order that depends only on the texts.
    pub fn sorted(&self) -> Vec<Text> {
        let mut all: Vec<_> = self.by_name.values().cloned().collect();
        all.sort();
        all.dedup();
        all
    }

    /// The place that a panic names, which follows the block `from` along `path`.
    pub fn place_on(&self, function: &Function, mut from: Id, path: &[Id]) -> Option<&str> {
        let mut constants = Vec::new();
        for &block in path {
            for &id in function.code(block) {
                let named = if function[id].op == Op::Phi {
                    function.incoming(id, from).into_iter().collect()
                } else {
                    [&[id], &*function[id].operands].concat()
                };
                constants.extend(named.into_iter().flat_map(|it| global_names(&function[it].text)));
            }
            from = block;
        }
        constants.into_iter().find_map(|name| match self.get(name)? {
            Text::Place(place) => Some(&**place),
            Text::Message(_) => None,
        })
    }
}
