//! Collects a kernel's declarations, instructions and control flow.

use std::fmt::{self, Write};

use super::instruction::Instruction;
use super::operand::{Register, Type, checked};

/// The kernel's one parameter: an array of bytes that holds all the arguments.
pub(super) const PARAMETERS: &str = "arguments";

/// A kernel that is being written.
#[derive(Default)]
pub struct Builder {
    declarations: String,
    code: String,
    /// Registers, labels and shared arrays are numbered together.
    numbers_used: usize,
    /// The predicate of the enclosing [`when`](Self::when).
    guard: Option<Register>,
}

/// A place to jump to.
#[derive(Clone, Copy)]
pub struct Label {
    name: &'static str,
    number: usize,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.name, self.number)
    }
}

impl Builder {
    pub(super) fn next_number(&mut self) -> usize {
        self.numbers_used += 1;
        self.numbers_used
    }

    pub(super) fn declare(&mut self, declaration: fmt::Arguments<'_>) {
        _ = writeln!(self.declarations, "{declaration};");
    }

    pub(super) fn emit(&mut self, instruction: fmt::Arguments<'_>) {
        _ = match self.guard {
            Some(guard) => writeln!(self.code, "@{guard} {instruction};"),
            None => writeln!(self.code, "{instruction};"),
        };
    }

    /// A new register, which has no value yet.
    pub fn register(&mut self, ty: Type) -> Register {
        let register = Register { number: self.next_number(), ty };
        self.declare(format_args!(".reg .{ty} {register}"));
        register
    }

    /// Emits an instruction, or copies a register, into a new register.
    pub fn define(&mut self, value: impl Into<Instruction>) -> Register {
        let value = value.into();
        let register = self.register(value.result);
        self.set(register, value);
        register
    }

    /// Emits an instruction, or copies a register, into `destination`.
    #[track_caller]
    pub fn set(&mut self, destination: Register, value: impl Into<Instruction>) {
        let Instruction { result, opcode, sources } = value.into();
        let destination = checked(destination, result);
        self.emit(format_args!("{opcode} {destination}, {sources}"));
    }

    /// Predicates the instructions of `body` on `condition`, as it is now. There is no branch.
    #[track_caller]
    pub fn when(&mut self, condition: impl Into<Instruction>, body: impl FnOnce(&mut Self)) {
        assert!(self.guard.is_none(), "an instruction has one predicate, so `when` cannot nest");
        let guard = self.define(condition);
        guard.require(guard.ty == Type::Predicate, "when");
        self.guard = Some(guard);
        body(self);
        self.guard = None;
    }

    /// A new label, which must be placed once. The name is for those who read the PTX.
    pub fn label(&mut self, name: &'static str) -> Label {
        Label { name, number: self.next_number() }
    }

    pub fn place(&mut self, label: Label) {
        _ = writeln!(self.code, "{label}:");
    }

    /// Places the head of a loop that the driver is not to unroll.
    pub fn place_rolled_loop(&mut self, head: Label) {
        _ = writeln!(self.code, "{head}: .pragma \"nounroll\";");
    }

    pub fn jump(&mut self, to: Label) {
        self.emit(format_args!("bra {to}"));
    }

    #[track_caller]
    pub fn jump_if(&mut self, condition: impl Into<Instruction>, to: Label) {
        self.when(condition, |ptx| ptx.jump(to));
    }

    /// Ends the thread.
    pub fn exit(&mut self) {
        self.emit(format_args!("ret"));
    }

    /// Waits for all the block's threads.
    pub fn barrier(&mut self) {
        self.emit(format_args!("barrier.sync 0"));
    }

    /// Waits for all the block's threads, and gives whether `predicate` holds in any of them.
    #[track_caller]
    pub fn barrier_any(&mut self, predicate: Register) -> Register {
        let sources = ["0".into(), checked(predicate, Type::Predicate)];
        self.define(Instruction::new(Type::Predicate, "barrier.red.or.pred".into(), &sources))
    }

    /// The `value` of the lane that is `distance` further on. The whole warp must take part.
    #[track_caller]
    pub fn shuffle_down(&mut self, value: Register, distance: u32) -> Register {
        value.require(value.ty.is_number(), "shfl");
        let result = self.register(value.ty);
        let shuffle = |ptx: &mut Self, to: Register, from: Register| {
            ptx.emit(format_args!("shfl.sync.down.b32 {to}, {from}, {distance}, 31, -1"));
        };
        if value.ty.bytes() == 4 {
            shuffle(self, result, value);
        } else {
            let [low, high] = [Type::U32; 2].map(|ty| self.register(ty));
            self.emit(format_args!("mov.b64 {{{low}, {high}}}, {value}"));
            shuffle(self, low, low);
            shuffle(self, high, high);
            self.emit(format_args!("mov.b64 {result}, {{{low}, {high}}}"));
        }
        result
    }

    /// A module with this kernel alone.
    pub fn finish(self, name: &str, parameter_bytes: usize) -> String {
        let Self { declarations, code, .. } = self;
        format!(
            ".version 7.8\n.target sm_75\n.address_size 64\n\
             .visible .entry {name}(.param .align 8 .b8 {PARAMETERS}[{parameter_bytes}])\n\
             {{\n{declarations}{code}}}\n"
        )
    }
}
