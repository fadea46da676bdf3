//! Tests many conditions at once, with fewer comparisons than there are conditions.

use std::collections::BTreeMap;

use crate::optimiser::analysis::{Range, Ranges, Sum, comparison};
use crate::optimiser::ir::{Builder, Function, Id, Op, Predicate};

/// Indices this close cannot wrap between one and the other while both are in bounds.
const NEAR: i128 = 1 << 24;

/// A condition that must have a value.
pub struct Test {
    condition: (Id, bool),
    bound: Option<Bound>,
}

/// `index < limit`, unsigned, for a limit that is not negative in the index's width.
struct Bound {
    index: Id,
    limit: Id,
    /// The index as it was compared, which may be wider.
    compared: Id,
    sum: Sum,
    /// Whether the index may need 64 bits before the test, but fits 31 once the test has passed.
    shrinks: bool,
}

/// Tests whose indices differ by constants, so that the least and the greatest stand for all.
struct Family {
    first: Test,
    /// The indices as they were compared, and how far each is from the first.
    others: Vec<(Id, i128)>,
    /// Whether it follows a check that is not among the tests, and so may be poison.
    may_be_poison: bool,
    /// The low 31 bits of the first index, where they stand in for it.
    shrunk: Option<Id>,
}

/// Bounds whose indices are all a row plus a column, as a stencil's are.
struct Grid {
    limit: Id,
    axes: [Vec<Id>; 2],
    cells: Vec<[Id; 2]>,
}

#[derive(Default)]
pub struct Tests {
    families: Vec<Family>,
    grids: Vec<Grid>,
    has_skipped: bool,
}

impl Tests {
    /// Reads a condition as a test that will be made in `block`.
    pub fn read(
        function: &Function,
        ranges: &Ranges<'_>,
        block: Id,
        condition: (Id, bool),
    ) -> Test {
        let test = comparison(function, condition)
            .map(|it| if it.predicate.less { it } else { it.mirrored() });
        let bound = test
            .filter(|it| it.predicate == Predicate::BELOW && function[it.left].bits >= 32)
            .and_then(|test| {
                // A limit that is made later may have its range from the very checks that move.
                let is_early =
                    function[test.right].block.is_none_or(|it| ranges.flow.dominates(it, block));
                let limit = Some(ranges.at(function, test.right, block))
                    .filter(|it| is_early && it.low >= 0)?;
                let index = match (function[test.left].op, &*function[test.left].operands) {
                    (Op::SExt | Op::ZExt, &[narrow])
                        if function[narrow].bits == 32 && limit.is_within(Range::U31) =>
                    {
                        narrow
                    }
                    _ => test.left,
                };
                let is_wide = !ranges
                    .anywhere(function, index)
                    .is_within(Range::new(Range::I32.low, Range::U32.high));
                Some(Bound {
                    shrinks: is_wide && limit.is_within(Range::U31),
                    index,
                    limit: test.right,
                    compared: test.left,
                    sum: Sum::of(function, index),
                })
            });
        Test { condition, bound }
    }

    fn family_of(&self, test: &Test) -> Option<(usize, i128)> {
        let bound = test.bound.as_ref()?;
        self.families.iter().enumerate().find_map(|(position, family)| {
            let first = family.first.bound.as_ref()?;
            let distance = bound.sum.constant - first.sum.constant;
            let is_kin = first.limit == bound.limit && first.sum.terms == bound.sum.terms;
            (is_kin && distance.abs() < NEAR).then_some((position, distance))
        })
    }

    /// The values that must be at hand to add `test`.
    pub fn needs(&self, test: &Test) -> Vec<Id> {
        if self.family_of(test).is_some() { Vec::new() } else { test.operands() }
    }

    pub fn add(&mut self, test: Test) {
        match self.family_of(&test).zip(test.bound.as_ref()) {
            Some(((position, distance), bound)) => {
                self.families[position].others.push((bound.compared, distance))
            }
            None => self.families.push(Family {
                first: test,
                others: Vec::new(),
                may_be_poison: self.has_skipped,
                shrunk: None,
            }),
        }
    }

    /// Notes that the tests from here on come after a check that is not among them.
    pub fn skip(&mut self) {
        self.has_skipped = true;
    }

