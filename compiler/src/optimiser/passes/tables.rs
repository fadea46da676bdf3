//! Reads a constant table or a parameter where it is, and not from each thread's own copy.
//!
//! Rust copies such an array to the stack, and LLVM keeps it there if an index is not a constant.

use std::collections::{BTreeMap, BTreeSet};

use crate::optimiser::analysis::Sum;
use crate::optimiser::ir::{Function, Id, Node, Op, Renaming, size_of_type};

/// A local array, and all that is done with it.
struct Array {
    id: Id,
    bytes: i128,
    /// The offset of each store into it, and the store.
    stores: Vec<(i128, Id)>,
    /// The instructions that use it or a pointer into it.
    users: BTreeSet<Id>,
}

/// Gives the definitions of the constants that the function now needs.
pub fn read_tables_in_place(function: &mut Function) -> Vec<String> {
    let locals: Vec<_> = function
        .code(function.blocks[0])
        .iter()
        .filter(|&&it| matches!(function[it].op, Op::Local(_)))
        .copied()
        .collect();
    let users = if locals.is_empty() { Vec::new() } else { function.users() };
    let arrays: Vec<_> =
        locals.into_iter().filter_map(|it| Array::of(function, it, &users)).collect();
    let mut constants = Vec::new();
    let mut parameters = BTreeSet::new();
    for array in arrays {
        if let Some(contents) = array.constant_contents(function) {
            let name = format!(
                "@{}_table_{}",
                function
                    .name
                    .trim_matches('"')
                    .replace(|it: char| !it.is_ascii_alphanumeric(), "_"),
                array.id.0
            );
            constants.push(format!(
                "{name} = private constant {contents}, align {}",
                array.alignment(function)
            ));
            array.replace_with(function, &format!("getelementptr i8, ptr {name}, i64 0"));
        } else if let Some((parameter, offset)) = array.place_in_parameter(function) {
            array.replace_with(
                function,
                &format!("getelementptr i8, ptr {parameter}, i64 {offset}"),
            );
            parameters.insert((parameter, array.id));
        }
    }
    for parameter in parameters.iter().map(|it| it.0).collect::<BTreeSet<_>>() {
        pass_by_address(function, parameter, |id| parameters.contains(&(parameter, id)));
    }
    constants
}

impl Array {
    /// `None` unless it is only read, and written at constant offsets.
    fn of(function: &Function, id: Id, users: &[Vec<Id>]) -> Option<Self> {
        let Op::Local(bytes) = function[id].op else { return None };
        let mut array = Self { id, bytes, stores: Vec::new(), users: BTreeSet::new() };
        let mut pointers = BTreeSet::from([id]);
        let mut pending = vec![id];
        while let Some(pointer) = pending.pop() {
            for &user in &users[pointer.0] {
                match (function[user].op, &*function[user].operands) {
                    (Op::Offset(_) | Op::Phi | Op::Select, _) => {
                        pending.extend(pointers.insert(user).then_some(user))
                    }
                    (Op::Store(_), &[value, to])
                        if value != pointer && !function[user].ty.starts_with("ptr") =>
                    {
                        array.stores.push((Sum::distance(function, to, id)?, user));
                    }
                    (Op::Load(_) | Op::Lifetime | Op::Compare(_), _) => {}
                    _ => return None,
                }
                array.users.insert(user);
            }
        }
        (!array.stores.is_empty()).then_some(array)
    }

    fn alignment(&self, function: &Function) -> i128 {
        let stated = function[self.id]
            .text
            .split("align ")
            .nth(1)
            .and_then(|it| it.split(',').next()?.parse().ok());
        stated.unwrap_or(16)
    }

