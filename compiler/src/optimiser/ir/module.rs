//! A module: its functions, and the text around them.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use super::function::Function;
use super::node::Id;
use super::text::names;

/// What the module says of a function.
#[derive(Default)]
pub struct Declaration {
    /// The text before its name, which has the result's type and attributes.
    pub returned: String,
    pub attributes: Rc<str>,
}

#[derive(Default)]
pub struct Declarations {
    groups: HashMap<String, Rc<str>>,
    functions: HashMap<String, Declaration>,
    unknown: Declaration,
}

impl Declarations {
    fn of_module(ir: &str) -> Self {
        let mut all = Self::default();
        let groups = ir.lines().filter_map(|it| it.strip_prefix("attributes #")?.split_once(" = "));
        all.groups = groups.map(|(number, text)| (number.to_owned(), text.into())).collect();
        for line in ir.lines().filter(|it| it.starts_with("declare ") || it.starts_with("define "))
        {
            let name = names(line, b'@').into_iter().next().unwrap_or_default();
            let returned = line[..name.start].to_owned();
            let attributes = all.attributes_in(line);
            all.functions.insert(line[name].to_owned(), Declaration { returned, attributes });
        }
        all
    }

    /// The text of the group of attributes that ends a call or a declaration.
    pub fn attributes_in(&self, line: &str) -> Rc<str> {
        let number = line.rsplit_once(" #").and_then(|(_, rest)| rest.split([' ', ',']).next());
        number.and_then(|it| self.groups.get(it)).cloned().unwrap_or_default()
    }

    pub fn of(&self, name: &str) -> &Declaration {
        self.functions.get(name).unwrap_or(&self.unknown)
    }
}

pub struct Module {
    /// The parsed functions. Cold ones only serve a panic, and stay as text in `rest`.
    pub functions: Vec<Function>,
    /// The lines of everything else.
    pub rest: Vec<String>,
}

impl Module {
    pub fn read(ir: &str) -> Self {
        let declarations = Rc::new(Declarations::of_module(ir));
        let mut functions = Vec::new();
        let mut rest = Vec::new();
        let mut lines = ir.lines().filter(|it| !it.is_empty() && !it.starts_with(';'));
        while let Some(line) = lines.next() {
            let is_cold = || declarations.attributes_in(line).contains("cold");
            if !line.starts_with("define ") || is_cold() && !line.contains(" ptx_kernel ") {
                rest.push(line.to_owned());
                continue;
            }
            let mut body: Vec<String> = Vec::new();
            for line in lines.by_ref().take_while(|&it| it != "}") {
                match body.last_mut() {
                    // The cases of a `switch`.
                    Some(last) if line.starts_with("    ") || line.starts_with("  ]") => {
                        last.extend([" ", line.trim_start()]);
                    }
                    _ => body.push(line.to_owned()),
                }
            }
            functions.push(Function::read(line, &body, Rc::clone(&declarations)));
        }
        Self { functions, rest }
    }

    /// Adds a node of metadata, which `text` makes from its name, and gives that name.
    fn add_metadata(&mut self, text: impl FnOnce(&str) -> String) -> String {
        // LLVM numbers its own from 0, each on a line.
        let name = format!("!{}", self.rest.len());
        self.rest.push(format!("{name} = {}", text(&name)));
        name
    }

    /// Gives a hint to the loops that have these latches, in the function at `index`.
    pub fn mark_loops(&mut self, index: usize, latches: &[Id], hint: &str) {
        for &latch in latches {
            let hint = self.add_metadata(|_| format!("!{{!\"{hint}\"}}"));
            let hints = self.add_metadata(|own| format!("distinct !{{{own}, {hint}}}"));
            let function = &mut self.functions[index];
            let end = function.terminator(latch);
            function.forget_promises(end);
            function[end].text = format!("{}, !llvm.loop {hints}", function[end].text).into();
        }
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.rest.join("\n") + "\n";
        self.functions.iter().for_each(|function| function.write(&mut text));
        f.write_str(&text)
    }
}
