//! Finds the operation for an opcode such as `cvt.rzi.s32.f32`. Every modifier must be understood.

use crate::instruction::{
    Bits, Comparison, Conversion, Float, FloatOptions, Integer, Operand, Operation, Product, Update,
};
use crate::memory::Space;
use crate::types::{Format, Rounding, Type};

/// These matter only between threads that run at once, or for speed.
const ORDERS_AND_HINTS: [&str; 19] = [
    "weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "gpu", "gl",
    "sys", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt",
];

/// An operation, and how many operands it takes.
type Decoded = Option<(Operation, usize)>;

pub fn decode(opcode: &str, operands: &[Operand]) -> Option<Operation> {
    let mut parts = opcode.split('.');
    let name = parts.next()?;
    let mut modifiers = Modifiers(parts.collect());
    let (operation, count) = match modifiers.take_type() {
        None => control(name, &mut modifiers, operands.len())?,
        Some(ty) if !operands.iter().all(|operand| literal_fits(operand, ty)) => return None,
        Some(ty) => typed(name, ty, &mut modifiers, operands)?,
    };
    (modifiers.0.is_empty() && count == operands.len()).then_some(operation)
}

/// The assembler would convert a float literal of another width, which the simulator does not.
fn literal_fits(operand: &Operand, ty: Type) -> bool {
    !matches!(operand, Operand::Float(format, _) if format.bits() != ty.bits())
}

/// The modifiers that are not accounted for yet.
struct Modifiers<'a>(Vec<&'a str>);

impl Modifiers<'_> {
    fn take_with<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let index = self.0.iter().rposition(|modifier| meaning(modifier).is_some())?;
        meaning(self.0.remove(index))
    }

    fn take(&mut self, name: &str) -> bool {
        self.choose(&[(name, ())]).is_some()
    }

    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take_with(|modifier| choices.iter().find(|it| it.0 == modifier).map(|it| it.1))
    }

    /// Takes the last type, which is that of the sources.
    fn take_type(&mut self) -> Option<Type> {
        self.take_with(Type::named)
    }

    fn take_space(&mut self) -> Space {
        self.take_with(Space::named).unwrap_or(Space::Generic)
    }

    fn take_float_options(&mut self) -> FloatOptions {
        FloatOptions { flushes: self.take("ftz"), saturates: self.take("sat") }
    }

    fn drop_orders_and_hints(&mut self) {
        self.0.retain(|modifier| !ORDERS_AND_HINTS.contains(modifier));
    }
}

fn control(name: &str, modifiers: &mut Modifiers<'_>, operands: usize) -> Decoded {
    modifiers.take("uni");
    Some(match name {
        "bra" => (Operation::Branch, 1),
        "brx" if modifiers.take("idx") => (Operation::BranchIndexed, 2),
        "call" => (Operation::Call, operands),
        "ret" => (Operation::Return, 0),
        "exit" => (Operation::Exit, 0),
        "trap" => (Operation::Trap, 0),
        "isspacep" => (Operation::IsInSpace(modifiers.take_with(Space::named)?), 2),
        // The compiler uses this form only after a store that all threads make alike.
        "barrier" if modifiers.take("sync") && modifiers.take("aligned") => (Operation::Fence, 1),
        "fence" | "membar" => {
            modifiers.drop_orders_and_hints();
            (Operation::Fence, 0)
        }
        _ => return None,
    })
}

