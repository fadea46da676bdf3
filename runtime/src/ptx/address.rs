//! Typed addresses, and the instructions that use memory.

use std::fmt;

use super::builder::{Builder, PARAMETERS};
use super::instruction::Instruction;
use super::operand::{Operand, Register, Type, checked};

/// Where a value of a known type lies.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    ty: Type,
    base: Base,
    offset: usize,
}

#[derive(Clone, Copy, Debug)]
enum Base {
    Parameters,
    Generic(Register),
    Global(Register),
    Shared(Register),
    SharedArray(SharedArray),
}

/// The name of an array in shared memory.
#[derive(Clone, Copy, Debug)]
struct SharedArray(usize);

impl fmt::Display for SharedArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shared_{}", self.0)
    }
}

impl Address {
    #[track_caller]
    fn new(ty: Type, base: Base) -> Self {
        assert!(ty != Type::Predicate, "memory cannot hold a predicate");
        Self { ty, base, offset: 0 }
    }

    /// The value at `offset` bytes in the kernel's parameters.
    #[track_caller]
    pub fn parameter(ty: Type, offset: usize) -> Self {
        Self::new(ty, Base::Parameters).plus_bytes(offset)
    }

    /// What a pointer from the host points to.
    #[track_caller]
    pub fn generic(ty: Type, pointer: Register) -> Self {
        pointer.require(pointer.ty == Type::U64, "Address::generic");
        Self::new(ty, Base::Generic(pointer))
    }

    /// What a result of [`Register::to_global`] points to.
    #[track_caller]
    pub fn global(ty: Type, pointer: Register) -> Self {
        pointer.require(pointer.ty == Type::U64, "Address::global");
        Self::new(ty, Base::Global(pointer))
    }

    pub fn plus_bytes(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// An element of the array that starts here.
    pub fn element(self, index: usize) -> Self {
        self.plus_bytes(index * self.ty.bytes())
    }

    pub fn load(self) -> Instruction {
        Instruction::new(self.ty, format!("ld{}.{}", self.space(), self.ty), &[self.text()])
    }

    /// Loads from the cache that all blocks share, not from this multiprocessor's own.
    #[track_caller]
    pub fn load_from_l2(self) -> Instruction {
        self.require_global("ld.cg");
        Instruction::new(self.ty, format!("ld.global.cg.{}", self.ty), &[self.text()])
    }

    /// Atomically replaces a `u32`, and gives the old one.
    #[track_caller]
    pub fn exchange(self, value: impl Into<Operand>) -> Instruction {
        self.atomic("atom.global.exch.b32", value.into())
    }

    /// Atomically adds one to a `u32`, or wraps it from `last` to zero, and gives the old one.
    /// It acquires and releases, for the whole GPU.
    #[track_caller]
    pub fn increment(self, last: impl Into<Operand>) -> Instruction {
        self.atomic("atom.acq_rel.gpu.global.inc.u32", last.into())
    }

    #[track_caller]
    fn atomic(self, opcode: &str, operand: Operand) -> Instruction {
        self.require_global(opcode);
        assert!(self.ty == Type::U32, "`{opcode}` does not take the type {}", self.ty);
        Instruction::new(self.ty, opcode.into(), &[self.text(), checked(operand, self.ty)])
    }

    #[track_caller]
    fn require_global(self, operation: &str) {
        let is_global = matches!(self.base, Base::Global(_));
        assert!(is_global, "`{operation}` takes a global address, not {self:?}");
    }

    fn space(self) -> &'static str {
        match self.base {
            Base::Parameters => ".param",
            Base::Generic(_) => "",
            Base::Global(_) => ".global",
            Base::Shared(_) | Base::SharedArray(_) => ".shared",
        }
    }

    fn text(self) -> String {
        let base: &dyn fmt::Display = match &self.base {
            Base::Parameters => &PARAMETERS,
            Base::Generic(pointer) | Base::Global(pointer) | Base::Shared(pointer) => pointer,
            Base::SharedArray(array) => array,
        };
        format!("[{base}+{}]", self.offset)
    }

    /// The opcode's suffixes and the operand, for moving `registers` to or from here at once.
    #[track_caller]
    fn pack(self, registers: &[Register]) -> (String, String) {
        self.require_global("a pack");
        let width = match registers.len() {
            1 => "",
            2 => ".v2",
            4 if self.ty.bytes() <= 4 => ".v4",
            count => panic!("PTX has no pack of {count} {}", self.ty),
        };
        let names: Vec<_> = registers.iter().map(|&register| checked(register, self.ty)).collect();
        (format!("global{width}.{}", self.ty), format!("{{{}}}", names.join(", ")))
    }
}

impl Builder {
    /// Declares an array in shared memory, and gives its first element.
    #[track_caller]
    pub fn shared_array(&mut self, ty: Type, len: usize) -> Address {
        let array = SharedArray(self.next_number());
        self.declare(format_args!(".shared .align 16 .{ty} {array}[{len}]"));
        Address::new(ty, Base::SharedArray(array))
    }

    /// The start of the row with the `u32` index `row`, in an array whose rows have `len` elements.
    #[track_caller]
    pub fn row(&mut self, array: Address, row: Register, len: usize) -> Address {
        let bytes = len * array.ty.bytes();
        let base = match array.base {
            Base::Global(start) => Base::Global(self.define(row.wide_mul_add(bytes, start))),
            Base::SharedArray(name) => {
                let start = Instruction::new(Type::U32, "mov.u32".into(), &[name.to_string()]);
                let start = self.define(start);
                Base::Shared(self.define(row.mul_add(bytes, start)))
            }
            _ => panic!("only a global or a whole shared array has rows, not {array:?}"),
        };
        Address { base, ..array }
    }

    #[track_caller]
    pub fn store(&mut self, to: Address, value: impl Into<Operand>) {
        assert!(!matches!(to.base, Base::Parameters), "a kernel cannot write its parameters");
        let value = checked(value, to.ty);
        self.emit(format_args!("st{}.{} {}, {value}", to.space(), to.ty, to.text()));
    }

    /// A store that is atomic for the whole GPU, and orders nothing else.
    #[track_caller]
    pub fn store_relaxed(&mut self, to: Address, value: impl Into<Operand>) {
        to.require_global("st.relaxed");
        let value = checked(value, to.ty);
        self.emit(format_args!("st.relaxed.gpu.global.{} {}, {value}", to.ty, to.text()));
    }

    /// Loads neighbouring elements at once. The address must be aligned to their whole size.
    #[track_caller]
    pub fn load_pack(&mut self, registers: &[Register], from: Address) {
        let (suffixes, pack) = from.pack(registers);
        self.emit(format_args!("ld.{suffixes} {pack}, {}", from.text()));
    }

    /// Stores neighbouring elements at once. The address must be aligned to their whole size.
    #[track_caller]
    pub fn store_pack(&mut self, to: Address, registers: &[Register]) {
        let (suffixes, pack) = to.pack(registers);
        self.emit(format_args!("st.{suffixes} {}, {pack}", to.text()));
    }
}