    /// Each index that is in bounds once all have passed, with its limit.
    pub fn bounds(&self) -> Vec<[Id; 2]> {
        let sure = self.families.iter().filter(|it| !it.may_be_poison);
        let members = sure.filter_map(|family| {
            let first = family.first.bound.as_ref()?;
            let indices = family.others.iter().map(|it| it.0).chain([first.compared]);
            Some(indices.map(|index| [index, first.limit]))
        });
        members.flatten().collect()
    }

    /// The values that [`end_block`](Self::end_block) uses.
    pub fn operands(&self) -> Vec<Id> {
        let of_grids = self.grids.iter().flat_map(|it| it.axes.concat());
        self.families.iter().flat_map(|it| it.first.operands()).chain(of_grids).collect()
    }

    /// Takes the bounds out that are cheaper to test by their rows and columns.
    pub fn find_grids(&mut self, function: &Function) {
        let cell = |family: &Family| {
            let bound =
                family.first.bound.as_ref().filter(|_| family.others.iter().all(|it| it.1 == 0))?;
            let node = &function[bound.index];
            let parts: [Id; 2] = (*node.operands).try_into().ok().filter(|_| node.op == Op::Add)?;
            parts
                .iter()
                .all(|&it| function.as_number(it).is_none())
                .then_some(((bound.limit, node.bits), parts))
        };
        let mut by_limit: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.families
            .iter()
            .filter_map(cell)
            .for_each(|(key, parts)| by_limit.entry(key).or_default().push(parts));
        for (key, cells) in by_limit {
            let mut axes: [Vec<Id>; 2] = Default::default();
            for &[a, b] in &cells {
                let is_turned = axes[1].contains(&a) || axes[0].contains(&b);
                for (axis, part) in axes.iter_mut().zip(if is_turned { [b, a] } else { [a, b] }) {
                    axis.extend((!axis.contains(&part)).then_some(part));
                }
            }
            if axes[0].len() + axes[1].len() + 2 < cells.len() {
                self.families.retain(|it| cell(it).is_none_or(|it| it.0 != key));
                self.grids.push(Grid { limit: key.0, axes, cells });
            }
        }
    }

    /// Makes each wide index of a family the first's plus a constant, which a load adds for free.
    /// That holds only after the tests, so only instructions that `stay` there are changed.
    pub fn share_extensions(&self, function: &mut Function, stays: impl Fn(&Id) -> bool) {
        for family in self.families.iter().filter(|it| !it.may_be_poison) {
            let Some(first) = family.first.bound.as_ref().filter(|it| it.index != it.compared)
            else {
                continue;
            };
            for &(wide, distance) in
                family.others.iter().filter(|it| it.0 != first.compared && stays(&it.0))
            {
                let sum =
                    function.instruction(&format!("add i64 {}, {distance}", first.compared), true);
                function[sum].block = function[wide].block;
                function[wide] = function[sum].clone();
            }
        }
    }

    /// Makes the values that follow from a wide index, such as its neighbours, start from its low
    /// bits, so that they can be narrowed. Those bits differ from the index only if its own test
    /// fails. `code` comes before the tests, and `later` after them.
    pub fn shrink_indices(&mut self, function: &mut Function, code: &mut Vec<Id>, later: &[Id]) {
        let mut done = BTreeMap::new();
        for family in self.families.iter_mut().filter(|it| !it.may_be_poison) {
            let Some(bound) = family.first.bound.as_mut().filter(|it| it.shrinks) else { continue };
            let index = bound.index;
            if let Some(&shrunk) = done.get(&index) {
                bound.index = shrunk;
                continue;
            }
            let users = code.iter().filter(|&&it| function[it].operands.contains(&index));
            // An address must be right before the tests.
            if users.count() == 0 || code.iter().any(|&it| matches!(function[it].op, Op::Load(_))) {
                continue;
            }
            let shrunk =
                function.instruction(&format!("and i64 {index}, {}", Range::U31.high), true);
            for &id in code.iter().chain(later) {
                function[id]
                    .operands
                    .iter_mut()
                    .filter(|it| **it == index)
                    .for_each(|it| *it = shrunk);
            }
            code.insert(code.iter().position(|&it| it == index).map_or(0, |at| at + 1), shrunk);
            family.shrunk = Some(shrunk);
            done.insert(index, shrunk);
        }
        if self.families.iter().any(|it| it.shrunk.is_some()) {
            self.families.iter_mut().for_each(|it| it.may_be_poison = true);
        }
    }

