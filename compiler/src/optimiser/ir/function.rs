//! A function's blocks, and the ways to change them.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use super::instruction::Reader;
use super::module::Declarations;
use super::node::{GAP, Id, Node, Op};
use super::text::{Span, bits_of, fields, last_word, names};

/// What stands for each node in a copy of some code. Other nodes stand for themselves.
#[derive(Clone, Default)]
pub struct Renaming(pub HashMap<Id, Id>);

impl Renaming {
    pub fn of(&self, id: Id) -> Id {
        self.0.get(&id).copied().unwrap_or(id)
    }
}

pub struct Function {
    pub name: String,
    /// The two parts of its `define` line: before its arguments, and after them.
    pub signature: [String; 2],
    /// The text of each argument's node is its type and attributes.
    pub arguments: Vec<Id>,
    /// The first is the entry.
    pub blocks: Vec<Id>,
    nodes: Vec<Node>,
    constants: HashMap<(Rc<str>, u32), Id>,
    declarations: Rc<Declarations>,
}

/// The node that prints as `name`.
fn named(name: &str) -> Option<Id> {
    name.strip_prefix("%v")?.parse().ok().map(Id)
}

impl Index<Id> for Function {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0]
    }
}

impl IndexMut<Id> for Function {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id.0]
    }
}

impl Function {
    pub const GAP: char = GAP;

    /// `body` has one label or instruction in each entry.
    pub(super) fn read(header: &str, body: &[String], declarations: Rc<Declarations>) -> Self {
        let name = names(header, b'@').into_iter().next().unwrap_or_default();
        let arguments = fields(header, name.end + 1);
        let end = arguments.last().map_or(name.end + 1, |it| it.end);
        let mut function = Self {
            name: header[name.start + 1..name.end].to_owned(),
            signature: [&header[..=name.end], &header[end..]].map(str::to_owned),
            arguments: Vec::new(),
            blocks: Vec::new(),
            nodes: Vec::new(),
            constants: HashMap::new(),
            declarations: Rc::clone(&declarations),
        };

        let mut ids: HashMap<&str, Id> = HashMap::new();
        for field in &arguments {
            let name = last_word(header, field).unwrap_or_default();
            let text = header[field.start..name.start].trim_end().into();
            let id = function.add(Node { op: Op::Argument, text, ..Node::default() });
            function.arguments.push(id);
            ids.insert(&header[name.start + 1..name.end], id);
        }
        // An entry with no label has the next number.
        let entry = ids.keys().filter(|it| it.parse::<u32>().is_ok()).count().to_string();
        let mut block = Id::default();
        if body.first().is_some_and(|it| it.starts_with(' ')) {
            block = function.new_block();
            ids.insert(&entry, block);
        }
        let mut instructions = Vec::new();
        for line in body {
            let Some(line) = line.strip_prefix("  ") else {
                block = function.new_block();
                ids.insert(line.rsplit_once(':').map_or(line, |it| it.0), block);
                continue;
            };
            let id = function.add(Node::default());
            function[block].operands.push(id);
            let named = line.strip_prefix('%').and_then(|it| it.split_once(" = "));
            ids.extend(named.map(|(name, _)| (name, id)));
            instructions.push((id, block, named.map_or(line, |it| it.1), named.is_some()));
        }

        let resolve = |word: &str| ids.get(word.strip_prefix('%')?).copied();
        let reader = Reader { declarations: &declarations, resolve: &resolve };
        for (id, block, text, has_value) in instructions {
            let node = reader.read(&mut function, text, has_value);
            function[id] =
                Node { block: Some(block), bits: node.bits.max(function[id].bits), ..node };
        }
        function
    }

