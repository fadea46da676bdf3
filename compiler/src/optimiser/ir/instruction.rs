//! Reads one instruction.

use super::function::Function;
use super::layout::size_of_type;
use super::module::Declarations;
use super::node::{BINARY, GAP, Id, Node, Op, Predicate};
use super::text::{Span, after_name, bits_of, fields, last_word, names, without_flags};

/// What a pass can know of an instruction.
struct Shape<'a> {
    op: Op,
    ty: &'a str,
    /// Where each operand is in the text, and its width if it is an integer, or else 0.
    operands: Vec<(Span, u32)>,
}

pub struct Reader<'a> {
    pub declarations: &'a Declarations,
    pub resolve: &'a dyn Fn(&str) -> Option<Id>,
}

impl Reader<'_> {
    /// Reads one instruction. `text` does not include the name of its result.
    pub fn read(&self, function: &mut Function, text: &str, has_value: bool) -> Node {
        let text = text.strip_prefix("tail ").unwrap_or(text);
        let (opcode, rest) = text.split_once(' ').unwrap_or((text, ""));
        let fields = fields(text, text.len() - without_flags(rest).len());
        let mut node = Node { has_value, ..Node::default() };
        let shape = match opcode {
            "call" => self.call(text, &mut node),
            _ => known(text, opcode, &fields).ok_or_else(|| (unknown(opcode), "")),
        };
        let Shape { op, ty, operands } = shape.unwrap_or_else(|(op, ty)| {
            let is_local = |name: &Span| (self.resolve)(&text[name.clone()]).is_some();
            let operands = names(text, b'%').into_iter().filter(is_local).map(|it| (it, 0));
            Shape { op, ty, operands: operands.collect() }
        });
        let mut template = String::new();
        let mut copied = 0;
        for (span, bits) in operands {
            let word = &text[span.clone()];
            let operand = (self.resolve)(word).unwrap_or_else(|| function.constant(word, bits));
            // A value's own instruction may not have told its width.
            function[operand].bits = function[operand].bits.max(bits);
            node.operands.push(operand);
            template.push_str(&text[copied..span.start]);
            template.push(GAP);
            copied = span.end;
        }
        template.push_str(&text[copied..]);
        if op == Op::Phi {
            template.truncate(template.find(GAP).map_or(0, |gap| gap - " [ ".len()));
        }
        Node { op, ty: ty.into(), bits: bits_of(ty), text: template.into(), ..node }
    }

    fn call<'t>(&self, text: &'t str, node: &mut Node) -> Result<Shape<'t>, (Op, &'t str)> {
        let attributes = self.declarations.attributes_in(text);
        if let Some((before, code)) = text.split_once(" asm ") {
            let op = match assembly(code) {
                _ if attributes.contains("convergent") => Op::Opaque,
                op => op,
            };
            return Err((op, before.rsplit(' ').next().filter(|it| bits_of(it) > 0).unwrap_or("")));
        }
        let callee = names(text, b'@').into_iter().find(|it| text[it.end..].starts_with('('));
        let Some(callee) = callee else { return Err((Op::Opaque, "")) };
        let (name, returned) = (&text[callee.clone()], &text[..callee.start - 1]);
        let ty = returned.rsplit(' ').next().filter(|it| bits_of(it) > 0).unwrap_or("");
        let declaration = self.declarations.of(name);
        node.range = declared_range(returned).or_else(|| declared_range(&declaration.returned));
        let has = |attribute| declaration.attributes.contains(attribute);
        let general = match () {
            _ if has("convergent") || attributes.contains("convergent") => Op::Opaque,
            _ if has("speculatable") => Op::Pure,
            _ if has("memory(none)") && has("willreturn") => Op::Quiet,
            _ => Op::Effect,
        };
        let family = name.strip_prefix("@llvm.").and_then(|it| it.split('.').next());
        let (op, count) = match family.unwrap_or_default() {
            "assume" if !text.contains('[') => (Op::Assume, 1),
            "assume" => return Err((Op::Quiet, ty)),
            "memcpy" if text.contains("i1 false") => (Op::Copy, 3),
            "memset" if text.contains("i1 false") => (Op::Fill, 3),
            "lifetime" => return Err((Op::Lifetime, ty)),
            _ if name == "@llvm.experimental.noalias.scope.decl" => return Err((Op::Scope, ty)),
            family => match BINARY.iter().find(|it| it.0 == family && !ty.is_empty()) {
                Some(&(_, op)) => (op, 2),
                None => return Err((general, ty)),
            },
        };
        let operand = |field: &Span| {
            let bits = bits_of(text[field.clone()].split(' ').next()?);
            Some((last_word(text, field)?, bits))
        };
        let operands = fields(text, after_name(text, callee.start) + 1);
        let operands = operands.iter().take(count).map(operand).collect::<Option<_>>();
        operands.map(|operands| Shape { op, ty, operands }).ok_or((general, ty))
    }
}

/// What inline assembly may do. `code` follows the word `asm`.
pub fn assembly(code: &str) -> Op {
    let mut parts = code.split('"');
    let (flags, code) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    if !flags.contains("sideeffect") {
        return Op::Quiet;
    }
    let mut statements = code.split(';').map(|it| it.trim_start_matches("\\0A").trim());
    let is_among = |statement: &str, starts: &[&str]| {
        statement.is_empty() || starts.iter().any(|start| statement.starts_with(start))
    };
    let harmless = ["ld.", "st.", "atom.", "red.", "fence.", "mov.", "exit", "// warplend"];
    if statements.clone().all(|it| is_among(it, &["st.global", "st.shared"])) {
        Op::SharedWrite
    } else if statements.clone().all(|it| is_among(it, &["ld.global", "ld.shared"])) {
        Op::Quiet
    } else if statements.all(|it| is_among(it, &harmless)) {
        Op::Effect
    } else {
        Op::Opaque
    }
}