    /// Ends `block` with `code` and the tests, which lead to the first target if all pass.
    pub fn end_block(
        &self,
        function: &mut Function,
        code: Vec<Id>,
        block: Id,
        [onward, failed]: [Id; 2],
    ) {
        let mut builder = Builder { function, code };
        let passes: Vec<_> = self.families.iter().map(|it| it.passes(&mut builder)).collect();
        let others_pass = builder.all(&passes);
        let mut all: Vec<_> = self.grids.iter().map(|it| it.surely_passes(&mut builder)).collect();
        all.push(others_pass);
        let condition = builder.all(&all);
        builder.place_in(block);
        if self.grids.is_empty() {
            return function.fork(block, condition, [onward, failed]);
        }
        // A grid's corner need not be one of its cells, so a failure there is only a suspicion.
        let closer_look = builder.function.new_block();
        let mut all: Vec<_> = self.grids.iter().map(|it| it.passes(&mut builder)).collect();
        all.push(others_pass);
        let exact = builder.all(&all);
        builder.place_in(closer_look);
        function.fork(block, condition, [onward, closer_look]);
        function.fork(closer_look, exact, [onward, failed]);
        function.copy_edge(onward, [block, closer_look], &Default::default());
    }
}

impl Test {
    fn operands(&self) -> Vec<Id> {
        self.bound.as_ref().map_or(vec![self.condition.0], |it| vec![it.compared])
    }
}

fn is_below(builder: &mut Builder<'_>, index: Id, limit: Id) -> Id {
    let limit = builder.resize(limit, builder.function[index].bits, Op::ZExt);
    builder.compare(Predicate::BELOW, index, limit)
}

impl Family {
    fn passes(&self, builder: &mut Builder<'_>) -> Id {
        let passes = match (&self.first.bound, self.first.condition) {
            (None, (condition, true)) => condition,
            (None, (condition, false)) => builder.not(condition),
            (Some(bound), _) => {
                let distances = self.others.iter().map(|it| it.1);
                let mut ends =
                    vec![distances.clone().fold(0, i128::min), distances.fold(0, i128::max)];
                ends.dedup();
                let whole = self.shrunk.map(|_| is_below(builder, bound.index, bound.limit));
                let test = |distance| {
                    let index =
                        builder.with_number(Op::Add, self.shrunk.unwrap_or(bound.index), distance);
                    is_below(builder, index, bound.limit)
                };
                let ends: Vec<_> = whole.into_iter().chain(ends.into_iter().map(test)).collect();
                builder.all(&ends)
            }
        };
        if self.may_be_poison { builder.freeze(passes) } else { passes }
    }
}

impl Grid {
    /// Whether the greatest row, the greatest column and their sum are all in bounds.
    fn surely_passes(&self, builder: &mut Builder<'_>) -> Id {
        let [row, column] = self.axes.each_ref().map(|axis| {
            let parts: Vec<_> = axis.iter().map(|&it| builder.freeze(it)).collect();
            parts[1..].iter().fold(parts[0], |most, &it| builder.binary(Op::UMax, most, it))
        });
        let corner = builder.binary(Op::Add, row, column);
        let most =
            [row, column].into_iter().fold(corner, |most, it| builder.binary(Op::UMax, most, it));
        is_below(builder, most, self.limit)
    }

    fn passes(&self, builder: &mut Builder<'_>) -> Id {
        let hidden = builder.hide(&self.axes[0]);
        let test = |&[a, b]: &[Id; 2]| {
            let index = builder.binary(Op::Add, hidden.of(a), hidden.of(b));
            let passes = is_below(builder, index, self.limit);
            builder.freeze(passes)
        };
        let cells: Vec<_> = self.cells.iter().map(test).collect();
        builder.all(&cells)
    }
}
