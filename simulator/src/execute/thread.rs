//! Runs one thread's instructions.

use super::call::Frame;
use super::{Grid, bits, convert, float, integer};
use crate::Result;
use crate::error::bail;
use crate::instruction::{Comparison, Instruction, Operand, Operation, Special, Update};
use crate::memory::{Space, UNWRITTEN, set_value, value_of};
use crate::module::{Function, Label};
use crate::types::{Type, low_bits};

pub(super) struct Thread<'g, 'a> {
    pub grid: &'g mut Grid<'a>,
    block: [u32; 3],
    thread: [u32; 3],
    pub frame: Frame<'a>,
    pub callers: Vec<Frame<'a>>,
    pub has_ended: bool,
    carry: bool,
}

impl<'g, 'a> Thread<'g, 'a> {
    pub fn run(
        grid: &'g mut Grid<'a>,
        block: [u32; 3],
        thread: [u32; 3],
        entry: &'a Function,
        arguments: &[Vec<u8>],
    ) -> Result<()> {
        let module = grid.module;
        grid.memory.space(Space::Local).truncate(0);
        let frame = Frame::new(entry, arguments, &[], grid.memory)?;
        let mut thread = Self {
            grid,
            block,
            thread,
            frame,
            callers: Vec::new(),
            has_ended: false,
            carry: false,
        };
        for _ in 0..module.step_limit {
            let function = thread.frame.function;
            match function.code.get(thread.frame.next) {
                None => thread.leave()?,
                Some(instruction) => thread.step(instruction).map_err(|error| {
                    let text = module.text.lines().nth(instruction.line - 1).unwrap_or_default();
                    error.at(format!("line {}, `{}`", instruction.line, text.trim()))
                })?,
            }
            if thread.has_ended {
                return Ok(());
            }
        }
        bail!("the thread is still running after {} instructions", module.step_limit)
    }

    pub fn read(&self, operand: &Operand) -> Result<u64> {
        Ok(match operand {
            Operand::Register { index, bits } => self.frame.registers[*index] & low_bits(*bits),
            Operand::Not(predicate) => self.read(predicate)? ^ 1,
            Operand::Integer(value) | Operand::Float(_, value) => *value,
            Operand::Special(register, axis) => u64::from(match register {
                Special::ThreadIndex => self.thread[*axis],
                Special::BlockSize => self.grid.shape.threads[*axis],
                Special::BlockIndex => self.block[*axis],
                Special::GridSize => self.grid.shape.blocks[*axis],
            }),
            Operand::Symbol(index) => self.grid.addresses[*index],
            Operand::Variable(index) => self.frame.addresses[*index],
            Operand::Offset(base, offset) => self.read(base)?.wrapping_add(*offset),
            Operand::Label(_) | Operand::List(_) | Operand::Discard => bail!("expected a value"),
        })
    }