    pub(super) fn write(&self, out: &mut String) {
        let argument = |&id: &Id| format!("{} {id}", self[id].text);
        let arguments: Vec<_> = self.arguments.iter().map(argument).collect();
        let _ = writeln!(out, "{}{}{}", self.signature[0], arguments.join(", "), self.signature[1]);
        let operand = |out: &mut String, id: Id| match self[id].op {
            Op::Number(_) | Op::Constant => out.push_str(&self[id].text),
            _ => _ = write!(out, "{id}"),
        };
        for &block in &self.blocks {
            let _ = writeln!(out, "v{}:", block.0);
            for &id in self.code(block) {
                let Node { op, text, operands, has_value, .. } = &self[id];
                let _ = if *has_value { write!(out, "  {id} = ") } else { write!(out, "  ") };
                for (index, piece) in text.split(GAP).enumerate() {
                    if index > 0 {
                        operand(out, operands[index - 1]);
                    }
                    out.push_str(piece);
                }
                for (index, pair) in operands.chunks(2).enumerate().filter(|_| *op == Op::Phi) {
                    out.push_str(if index == 0 { " [ " } else { ", [ " });
                    operand(out, pair[0]);
                    let _ = write!(out, ", {} ]", pair[1]);
                }
                out.push('\n');
            }
        }
        out.push_str("}\n");
    }

    pub fn is_entry(&self) -> bool {
        self.signature[0].contains(" ptx_kernel ")
    }

