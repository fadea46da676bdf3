//! Calls and returns. Arguments and results are copied between `.param` variables.

use super::print;
use super::thread::Thread;
use crate::Result;
use crate::error::bail;
use crate::instruction::Operand;
use crate::memory::{Memory, Space, UNWRITTEN, set_value, value_of};
use crate::module::{Definition, Function};

const MAX_DEPTH: usize = 4096;

/// The address and size of a `.param` variable.
type Slot = (u64, usize);

pub(super) struct Frame<'a> {
    pub function: &'a Function,
    /// The index of the next instruction.
    pub next: usize,
    pub registers: Vec<u64>,
    /// The address of each of the function's variables.
    pub addresses: Vec<u64>,
    /// Where the caller wants the results.
    results: Vec<Slot>,
    /// How many regions of local memory belong to the callers.
    outer_regions: usize,
}

impl<'a> Frame<'a> {
    pub fn new(
        function: &'a Function,
        arguments: &[Vec<u8>],
        results: &[Slot],
        memory: &mut Memory,
    ) -> Result<Self> {
        let given = results.iter().map(|slot| slot.1).chain(arguments.iter().map(Vec::len));
        let signature = &function.variables[..function.results + function.parameters];
        if results.len() != function.results || !given.eq(signature.iter().map(|it| it.size())) {
            bail!("the call does not match the function's parameters and results");
        }
        let local = memory.space(Space::Local);
        let outer_regions = local.count();
        let addresses: Vec<_> = function.variables.iter().map(|it| it.allocate(local)).collect();
        for (&address, bytes) in addresses[function.results..].iter().zip(arguments) {
            memory.bytes(Space::Local, address, bytes.len())?.copy_from_slice(bytes);
        }
        let registers = vec![u64::from_le_bytes([UNWRITTEN; 8]); function.registers];
        Ok(Self { function, next: 0, registers, addresses, results: results.into(), outer_regions })
    }

    fn slots(&self, list: &[Operand]) -> Result<Vec<Slot>> {
        let slot = |operand: &Operand| match *operand {
            Operand::Variable(it) => Ok((self.addresses[it], self.function.variables[it].size())),
            _ => bail!("the simulator passes only `.param` variables"),
        };
        list.iter().map(slot).collect()
    }
}

impl Thread<'_, '_> {
    /// The operands are `(results), function, (arguments), prototype`. Only the function is
    /// required.
    pub fn call(&mut self, operands: &[Operand]) -> Result<()> {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (self.frame.slots(results)?, rest),
            _ => (Vec::new(), operands),
        };
        let (address, slots) = match rest {
            [callee, Operand::List(list), ..] => (self.read(callee)?, self.frame.slots(list)?),
            [callee, ..] => (self.read(callee)?, Vec::new()),
            [] => bail!("the call names no function"),
        };
        let definition = self.grid.definition_at(address);
        let memory = &mut *self.grid.memory;
        let copy = |&(address, len): &Slot| Ok(memory.bytes(Space::Local, address, len)?.to_vec());
        let arguments = slots.iter().map(copy).collect::<Result<Vec<_>>>()?;
        match (definition, &arguments[..]) {
            (Some(Definition::Function(_)), _) if self.callers.len() == MAX_DEPTH => {
                bail!("calls are nested more than {MAX_DEPTH} deep")
            }
            (Some(Definition::Function(function)), _) => {
                let frame = Frame::new(function, &arguments, &results, memory)?;
                self.callers.push(std::mem::replace(&mut self.frame, frame));
            }
            (Some(Definition::Print), [format, values]) => {
                let printed = &mut self.grid.printed;
                let count = print::vprintf(memory, value_of(format), value_of(values), printed)?;
                for (address, len) in results {
                    set_value(memory.bytes(Space::Local, address, len)?, count);
                }
            }
            _ => bail!("there is no function at {address:#x}"),
        }
        Ok(())
    }

    pub fn leave(&mut self) -> Result<()> {
        let Some(caller) = self.callers.pop() else {
            self.has_ended = true;
            return Ok(());
        };
        let frame = std::mem::replace(&mut self.frame, caller);
        let memory = &mut *self.grid.memory;
        for (&from, &(to, len)) in frame.addresses.iter().zip(&frame.results) {
            let bytes = memory.bytes(Space::Local, from, len)?.to_vec();
            memory.bytes(Space::Local, to, len)?.copy_from_slice(&bytes);
        }
        memory.space(Space::Local).truncate(frame.outer_regions);
        Ok(())
    }
}