/// The least and the greatest value of an attribute such as `range(i32 1, 1025)`, which excludes
/// its end.
fn declared_range(text: &str) -> Option<[i128; 2]> {
    let (ty, ends) = text.split_once("range(")?.1.split_once(')')?.0.split_once(' ')?;
    let (start, end) = ends.split_once(", ")?;
    let (start, end, bits): (i128, i128, _) = (start.parse().ok()?, end.parse().ok()?, bits_of(ty));
    let half = 1 << bits.checked_sub(1)?;
    let last = if end == -half { half - 1 } else { end - 1 };
    (start <= last).then_some([start, last])
}

fn unknown(opcode: &str) -> Op {
    match opcode {
        "unreachable" => Op::Unreachable,
        "ret" | "switch" => Op::Leave,
        "udiv" | "urem" | "sdiv" | "srem" => Op::Quiet,
        "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => Op::Effect,
        "fadd" | "fsub" | "fmul" | "fdiv" | "fneg" | "fcmp" | "fpext" | "fptrunc" | "uitofp"
        | "sitofp" | "fptoui" | "fptosi" | "bitcast" | "inttoptr" | "ptrtoint" | "ptrtoaddr"
        | "extractvalue" | "insertvalue" | "extractelement" | "insertelement" | "shufflevector"
        | "getelementptr" | "addrspacecast" | "icmp" | "select" | "freeze" | "zext" | "sext"
        | "trunc" => Op::Pure,
        _ if BINARY.iter().any(|it| it.0 == opcode) => Op::Pure,
        _ => Op::Opaque,
    }
}

fn known<'t>(text: &'t str, opcode: &str, fields: &[Span]) -> Option<Shape<'t>> {
    // A field that is a type and a value.
    let typed = |field: &Span| {
        let value = last_word(text, field)?;
        let ty = text[field.start..value.start].trim_end();
        Some((ty, (value, bits_of(ty))))
    };
    let first = fields.first()?;
    let (op, ty, operands) = match opcode {
        "br" => {
            let parts = fields.iter().take_while(|it| !text[it.start..].starts_with('!'));
            (Op::Branch, "", parts.map(|it| Some(typed(it)?.1)).collect::<Option<_>>()?)
        }
        "phi" => return phi(text, fields),
        "icmp" => {
            let (name, _) = text[first.clone()].split_once(' ')?;
            let (ty, left) = typed(&(first.start + name.len() + 1..first.end))?;
            let right = (last_word(text, fields.get(1)?)?, left.1);
            let is_scalar = left.1 > 0 || ty.starts_with("ptr");
            (Op::Compare(Predicate::named(name).filter(|_| is_scalar)?), "i1", vec![left, right])
        }
        "select" if text[first.clone()].starts_with("i1 ") => {
            let (ty, chosen) = typed(fields.get(1)?)?;
            (Op::Select, ty, vec![typed(first)?.1, chosen, typed(fields.get(2)?)?.1])
        }
        "freeze" => typed(first).map(|(ty, value)| (Op::Freeze, ty, vec![value]))?,
        "zext" | "sext" | "trunc" | "addrspacecast" => {
            let (from, ty) = text[first.clone()].rsplit_once(" to ")?;
            let (_, value) = typed(&(first.start..first.start + from.len()))?;
            let op = match opcode {
                "addrspacecast" => Op::Recast,
                _ if value.1 == 0 || bits_of(ty) == 0 => return None,
                "zext" => Op::ZExt,
                "sext" => Op::SExt,
                _ => Op::Trunc,
            };
            (op, ty, vec![value])
        }
        "getelementptr" if fields.get(3).is_none_or(|it| text[it.start..].starts_with('!')) => {
            let ((ty, base), (_, index)) = (typed(fields.get(1)?)?, typed(fields.get(2)?)?);
            let size = size_of_type(&text[first.clone()]).filter(|_| index.1 == 64)?;
            (Op::Offset(size), ty, vec![base, index])
        }
        "alloca" if fields.get(1).is_some_and(|it| text[it.start..].starts_with("align")) => {
            (Op::Local(size_of_type(&text[first.clone()])?), "ptr", Vec::new())
        }
        // The words `volatile` and `atomic` make the type unknown.
        "load" => {
            let ty = &text[first.clone()];
            (Op::Load(size_of_type(ty)?), ty, vec![typed(fields.get(1)?)?.1])
        }
        "store" => {
            let (ty, value) = typed(first)?;
            (Op::Store(size_of_type(ty)?), ty, vec![value, typed(fields.get(1)?)?.1])
        }
        _ => {
            let &(_, op) = BINARY.iter().find(|it| it.0 == opcode)?;
            let (ty, left) = typed(first).filter(|(_, value)| value.1 > 0)?;
            let right = (last_word(text, fields.get(1)?)?, left.1);
            (op, ty, vec![left, right])
        }
    };
    Some(Shape { op, ty, operands })
}

fn phi<'t>(text: &'t str, fields: &[Span]) -> Option<Shape<'t>> {
    let first = fields.first()?;
    // An array's type has no space after its bracket.
    let start = first.start + text[first.clone()].find(" [ ")?;
    let ty = &text[first.start..start];
    let mut operands = Vec::new();
    for field in fields.iter().take_while(|it| !text[it.start..].starts_with('!')) {
        let inside = field.start.max(start + 1) + "[ ".len()..field.end - " ]".len();
        let comma = inside.start + text[inside.clone()].rfind(", %")?;
        operands.extend([(inside.start..comma, bits_of(ty)), (comma + 2..inside.end, 0)]);
    }
    Some(Shape { op: Op::Phi, ty, operands })
}
