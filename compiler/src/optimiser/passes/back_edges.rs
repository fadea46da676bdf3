//! Simplifies what a loop carries into its next turn, using the tests that let it go on.
//!
//! `a..=b` steps by `(i < b) as usize`, which hides its count. On the way back, that is 1.

use std::collections::HashMap;

use crate::optimiser::analysis::{Flow, Loop, comparison, conjuncts};
use crate::optimiser::ir::{Builder, Function, Id, Op, Renaming};

/// How far below a value a known condition is looked for.
const DEPTH: usize = 3;

/// Gives whether it changed anything.
pub fn simplify_back_edges(function: &mut Function) -> bool {
    let loops = Flow::of(function).loops(function);
    loops.iter().filter(|the_loop| simplify(function, the_loop) == Some(true)).count() > 0
}

fn simplify(function: &mut Function, the_loop: &Loop) -> Option<bool> {
    let (condition, stays, exit) = the_loop.exit(function, the_loop.latch)?;
    let conditions = conjuncts(function, condition, stays);
    let phis = function.phis(the_loop.header);
    let mut knowing = Knowing { builder: Builder::new(function), the_loop, known: HashMap::new() };

    // Each test is made knowing that those before it have passed. So the simplest goes first.
    let mut ordered = conditions.clone();
    ordered.sort_by_key(|&(id, _)| {
        conditions.iter().any(|other| other.0 != id && knowing.depends_on(id, other.0))
    });
    let mut tests = Vec::new();
    for &(id, value) in &ordered {
        tests.push((knowing.rebuilt(id, DEPTH + 1), value));
        knowing.known.insert(id, value);
    }
    if tests != ordered
        && (ordered == conditions || knowing.builder.function[condition].op != Op::Select)
    {
        let builder = &mut knowing.builder;
        let tests: Vec<_> =
            tests.into_iter().map(|(id, value)| if value { id } else { builder.not(id) }).collect();
        let all = builder.all(&tests);
        builder.function.fork(the_loop.latch, all, [the_loop.header, exit]);
    } else {
        knowing.builder.code.clear();
    }

    let mut has_changed = false;
    for phi in phis {
        let at =
            knowing.builder.function[phi].operands.iter().position(|&it| it == the_loop.latch)? - 1;
        let carried = knowing.builder.function[phi].operands[at];
        let simpler = knowing.rebuilt(carried, DEPTH);
        has_changed |= simpler != carried;
        knowing.builder.function[phi].operands[at] = simpler;
    }
    has_changed |= !knowing.builder.code.is_empty();
    knowing.builder.place_in(the_loop.latch);
    Some(has_changed)
}

struct Knowing<'a> {
    builder: Builder<'a>,
    the_loop: &'a Loop,
    known: HashMap<Id, bool>,
}

impl Knowing<'_> {
    /// Whether two conditions always agree or always differ, if they do either.
    fn agree(&self, a: Id, b: Id) -> Option<bool> {
        let function = &*self.builder.function;
        let form = |id, value| {
            comparison(function, (id, value)).map(|it| (it.left, it.predicate, it.right))
        };
        let own = form(a, true);
        if a == b {
            Some(true)
        } else {
            [true, false].into_iter().find(|&value| own.is_some() && own == form(b, value))
        }
    }

    fn is_simple(&self, id: Id) -> bool {
        let function = &*self.builder.function;
        self.the_loop.defines(function, id)
            && function[id].op.is_speculatable()
            && function[id].bits > 0
    }

    fn depends_on(&self, id: Id, condition: Id) -> bool {
        let mut level = vec![id];
        (0..=DEPTH).any(|_| {
            let simple = level.iter().filter(|&&it| self.is_simple(it));
            level = simple.flat_map(|&it| &self.builder.function[it].operands).copied().collect();
            level.iter().any(|&it| self.agree(it, condition).is_some())
        })
    }

    /// A value that is the same as `id` while the known conditions have their values.
    fn rebuilt(&mut self, id: Id, depth: usize) -> Id {
        if let Some(value) =
            self.known.iter().find_map(|(&known, &value)| Some(self.agree(id, known)? == value))
        {
            return self.builder.function.number(value.into(), 1);
        } else if depth == 0 || !self.is_simple(id) {
            return id;
        }
        let operands = self.builder.function[id].operands.clone();
        let renaming =
            Renaming(operands.iter().map(|&it| (it, self.rebuilt(it, depth - 1))).collect());
        if operands.iter().all(|&it| renaming.of(it) == it) {
            return id;
        }
        let copy = self.builder.function.copy(id, &renaming);
        self.builder.function.forget_promises(copy);
        self.builder.code.push(copy);
        copy
    }
}