fn typed(name: &str, ty: Type, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Decoded {
    Some(match (name, ty) {
        ("mov", _) => (Operation::Move(ty), 2),
        ("selp", _) => (Operation::Select, 4),
        ("setp", _) => compare(ty, modifiers)?,
        ("cvt", _) => convert(ty, modifiers)?,
        ("cvta", _) if modifiers.take("to") => (Operation::FromGeneric(modifiers.take_space()), 2),
        ("cvta", _) => (Operation::ToGeneric(modifiers.take_space()), 2),
        ("ld" | "ldu" | "st", _) => access(name == "st", ty, modifiers, operands)?,
        ("atom" | "red", _) => atomic(name == "atom", ty, modifiers)?,
        ("stacksave", _) => (Operation::StackSave, 1),
        ("stackrestore", _) => (Operation::StackRestore, 1),
        ("alloca", _) => (Operation::StackAllocate, operands.len().clamp(2, 3)),
        (_, Type::Float(format)) => float(name, format, modifiers)?,
        _ => bits(name, ty, modifiers).or_else(|| integer(name, ty, modifiers))?,
    })
}

fn integer(name: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    let products = [("lo", Product::Low), ("hi", Product::High), ("wide", Product::Wide)];
    let (operation, count) = match name {
        "add" | "addc" => (Integer::Add, 3),
        "sub" | "subc" => (Integer::Subtract, 3),
        "mul" => (Integer::Multiply(modifiers.choose(&products)?), 3),
        "mad" | "madc" => (Integer::Multiply(modifiers.choose(&products)?), 4),
        "div" => (Integer::Divide, 3),
        "rem" => (Integer::Remainder, 3),
        "abs" => (Integer::Absolute, 2),
        "neg" => (Integer::Negate, 2),
        "min" => (Integer::Minimum, 3),
        "max" => (Integer::Maximum, 3),
        _ => return None,
    };
    let reads = matches!(name, "addc" | "subc" | "madc");
    let writes = (reads || matches!(name, "add" | "sub" | "mad")) && modifiers.take("cc");
    if reads || writes {
        return Some((Operation::Carry { operation, ty, reads, writes }, count));
    }
    Some((Operation::Integer(operation, ty), count))
}

fn bits(name: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    let (operation, count) = match name {
        "and" => (Bits::And, 3),
        "or" => (Bits::Or, 3),
        "xor" => (Bits::Xor, 3),
        "not" => (Bits::Not, 2),
        "shl" => (Bits::ShiftLeft, 3),
        "shr" => (Bits::ShiftRight, 3),
        "shf" => {
            let is_left = modifiers.choose(&[("l", true), ("r", false)])?;
            let wraps = modifiers.choose(&[("wrap", true), ("clamp", false)])?;
            (Bits::FunnelShift { is_left, wraps }, 4)
        }
        "popc" => (Bits::CountOnes, 2),
        "clz" => (Bits::LeadingZeros, 2),
        "brev" => (Bits::Reverse, 2),
        "bfe" => (Bits::ExtractField, 4),
        "bfi" => (Bits::InsertField, 5),
        "prmt" => (Bits::Permute, 4),
        _ => return None,
    };
    Some((Operation::Bits(operation, ty), count))
}

fn float(name: &str, format: Format, modifiers: &mut Modifiers<'_>) -> Decoded {
    modifiers.choose(&[("rn", ()), ("approx", ()), ("full", ())]);
    let (operation, count) = match name {
        "add" => (Float::Add, 3),
        "sub" => (Float::Subtract, 3),
        "mul" => (Float::Multiply, 3),
        "div" => (Float::Divide, 3),
        // For `bf16`, going through `f64` would round twice.
        "fma" | "mad" if format != Format::Bf16 => (Float::MultiplyAdd, 4),
        "abs" => (Float::Absolute, 2),
        "neg" => (Float::Negate, 2),
        "copysign" => (Float::CopySign, 3),
        "min" | "max" => {
            (Float::Extreme { is_maximum: name == "max", keeps_nan: modifiers.take("NaN") }, 3)
        }
        "sqrt" => (Float::Function(f64::sqrt), 2),
        "rcp" => (Float::Function(f64::recip), 2),
        "rsqrt" => (Float::Function(|x| x.sqrt().recip()), 2),
        "sin" => (Float::Function(f64::sin), 2),
        "cos" => (Float::Function(f64::cos), 2),
        "tanh" => (Float::Function(f64::tanh), 2),
        "ex2" => (Float::Function(f64::exp2), 2),
        "lg2" => (Float::Function(f64::log2), 2),
        _ => return None,
    };
    Some((Operation::Float(operation, format, modifiers.take_float_options()), count))
}

fn compare(ty: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    let comparison = modifiers.take_with(|name| {
        let (relation, unordered) = name.strip_suffix('u').map_or((name, false), |it| (it, true));
        let (less, equal, greater) = match relation {
            "eq" => (false, true, false),
            "ne" => (true, false, true),
            "lt" | "lo" => (true, false, false),
            "le" | "ls" => (true, true, false),
            "gt" | "hi" => (false, false, true),
            "ge" | "hs" => (false, true, true),
            "num" => (true, true, true),
            "nan" => (false, false, false),
            _ => return None,
        };
        Some(Comparison { less, equal, greater, unordered: unordered || name == "nan" })
    })?;
    let combine = modifiers.choose(&[("and", Bits::And), ("or", Bits::Or), ("xor", Bits::Xor)]);
    let operation = Operation::Compare { comparison, ty, flushes: modifiers.take("ftz"), combine };
    Some((operation, 3 + usize::from(combine.is_some())))
}

fn convert(from: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    let pair = modifiers.choose(&[("f16x2", Format::F16), ("bf16x2", Format::Bf16)]);
    let to = pair.map(Type::Float).or_else(|| modifiers.take_type())?;
    let rounding = modifiers.take_with(|name| {
        let rounding = match name.strip_suffix('i').unwrap_or(name) {
            "rn" => Rounding::NearestEven,
            "rz" => Rounding::TowardZero,
            "rm" => Rounding::Down,
            "rp" => Rounding::Up,
            _ => return None,
        };
        Some((rounding, name.ends_with('i')))
    });
    // Only an exact conversion names no rounding.
    let (rounding, is_whole) = rounding.unwrap_or((Rounding::NearestEven, false));
    let options = modifiers.take_float_options();
    let conversion = Conversion { to, from, rounding, is_whole, options };
    Some(match pair {
        Some(_) => (Operation::ConvertPair(conversion), 3),
        None => (Operation::Convert(conversion), 2),
    })
}

fn access(is_store: bool, ty: Type, modifiers: &mut Modifiers<'_>, all: &[Operand]) -> Decoded {
    modifiers.drop_orders_and_hints();
    let space = modifiers.take_space();
    let lanes = modifiers.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let operation =
        if is_store { Operation::Store { space, ty } } else { Operation::Load { space, ty } };
    (all.get(usize::from(is_store))?.elements().len() == lanes).then_some((operation, 2))
}

fn atomic(has_result: bool, ty: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    modifiers.drop_orders_and_hints();
    let update = match ty {
        Type::Float(format) => modifiers.choose(&[("add", Update::FloatAdd(format))])?,
        _ => modifiers.choose(&[
            ("exch", Update::Exchange),
            ("cas", Update::CompareAndSwap),
            ("inc", Update::Increment),
            ("dec", Update::Decrement),
            ("add", Update::Integer(Integer::Add)),
            ("min", Update::Integer(Integer::Minimum)),
            ("max", Update::Integer(Integer::Maximum)),
            ("and", Update::Bits(Bits::And)),
            ("or", Update::Bits(Bits::Or)),
            ("xor", Update::Bits(Bits::Xor)),
        ])?,
    };
    let count = 2 + usize::from(has_result) + usize::from(matches!(update, Update::CompareAndSwap));
    Some((Operation::Atomic { update, space: modifiers.take_space(), ty, has_result }, count))
}