    /// The values of up to four operands, and then zeros.
    fn read_all(&self, operands: &[Operand]) -> Result<[u64; 4]> {
        let mut values = [0; 4];
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.read(operand)?;
        }
        Ok(values)
    }

    fn write(&mut self, operand: &Operand, value: u64) -> Result<()> {
        match operand {
            Operand::Register { index, .. } => self.frame.registers[*index] = value,
            Operand::Discard => {}
            _ => bail!("expected a register"),
        }
        Ok(())
    }

    fn step(&mut self, instruction: &Instruction) -> Result<()> {
        self.frame.next += 1;
        if let Some(guard) = &instruction.guard
            && self.read(guard)? == 0
        {
            return Ok(());
        }
        let Some(operation) = instruction.operation else {
            bail!("the simulator does not know this instruction");
        };
        let operands = &instruction.operands[..];
        let sources = || self.read_all(&operands[1..]);
        let result = match operation {
            Operation::Select => {
                let [chosen, other, condition, _] = sources()?;
                if condition != 0 { chosen } else { other }
            }
            Operation::Integer(operation, ty) => integer::evaluate(operation, ty, sources()?),
            Operation::Carry { operation, ty, reads, writes } => {
                let (result, carry) =
                    integer::with_carry(operation, ty, sources()?, reads && self.carry);
                if writes {
                    self.carry = carry;
                }
                result
            }
            Operation::Bits(operation, ty) => bits::evaluate(operation, ty, sources()?),
            Operation::Float(operation, format, options) => {
                float::evaluate(operation, format, options, sources()?)
            }
            Operation::Convert(conversion) => convert::evaluate(conversion, sources()?[0]),
            Operation::ConvertPair(conversion) => {
                let [high, low, ..] = sources()?;
                convert::evaluate(conversion, high) << 16 | convert::evaluate(conversion, low)
            }
            Operation::ToGeneric(space) => sources()?[0].wrapping_add(space.window()),
            Operation::FromGeneric(space) => sources()?[0].wrapping_sub(space.window()),
            Operation::IsInSpace(space) => u64::from(Space::of_generic(sources()?[0]) == space),
            Operation::StackSave => self.grid.memory.space(Space::Local).count() as u64,
            Operation::StackAllocate => {
                let [bytes, alignment, ..] = sources()?.map(|value| value as usize);
                self.grid.memory.space(Space::Local).allocate(bytes, alignment.max(8), UNWRITTEN)
            }
            Operation::StackRestore => {
                let regions = self.read(&operands[0])? as usize;
                self.grid.memory.space(Space::Local).truncate(regions);
                return Ok(());
            }
            Operation::Move(ty) => return self.move_value(ty, &operands[0], &operands[1]),
            Operation::Compare { comparison, ty, flushes, combine } => {
                let [a, b, other, _] = sources()?;
                let holds = compare(comparison, ty, flushes, a, b);
                // A second destination gets the opposite.
                for (target, value) in operands[0].elements().iter().zip([holds, !holds]) {
                    let value = u64::from(value);
                    let combined = combine.map_or(value, |it| {
                        bits::evaluate(it, Type::Predicate, [value, other, 0, 0])
                    });
                    self.write(target, combined)?;
                }
                return Ok(());
            }
            Operation::Load { space, ty } => {
                return self.load(space, ty, &operands[0], &operands[1]);
            }
            Operation::Store { space, ty } => {
                return self.store(space, ty, &operands[0], &operands[1]);
            }
            Operation::Atomic { update, space, ty, has_result: true } => {
                self.update(update, space, ty, &operands[1..])?
            }
            Operation::Atomic { update, space, ty, has_result: false } => {
                return self.update(update, space, ty, operands).map(drop);
            }
            Operation::Fence => return Ok(()),
            Operation::Branch => return self.branch(&operands[0], None),
            Operation::BranchIndexed => {
                return self.branch(&operands[1], Some(self.read(&operands[0])? as usize));
            }
            Operation::Call => return self.call(operands),
            Operation::Return => return self.leave(),
            Operation::Exit => {
                self.has_ended = true;
                return Ok(());
            }
            Operation::Trap => bail!("the thread trapped"),
        };
        self.write(&operands[0], result)
    }

    /// Either side may be a vector, whose first element has the lowest bits.
    fn move_value(&mut self, ty: Type, target: &Operand, source: &Operand) -> Result<()> {
        let width = |side: &Operand| ty.bits() / side.elements().len().max(1) as u32;
        let mut value = 0;
        for (index, element) in (0..).zip(source.elements()) {
            value |= (self.read(element)? & low_bits(width(source))) << (index * width(source));
        }
        for (index, element) in (0..).zip(target.elements()) {
            self.write(element, value >> (index * width(target)) & low_bits(width(target)))?;
        }
        Ok(())
    }

    fn load(&mut self, space: Space, ty: Type, target: &Operand, address: &Operand) -> Result<()> {
        let address = self.read(address)?;
        let bytes =
            self.grid.memory.readable(space, address, target.elements().len() * ty.bytes())?;
        let mut values = [0; 8];
        for (value, bytes) in values.iter_mut().zip(bytes.chunks(ty.bytes())) {
            // A register may be wider than the type.
            *value = ty.integer(value_of(bytes)) as u64;
        }
        target.elements().iter().zip(values).try_for_each(|(it, value)| self.write(it, value))
    }

    fn store(&mut self, space: Space, ty: Type, address: &Operand, source: &Operand) -> Result<()> {
        let address = self.read(address)?;
        let mut values = [0; 8];
        for (value, element) in values.iter_mut().zip(source.elements()) {
            *value = self.read(element)?;
        }
        let bytes =
            self.grid.memory.writable(space, address, source.elements().len() * ty.bytes())?;
        bytes.chunks_mut(ty.bytes()).zip(values).for_each(|(bytes, value)| set_value(bytes, value));
        Ok(())
    }

    /// Makes an atomic update, and gives the value that it replaced.
    fn update(&mut self, update: Update, space: Space, ty: Type, from: &[Operand]) -> Result<u64> {
        let [address, operand, replacement, _] = self.read_all(from)?;
        let operand = operand & low_bits(ty.bits());
        let is_global = space == Space::Global
            || space == Space::Generic && Space::of_generic(address) == Space::Global;
        let bytes = self.grid.memory.writable(space, address, ty.bytes())?;
        let old = value_of(bytes);
        let new = match update {
            Update::Exchange => operand,
            Update::CompareAndSwap if old == operand => replacement,
            Update::CompareAndSwap => old,
            Update::Increment if old >= operand => 0,
            Update::Increment => old + 1,
            Update::Decrement if old == 0 || old > operand => operand,
            Update::Decrement => old - 1,
            Update::Integer(operation) => integer::evaluate(operation, ty, [old, operand, 0, 0]),
            Update::Bits(operation) => bits::evaluate(operation, ty, [old, operand, 0, 0]),
            Update::FloatAdd(format) => float::atomic_sum(format, is_global, old, operand),
        };
        set_value(bytes, new);
        Ok(old)
    }

    /// With an index, `label` names a table of labels.
    fn branch(&mut self, label: &Operand, index: Option<usize>) -> Result<()> {
        let Operand::Label(label) = label else { bail!("expected a label") };
        match (&self.frame.function.labels[*label], index) {
            (Label::Code(next), None) => self.frame.next = *next,
            (Label::Table(table), Some(index)) => match table.get(index) {
                Some(&label) => self.branch(&Operand::Label(label), None)?,
                None => bail!("the index is {index}, but there are {} targets", table.len()),
            },
            _ => bail!("this kind of branch cannot go to this label"),
        }
        Ok(())
    }
}

fn compare(comparison: Comparison, ty: Type, flushes: bool, a: u64, b: u64) -> bool {
    let order = match ty {
        Type::Float(format) => {
            let value = |bits| convert::to_f64(format, float::flush(format, bits, flushes));
            value(a).partial_cmp(&value(b))
        }
        _ => Some(ty.integer(a).cmp(&ty.integer(b))),
    };
    match order {
        Some(std::cmp::Ordering::Less) => comparison.less,
        Some(std::cmp::Ordering::Equal) => comparison.equal,
        Some(std::cmp::Ordering::Greater) => comparison.greater,
        None => comparison.unordered,
    }
}