    /// A type and a value for it, if every store to one place writes the same constant.
    fn constant_contents(&self, function: &Function) -> Option<String> {
        let mut pieces = BTreeMap::new();
        for &(offset, store) in &self.stores {
            let (Op::Store(bytes), value) =
                (function[store].op, &function[function[store].operands[0]])
            else {
                return None;
            };
            let piece = (bytes, &*function[store].ty, &*value.text);
            if !matches!(value.op, Op::Number(_) | Op::Constant)
                || *pieces.entry(offset).or_insert(piece) != piece
            {
                return None;
            }
        }
        let mut types = Vec::new();
        let mut values = Vec::new();
        let mut end = 0;
        for (offset, (bytes, ty, value)) in
            pieces.into_iter().chain([(self.bytes, (0, "[0 x i8]", "undef"))])
        {
            let gap = format!("[{} x i8]", Some(offset - end).filter(|&it| it >= 0)?);
            values.extend([format!("{gap} undef"), format!("{ty} {value}")]);
            types.extend([gap, ty.to_owned()]);
            end = offset + bytes;
        }
        Some(format!("<{{ {} }}> <{{ {} }}>", types.join(", "), values.join(", ")))
    }

    /// The entry point's parameter that it is a copy of, and its offset in that.
    fn place_in_parameter(&self, function: &Function) -> Option<(Id, i128)> {
        let place = |&(offset, store): &(i128, Id)| {
            let (parameter, at, bytes) = bytes_of_parameter(function, function[store].operands[0])?;
            matches!(function[store].op, Op::Store(stored) if stored <= bytes)
                .then_some((parameter, at - offset))
        };
        let (parameter, offset) = place(&self.stores[0])?;
        let alignment = self.alignment(function);
        let is_whole =
            offset >= 0 && offset + self.bytes <= size_of_type(&function[parameter].text)?;
        let is_fit = function.is_entry() && is_whole && alignment <= 8 && offset % alignment == 0;
        (is_fit && self.stores.iter().all(|it| place(it) == Some((parameter, offset))))
            .then_some((parameter, offset))
    }

    /// Replaces the array with the instruction `address`, which gives a pointer to the same
    /// contents.
    fn replace_with(&self, function: &mut Function, address: &str) {
        let new = function.instruction(address, true);
        function[self.id] = Node { block: function[self.id].block, ..function[new].clone() };
        for &user in &self.users {
            match function[user].op {
                Op::Store(_) | Op::Lifetime => function.remove(user),
                _ => function.forget_promises(user),
            }
        }
    }
}

/// The index of the word that an instruction takes out of a parameter.
fn word_of_parameter(function: &Function, id: Id) -> Option<(Id, i128)> {
    let (node, &[parameter]) = (&function[id], &*function[id].operands) else { return None };
    let is_words =
        function[parameter].op == Op::Argument && function[parameter].text.ends_with(" x i64]");
    let index = node.text.strip_prefix("extractvalue ").filter(|_| is_words)?.split(", ").nth(1)?;
    Some((parameter, index.parse().ok()?))
}

/// The parameter whose bytes a value starts with, their offset and their number.
fn bytes_of_parameter(function: &Function, value: Id) -> Option<(Id, i128, i128)> {
    match (function[value].op, &*function[value].operands) {
        (Op::Trunc, &[whole]) => {
            bytes_of_parameter(function, whole).map(|(parameter, at, bytes)| {
                (parameter, at, bytes.min(i128::from(function[value].bits / 8)))
            })
        }
        (Op::Pure, &[same]) if function[value].text.starts_with("bitcast ") => {
            bytes_of_parameter(function, same)
        }
        (Op::LShr, &[whole, places]) => {
            let skipped = function.as_number(places).filter(|it| it % 8 == 0)? / 8;
            bytes_of_parameter(function, whole)
                .map(|(parameter, at, bytes)| (parameter, at + skipped, bytes - skipped))
        }
        _ => word_of_parameter(function, value).map(|(parameter, word)| (parameter, 8 * word, 8)),
    }
}

/// Makes a parameter a pointer to itself, which is the same to the PTX's caller.
fn pass_by_address(function: &mut Function, parameter: Id, takes_address: impl Fn(Id) -> bool) {
    let ty = function[parameter].text.clone();
    let entry = function.blocks[0];
    let whole = function.instruction(&format!("load {ty}, ptr {parameter}, align 8"), true);
    let renaming = Renaming([(parameter, whole)].into());
    for id in function.instructions().into_iter().filter(|&it| !takes_address(it)) {
        function[id].operands.iter_mut().for_each(|it| *it = renaming.of(*it));
    }
    function.set_code(entry, [&[whole], function.code(entry)].concat());
    function[parameter].text = format!("ptr readonly byval({ty}) align 8").into();
}
