//! Reads a function's body, and resolves the names in it.

use std::collections::HashMap;

use super::Parser;
use crate::Result;
use crate::decode::decode;
use crate::error::bail;
use crate::instruction::{Instruction, Operand, Special};
use crate::module::{Function, Label, Variable};
use crate::types::{Format, Type};

pub struct Body<'p, 'a> {
    parser: &'p mut Parser<'a>,
    function: Function,
    /// One for each open brace.
    scopes: Vec<Scope<'a>>,
}

#[derive(Default)]
struct Scope<'a> {
    names: HashMap<&'a str, Operand>,
    /// Registers declared as `%r<9>`, by their prefix.
    families: HashMap<&'a str, Family>,
}

struct Family {
    first: usize,
    count: usize,
    bits: u32,
}

impl Scope<'_> {
    fn find(&self, name: &str) -> Option<Operand> {
        self.names.get(name).cloned().or_else(|| {
            let prefix = name.trim_end_matches(|last: char| last.is_ascii_digit());
            let family = self.families.get(prefix)?;
            let number = name[prefix.len()..].parse().ok().filter(|it| *it < family.count);
            number
                .map(|it: usize| Operand::Register { index: family.first + it, bits: family.bits })
        })
    }
}

impl<'p, 'a> Body<'p, 'a> {
    /// Reads a body, from after its opening brace.
    pub fn parse(
        parser: &'p mut Parser<'a>,
        function: Function,
        signature: impl Iterator<Item = (&'a str, Variable)>,
    ) -> Result<Function> {
        let mut body = Self { parser, function, scopes: vec![Scope::default()] };
        signature.for_each(|(name, variable)| body.declare_variable(name, variable));
        body.block()?;
        Ok(body.function)
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the signature's scope stays open")
    }

    fn find(&self, name: &str) -> Option<Operand> {
        self.scopes.iter().rev().find_map(|scope| scope.find(name))
    }

    fn declare_variable(&mut self, name: &'a str, variable: Variable) {
        let operand = Operand::Variable(self.function.variables.len());
        self.scope().names.insert(name, operand);
        self.function.variables.push(variable);
    }

    /// Declares all labels of the block first, since a branch may come before its label.
    fn declare_labels(&mut self) {
        let mut depth = 0;
        for distance in 0.. {
            match self.parser.tokens.ahead(distance) {
                "" => return,
                "}" if depth == 0 => return,
                "}" => depth -= 1,
                "{" => depth += 1,
                name if depth == 0 && self.parser.tokens.ahead(distance + 1) == ":" => {
                    let operand = Operand::Label(self.function.labels.len());
                    self.scope().names.insert(name, operand);
                    self.function.labels.push(Label::Prototype);
                }
                _ => {}
            }
        }
    }

    fn block(&mut self) -> Result<()> {
        self.scopes.push(Scope::default());
        self.declare_labels();
        while !self.parser.tokens.accept("}") {
            self.statement()?;
        }
        self.scopes.pop();
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let tokens = &mut self.parser.tokens;
        match tokens.peek() {
            "{" => tokens.expect("{").and_then(|()| self.block()),
            ";" | ".pragma" => tokens.skip_through(";"),
            ".loc" => {
                tokens.skip_line();
                Ok(())
            }
            ".reg" => self.registers(),
            ".shared" => self.parser.module_variable(false),
            ".local" | ".param" => {
                let (name, variable) = self.parser.variable()?;
                self.declare_variable(name, variable);
                self.parser.tokens.expect(";")
            }
            _ if tokens.ahead(1) == ":" => self.place_label(),
            _ => self.instruction(),
        }
    }

    fn registers(&mut self) -> Result<()> {
        self.parser.tokens.expect(".reg")?;
        let ty = self.parser.tokens.take()?;
        let Some(bits) = ty.strip_prefix('.').and_then(Type::named).map(Type::bits) else {
            bail!("the simulator does not know registers of type `{ty}`");
        };
        let declared = self.parser.list(";", |Parser { tokens, .. }| {
            let name = tokens.take()?;
            if !tokens.accept("<") {
                return Ok((name, None));
            }
            let count = tokens.number()? as usize;
            tokens.expect(">").map(|()| (name, Some(count)))
        })?;
        for (name, count) in declared {
            let first = self.function.registers;
            self.function.registers += count.unwrap_or(1);
            if let Some(count) = count {
                self.scope().families.insert(name, Family { first, count, bits });
            } else {
                self.scope().names.insert(name, Operand::Register { index: first, bits });
            }
        }
        Ok(())
    }

    fn label_index(&self, name: &str) -> Result<usize> {
        match self.find(name) {
            Some(Operand::Label(index)) => Ok(index),
            _ => bail!("`{name}` is not a label"),
        }
    }

    fn place_label(&mut self) -> Result<()> {
        let name = self.parser.tokens.take()?;
        let index = self.label_index(name)?;
        self.parser.tokens.expect(":")?;
        self.function.labels[index] = if self.parser.tokens.accept(".callprototype") {
            self.parser.tokens.skip_through(";")?;
            Label::Prototype
        } else if self.parser.tokens.accept(".branchtargets") {
            let names = self.parser.list(";", |parser| parser.tokens.take())?;
            Label::Table(names.iter().map(|name| self.label_index(name)).collect::<Result<_>>()?)
        } else {
            Label::Code(self.function.code.len())
        };
        Ok(())
    }

    fn instruction(&mut self) -> Result<()> {
        let line = self.parser.tokens.line();
        let guard = if self.parser.tokens.accept("@") { Some(self.operand()?) } else { None };
        let opcode = self.parser.tokens.take()?;
        // An instruction with operands that the simulator does not know may never be reached.
        let operands = self.operands(";").ok();
        self.parser.tokens.skip_through(";")?;
        let operation = operands.as_deref().and_then(|operands| decode(opcode, operands));
        let operands = operands.unwrap_or_default();
        self.function.code.push(Instruction { guard, operation, operands, line });
        Ok(())
    }

    /// Reads a list of operands, and stops before `close`.
    fn operands(&mut self, close: &str) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        while self.parser.tokens.peek() != close {
            if !operands.is_empty() {
                self.parser.tokens.expect(",")?;
            }
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    fn operand(&mut self) -> Result<Operand> {
        let tokens = &mut self.parser.tokens;
        if tokens.is_at_number() {
            return Ok(match tokens.peek().get(..2) {
                Some("0f" | "0F") => Operand::Float(Format::F32, tokens.number()?),
                Some("0d" | "0D") => Operand::Float(Format::F64, tokens.number()?),
                _ => Operand::Integer(tokens.number()?),
            });
        }
        let operand = match tokens.take()? {
            "_" => Operand::Discard,
            "!" => Operand::Not(Box::new(self.operand()?)),
            "[" => {
                let address = self.operand()?;
                self.parser.tokens.expect("]")?;
                address
            }
            open @ ("{" | "(") => {
                let close = if open == "{" { "}" } else { ")" };
                let elements = self.operands(close)?;
                self.parser.tokens.expect(close)?;
                Operand::List(elements)
            }
            name => self.named(name)?,
        };
        if self.parser.tokens.accept("|") {
            return Ok(Operand::List(vec![operand, self.operand()?]));
        }
        Ok(match self.parser.tokens.offset()? {
            0 => operand,
            offset => Operand::Offset(Box::new(operand), offset),
        })
    }

    fn named(&mut self, name: &'a str) -> Result<Operand> {
        match self.find(name).or_else(|| special_register(name)) {
            Some(operand) => Ok(operand),
            None if name.starts_with('%') => bail!("the simulator does not know `{name}`"),
            None => Ok(Operand::Symbol(self.parser.symbol(name))),
        }
    }
}

fn special_register(name: &str) -> Option<Operand> {
    let (register, axis) = name.split_once('.')?;
    let register = match register {
        "%tid" => Special::ThreadIndex,
        "%ntid" => Special::BlockSize,
        "%ctaid" => Special::BlockIndex,
        "%nctaid" => Special::GridSize,
        _ => return None,
    };
    Some(Operand::Special(register, ["x", "y", "z"].iter().position(|it| *it == axis)?))
}
