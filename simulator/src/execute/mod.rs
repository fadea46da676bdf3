//! Loads a module's variables, and runs each thread of a grid.

mod bits;
mod call;
mod convert;
mod float;
mod integer;
mod print;
mod thread;

use crate::Result;
use crate::error::bail;
use crate::memory::{Memory, Regions, Space, UNWRITTEN, set_value};
use crate::module::{Constant, Definition, Function, Module, Variable};
use thread::Thread;

/// A function's address is this, plus 16 times the index of its symbol. No data is there.
const FUNCTIONS: u64 = 1 << 36;

/// The threads of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The size of the grid.
    pub blocks: [u32; 3],
    /// The size of a block.
    pub threads: [u32; 3],
    /// The dynamic shared memory of a block. In a warplend kernel, that holds every `Shared`.
    pub shared_bytes: usize,
}

impl Shape {
    /// One dimension, and no dynamic shared memory.
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// What the threads of a launch share.
struct Grid<'a> {
    module: &'a Module,
    shape: Shape,
    memory: &'a mut Memory,
    /// The address of each symbol, in its own space.
    addresses: Vec<u64>,
    printed: Vec<u8>,
}

impl Module {
    /// Runs an entry point, and gives what it printed.
    ///
    /// Each parameter takes as many of `words` as it needs for its size. Blocks and threads run in
    /// ascending order, with `x` fastest. The module's variables start afresh in each run.
    pub fn run(
        &self,
        entry: &str,
        shape: Shape,
        words: &[u64],
        memory: &mut Memory,
    ) -> Result<String> {
        let function =
            match self.symbols.iter().find(|it| it.name == entry).map(|it| &it.definition) {
                Some(Definition::Function(function)) if function.is_entry => function,
                _ => bail!("the module has no entry point `{entry}`"),
            };
        let arguments = split_words(function, words)?;
        let buffers = memory.space(Space::Global).count();
        let mut grid =
            Grid { module: self, shape, memory, addresses: Vec::new(), printed: Vec::new() };
        let result = grid.run(function, &arguments);
        grid.memory.space(Space::Global).truncate(buffers);
        for space in [Space::Local, Space::Shared, Space::Constant] {
            grid.memory.space(space).truncate(0);
        }
        result.map(|()| String::from_utf8_lossy(&grid.printed).into_owned())
    }
}

/// The bytes of each parameter.
fn split_words(entry: &Function, words: &[u64]) -> Result<Vec<Vec<u8>>> {
    let sizes = entry.variables[..entry.parameters].iter().map(Variable::size);
    let needed: usize = sizes.clone().map(|size| size.div_ceil(8)).sum();
    if needed != words.len() {
        bail!("the entry point takes {needed} words, but {} were given", words.len());
    }
    let mut words = words.iter();
    let bytes = |size: usize| {
        let own = words.by_ref().take(size.div_ceil(8));
        own.flat_map(|word| word.to_le_bytes()).take(size).collect()
    };
    Ok(sizes.map(bytes).collect())
}

impl Variable {
    fn size(&self) -> usize {
        self.bytes.unwrap_or(0)
    }

    /// LLVM may widen a load into the padding that a variable's alignment implies.
    fn allocate(&self, regions: &mut Regions) -> u64 {
        let fill =
            if matches!(self.space, Space::Global | Space::Constant) { 0 } else { UNWRITTEN };
        regions.allocate(self.size().next_multiple_of(self.alignment), self.alignment, fill)
    }
}

impl<'a> Grid<'a> {
    fn run(&mut self, entry: &'a Function, arguments: &[Vec<u8>]) -> Result<()> {
        self.allocate_variables();
        self.initialise_variables()?;
        let fresh_shared = self.memory.space(Space::Shared).clone();
        for block in indices(self.shape.blocks) {
            self.memory.space(Space::Shared).clone_from(&fresh_shared);
            for thread in indices(self.shape.threads) {
                Thread::run(self, block, thread, entry, arguments)
                    .map_err(|error| error.at(format!("block {block:?}, thread {thread:?}")))?;
            }
        }
        Ok(())
    }

    fn allocate_variables(&mut self) {
        let dynamic =
            self.memory.space(Space::Shared).allocate(self.shape.shared_bytes, 1024, UNWRITTEN);
        for (index, symbol) in self.module.symbols.iter().enumerate() {
            self.addresses.push(match &symbol.definition {
                Definition::Variable(Variable { bytes: None, .. }) => dynamic,
                Definition::Variable(it) => it.allocate(self.memory.space(it.space)),
                _ => FUNCTIONS + 16 * index as u64,
            });
        }
    }

    fn initialise_variables(&mut self) -> Result<()> {
        for (index, symbol) in self.module.symbols.iter().enumerate() {
            let Definition::Variable(variable) = &symbol.definition else { continue };
            for (position, constant) in variable.initial.iter().enumerate() {
                let value = self.evaluate(constant);
                let address = self.addresses[index] + (position * variable.element_bytes) as u64;
                set_value(
                    self.memory.bytes(variable.space, address, variable.element_bytes)?,
                    value,
                );
            }
        }
        Ok(())
    }

    fn evaluate(&self, constant: &Constant) -> u64 {
        let base =
            constant.symbol.map_or(0, |index| match &self.module.symbols[index].definition {
                Definition::Variable(it) if constant.is_generic => {
                    it.space.window() + self.addresses[index]
                }
                _ => self.addresses[index],
            });
        base.wrapping_add(constant.offset) >> constant.shift
    }

    fn definition_at(&self, address: u64) -> Option<&'a Definition> {
        let offset = address.checked_sub(FUNCTIONS).filter(|offset| offset % 16 == 0)?;
        Some(&self.module.symbols.get(offset as usize / 16)?.definition)
    }
}

fn indices([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}
