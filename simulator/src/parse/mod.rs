//! Reads a module's directives, variables and function headers.

mod body;
mod tokens;

use std::collections::HashMap;

use crate::Result;
use crate::error::bail;
use crate::memory::Space;
use crate::module::{Constant, Definition, Function, Module, Symbol, Variable};
use crate::types::Type;
use body::Body;
use tokens::Tokens;

impl Module {
    /// Reads PTX. A symbol that it uses and does not define is an error, as it is for the driver.
    pub fn parse(ptx: &str) -> Result<Self> {
        let mut parser =
            Parser { tokens: Tokens::new(ptx), symbols: Vec::new(), indices: HashMap::new() };
        while !parser.tokens.peek().is_empty() {
            parser.item().map_err(|error| error.at(format!("line {}", parser.tokens.line())))?;
        }
        let is_missing = |symbol: &&Symbol| matches!(symbol.definition, Definition::Missing);
        if let Some(symbol) = parser.symbols.iter().find(is_missing) {
            bail!("`{}` is used, but not defined", symbol.name);
        }
        Ok(Self { text: ptx.to_owned(), symbols: parser.symbols, step_limit: 100_000_000 })
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    symbols: Vec<Symbol>,
    indices: HashMap<&'a str, usize>,
}

impl<'a> Parser<'a> {
    /// The index of a symbol, which may be defined later.
    fn symbol(&mut self, name: &'a str) -> usize {
        *self.indices.entry(name).or_insert_with(|| {
            let definition =
                if name == "vprintf" { Definition::Print } else { Definition::Missing };
            self.symbols.push(Symbol { name: name.to_owned(), definition });
            self.symbols.len() - 1
        })
    }

    fn define(&mut self, name: &'a str, definition: Definition) {
        let index = self.symbol(name);
        self.symbols[index].definition = definition;
    }

    /// Items separated by commas, through `close`.
    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.accept(close) {
            if !items.is_empty() {
                self.tokens.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn item(&mut self) -> Result<()> {
        let is_external = self.tokens.accept(".extern");
        match self.tokens.peek() {
            ".version" | ".target" | ".address_size" | ".file" => self.tokens.skip_line(),
            ".visible" | ".weak" | ".common" => drop(self.tokens.take()?),
            ".pragma" => self.tokens.skip_through(";")?,
            ".section" => self.tokens.skip_through("}")?,
            ".entry" | ".func" => self.function()?,
            ".global" | ".const" | ".shared" => self.module_variable(is_external)?,
            other => bail!("the simulator does not know `{other}`"),
        }
        Ok(())
    }

    fn module_variable(&mut self, is_external: bool) -> Result<()> {
        let (name, variable) = self.variable()?;
        if !is_external || variable.space == Space::Shared {
            self.define(name, Definition::Variable(variable));
        }
        self.tokens.expect(";")
    }

    /// Reads a declaration such as `.global .align 8 .u64 name[2] = {1, 2}`.
    fn variable(&mut self) -> Result<(&'a str, Variable)> {
        let mut space = None;
        let mut ty = None;
        let mut alignment = None;
        while let Some(word) = self.tokens.peek().strip_prefix('.') {
            self.tokens.take()?;
            match word {
                "align" => alignment = Some(self.tokens.number()? as usize),
                // What follows describes the memory that a parameter points to.
                "ptr" => {
                    while self.tokens.peek().starts_with('.') || self.tokens.is_at_number() {
                        self.tokens.take()?;
                    }
                }
                _ if space.is_none() => space = Space::named(word),
                _ if ty.is_none() && Type::named(word).is_some() => ty = Type::named(word),
                _ => bail!("the simulator does not know `.{word}`"),
            }
        }
        let name = self.tokens.take()?;
        let (Some(space), Some(ty)) = (space, ty) else {
            bail!("`{name}` needs a state space and a type");
        };
        let mut count = Some(1);
        if self.tokens.accept("[") {
            count = self.list("]", |parser| parser.tokens.number())?.pop().map(|it| it as usize);
        }
        let initial = match self.tokens.accept("=") {
            true if self.tokens.accept("{") => self.list("}", Self::constant)?,
            true => vec![self.constant()?],
            false => Vec::new(),
        };
        let count = count.or((space != Space::Shared).then_some(initial.len()));
        let element_bytes = ty.bytes();
        let bytes = count.map(|count| count * element_bytes);
        let alignment = alignment.unwrap_or(element_bytes);
        Ok((name, Variable { space, alignment, element_bytes, bytes, initial }))
    }

    fn constant(&mut self) -> Result<Constant> {
        if self.tokens.is_at_number() {
            let number = self.tokens.number()?;
            if !self.tokens.accept("(") {
                return Ok(Constant { offset: number, ..Constant::default() });
            }
            let address = self.constant()?;
            self.tokens.expect(")")?;
            return Ok(Constant { shift: number.trailing_zeros(), ..address });
        }
        let mut name = self.tokens.take()?;
        let is_generic = name == "generic" && self.tokens.accept("(");
        if is_generic {
            name = self.tokens.take()?;
            self.tokens.expect(")")?;
        }
        let symbol = Some(self.symbol(name));
        Ok(Constant { symbol, is_generic, offset: self.tokens.offset()?, shift: 0 })
    }

    fn parameters(&mut self) -> Result<Vec<(&'a str, Variable)>> {
        if self.tokens.accept("(") { self.list(")", Self::variable) } else { Ok(Vec::new()) }
    }

    fn function(&mut self) -> Result<()> {
        let is_entry = self.tokens.take()? == ".entry";
        let results = self.parameters()?;
        let name = self.tokens.take()?;
        let parameters = self.parameters()?;
        // Directives such as `.noreturn` and `.maxntid` do not change what a thread computes.
        loop {
            match self.tokens.take()? {
                ";" => return Ok(()),
                "{" => break,
                ".pragma" => self.tokens.skip_through(";")?,
                _ => {}
            }
        }
        let header = Function {
            is_entry,
            results: results.len(),
            parameters: parameters.len(),
            ..Function::default()
        };
        let function = Body::parse(self, header, results.into_iter().chain(parameters))?;
        self.define(name, Definition::Function(function));
        Ok(())
    }
}
