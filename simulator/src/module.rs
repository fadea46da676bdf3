//! A parsed PTX module.

use crate::instruction::Instruction;
use crate::memory::Space;

/// Parsed PTX, which can be run any number of times.
pub struct Module {
    pub(crate) text: String,
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) step_limit: u64,
}

impl Module {
    /// The names of its entry points.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter_map(|symbol| match &symbol.definition {
            Definition::Function(function) if function.is_entry => Some(symbol.name.as_str()),
            _ => None,
        })
    }

    /// Sets how many instructions a thread may run, at first 100 million. More is an error.
    #[must_use]
    pub fn with_step_limit(self, step_limit: u64) -> Self {
        Self { step_limit, ..self }
    }
}

pub(crate) struct Symbol {
    pub name: String,
    pub definition: Definition,
}

pub(crate) enum Definition {
    /// The symbol is declared or used, but not defined.
    Missing,
    Variable(Variable),
    Function(Function),
    /// `vprintf`, which the driver supplies.
    Print,
}

pub(crate) struct Variable {
    pub space: Space,
    pub alignment: usize,
    pub element_bytes: usize,
    /// `None` for dynamic shared memory, which the launch sizes.
    pub bytes: Option<usize>,
    /// The values of its first elements, from its initialiser.
    pub initial: Vec<Constant>,
}

/// An element of an initialiser: a number, or an address with an offset.
#[derive(Clone, Copy, Default)]
pub(crate) struct Constant {
    pub symbol: Option<usize>,
    pub is_generic: bool,
    pub offset: u64,
    /// `0xFF00(x)` picks one byte of an address, in a packed struct.
    pub shift: u32,
}

#[derive(Default)]
pub(crate) struct Function {
    pub is_entry: bool,
    /// Its results, then its parameters, then the variables of its body.
    pub variables: Vec<Variable>,
    pub results: usize,
    pub parameters: usize,
    pub registers: usize,
    pub labels: Vec<Label>,
    pub code: Vec<Instruction>,
}

pub(crate) enum Label {
    /// The index of an instruction.
    Code(usize),
    /// The labels of a `.branchtargets`.
    Table(Vec<usize>),
    /// The label of a `.callprototype`. A call is checked against the function that it reaches
    /// instead.
    Prototype,
}
