//! Tells LLVM which pointers lead to device memory, which spares them generic loads.
//!
//! This comes last. Once LLVM has given local arrays their address space too, its other passes can
//! put a constant in the place of one and still read it as local memory.

use std::collections::BTreeSet;

use crate::optimiser::ir::{Builder, Function, Id, Op, Renaming};

pub fn name_address_spaces(function: &mut Function) {
    let is_note = |id: &Id| {
        function[*id].op == Op::Effect && function[*id].text.contains("// warplend: global")
    };
    let notes: Vec<_> = function.instructions().into_iter().filter(is_note).collect();
    // LLVM may make a pointer from one word several times.
    let word_of = |function: &Function, id: Id| {
        function[id].operands.first().copied().filter(|_| function[id].text.starts_with("inttoptr"))
    };
    let pointers = notes.iter().filter_map(|&it| function[it].operands.first());
    let words: BTreeSet<_> = pointers.filter_map(|&it| word_of(function, it)).collect();
    notes.into_iter().for_each(|note| function.remove(note));

    let originals = function.instructions();
    let mut global = Renaming::default();
    for block in function.blocks.clone() {
        let mut builder = Builder::new(function);
        for id in builder.function.code(block).to_vec() {
            builder.code.push(id);
            if word_of(builder.function, id).is_some_and(|it| words.contains(&it)) {
                let named = builder.value(&format!("addrspacecast ptr {id} to ptr addrspace(1)"));
                global.0.insert(
                    id,
                    builder.value(&format!("addrspacecast ptr addrspace(1) {named} to ptr")),
                );
            }
        }
        let code = builder.code;
        function.set_code(block, code);
    }
    for id in originals {
        function[id].operands.iter_mut().for_each(|it| *it = global.of(*it));
    }
}