    /// How many nodes there are, for tables by their number.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn add(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        Id(self.nodes.len() - 1)
    }

    pub fn new_block(&mut self) -> Id {
        let block = self.add(Node { op: Op::Block, ..Node::default() });
        self.blocks.push(block);
        block
    }

    pub fn constant(&mut self, text: &str, bits: u32) -> Id {
        let key = (Rc::from(text), bits);
        if let Some(&id) = self.constants.get(&key) {
            return id;
        }
        let number = match text {
            "true" | "false" => Some((text == "true").into()),
            _ => text.parse().ok(),
        };
        let op = number.filter(|_| bits > 0).map_or(Op::Constant, Op::Number);
        let id = self.add(Node { op, bits, text: Rc::clone(&key.0), ..Node::default() });
        self.constants.insert(key, id);
        id
    }

    /// A constant of this width, with the low bits of `value`.
    pub fn number(&mut self, value: i128, bits: u32) -> Id {
        match bits {
            1 => self.constant(if value & 1 == 1 { "true" } else { "false" }, 1),
            _ => self.constant(&(value << (128 - bits) >> (128 - bits)).to_string(), bits),
        }
    }

    pub fn as_number(&self, id: Id) -> Option<i128> {
        if let Op::Number(value) = self[id].op { Some(value) } else { None }
    }

    /// An instruction in no block, from text in which nodes stand as they print.
    pub fn instruction(&mut self, text: &str, has_value: bool) -> Id {
        let declarations = Rc::clone(&self.declarations);
        let node =
            Reader { declarations: &declarations, resolve: &named }.read(self, text, has_value);
        self.add(node)
    }

    /// The type and the value of each argument, if `id` calls `callee` and no argument is a
    /// compound constant.
    pub fn arguments_of_call(&mut self, id: Id, callee: &str) -> Option<Vec<(String, Id)>> {
        let node = self[id].clone();
        let start = node.text.find(&format!(" @{callee}("))? + callee.len() + " @(".len();
        let mut operands = node.operands.iter();
        let argument = |field: &Span| {
            let ty = node.text[field.clone()].split(' ').next()?;
            let value = match &node.text[last_word(&node.text, field)?] {
                word if word.starts_with(GAP) => *operands.next()?,
                word => self.constant(word, bits_of(ty)),
            };
            Some((ty.to_owned(), value))
        };
        fields(&node.text, start).iter().map(argument).collect()
    }

    pub fn code(&self, block: Id) -> &[Id] {
        &self[block].operands
    }

    pub fn set_code(&mut self, block: Id, code: Vec<Id>) {
        code.iter().for_each(|&id| self[id].block = Some(block));
        self[block].operands = code;
    }

    pub fn instructions(&self) -> Vec<Id> {
        self.blocks.iter().flat_map(|&block| self.code(block)).copied().collect()
    }

    pub fn push(&mut self, block: Id, id: Id) {
        self[id].block = Some(block);
        self[block].operands.push(id);
    }

    pub fn remove(&mut self, id: Id) {
        if let Some(block) = self[id].block.take() {
            self[block].operands.retain(|&it| it != id);
        }
    }

    pub fn terminator(&self, block: Id) -> Id {
        self.code(block).last().copied().unwrap_or(block)
    }

    pub fn successors(&self, block: Id) -> Vec<Id> {
        let operands = self[self.terminator(block)].operands.iter().copied();
        operands.filter(|&it| self[it].op == Op::Block).collect()
    }

    /// The condition that ends a block, and where it leads if it is true and if it is false.
    pub fn branch(&self, block: Id) -> Option<[Id; 3]> {
        let end = &self[self.terminator(block)];
        (*end.operands).try_into().ok().filter(|_| end.op == Op::Branch)
    }

    /// Ends a block, in the place of the end that it has. The phis are left to the caller.
    pub fn end_with(&mut self, block: Id, text: &str) {
        if matches!(self[self.terminator(block)].op, Op::Branch | Op::Leave | Op::Unreachable) {
            self[block].operands.pop();
        }
        let end = self.instruction(text, false);
        self.push(block, end);
    }

    pub fn jump(&mut self, from: Id, to: Id) {
        self.end_with(from, &format!("br label {to}"));
    }

    pub fn fork(&mut self, from: Id, condition: Id, [if_true, if_false]: [Id; 2]) {
        self.end_with(from, &format!("br i1 {condition}, label {if_true}, label {if_false}"));
    }

    pub fn phis(&self, block: Id) -> Vec<Id> {
        self.code(block).iter().copied().take_while(|&it| self[it].op == Op::Phi).collect()
    }

    /// A new phi at the start of `block`, with no entries.
    pub fn new_phi(&mut self, block: Id, ty: &str) -> Id {
        let text = format!("phi {ty}").into();
        let bits = bits_of(ty);
        let node =
            Node { op: Op::Phi, ty: ty.into(), bits, text, has_value: true, ..Node::default() };
        let phi = self.add(Node { block: Some(block), ..node });
        self[block].operands.insert(0, phi);
        phi
    }

    /// The value that a phi takes after the block `from`.
    pub fn incoming(&self, phi: Id, from: Id) -> Option<Id> {
        self[phi].operands.chunks(2).find(|pair| pair[1] == from).map(|pair| pair[0])
    }

    /// Gives the phis of `block` entries for `new`, like those for `old` but renamed.
    pub fn copy_edge(&mut self, block: Id, [old, new]: [Id; 2], renaming: &Renaming) {
        for phi in self.phis(block) {
            if let Some(value) = self.incoming(phi, old) {
                self[phi].operands.extend([renaming.of(value), new]);
            }
        }
    }

    /// Takes the entries for `from` out of the phis of `block`.
    pub fn remove_edge(&mut self, from: Id, block: Id) {
        for phi in self.phis(block) {
            let kept = self[phi].operands.chunks(2).filter(|pair| pair[1] != from);
            self[phi].operands = kept.flatten().copied().collect();
            if self[phi].operands.is_empty() {
                // Nothing leads here any more, and a phi with no entries is not valid.
                let text = format!("freeze {} poison", self[phi].ty).into();
                (self[phi].op, self[phi].text) = (Op::Pure, text);
            }
        }
    }

    /// A copy of an instruction, in no block.
    pub fn copy(&mut self, id: Id, renaming: &Renaming) -> Id {
        let operands = self[id].operands.iter().map(|&it| renaming.of(it)).collect();
        self.add(Node { operands, block: None, ..self[id].clone() })
    }

    /// Makes every instruction use the new nodes.
    pub fn rename(&mut self, renaming: &Renaming) {
        for id in self.instructions().into_iter().filter(|_| !renaming.0.is_empty()) {
            self[id].operands.iter_mut().for_each(|it| *it = renaming.of(*it));
        }
    }

    /// Drops what an instruction promises of its values, which may not hold at another place.
    pub fn forget_promises(&mut self, id: Id) {
        let text = &self[id].text;
        let is_kept = |part: &&str| !part.starts_with('!') || part.starts_with("!dbg ");
        let kept: Vec<_> =
            fields(text, 0).into_iter().map(|it| &text[it]).filter(is_kept).collect();
        self[id].text = kept.join(", ").replace(" noundef ", " ").into();
    }

    /// For each node, the instructions that use it.
    pub fn users(&self) -> Vec<Vec<Id>> {
        let mut users = vec![Vec::new(); self.nodes.len()];
        for id in self.instructions() {
            self[id].operands.iter().for_each(|operand| users[operand.0].push(id));
        }
        users
    }
}
