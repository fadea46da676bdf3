//! Integer expressions and conditions. Each is an atom, or in brackets.

use crate::writer::{Counter, Type, Writer, cast, one_of};

const PARAMETERS: [(&str, Type); 6] = [
    ("a", Type::Usize),
    ("b", Type::Usize),
    ("c", Type::Usize),
    ("u", Type::U32),
    ("s", Type::I32),
    ("w", Type::I64),
];

impl Writer {
    pub fn literal(&mut self, ty: Type, low: u32, high: u32) -> String {
        format!("{}_{ty}", self.between(low, high))
    }

    /// Near a value at which some type wraps.
    fn edge(&mut self, ty: Type) -> String {
        let power = 1_u64 << self.pick(&[7, 8, 16, 30, 31, 31, 32, 32, 63]);
        format!("({:#x}_u64 as {ty})", power - 2 + u64::from(self.between(0, 3)))
    }

    pub fn parameter(&mut self, ty: Type) -> String {
        let own: Vec<_> = PARAMETERS.into_iter().filter(|it| it.1 == ty).collect();
        let is_own = !own.is_empty() && self.percent(65);
        let (name, from) = self.pick(if is_own { &own } else { &PARAMETERS });
        cast(name, from, ty)
    }

    /// Usually small, and the same in each turn of the innermost loop.
    pub fn amount(&mut self, ty: Type) -> String {
        let values = self.scope.values.clone();
        one_of! { self;
            10 => self.parameter(ty),
            4 => self.literal(ty, 1, 5),
            3 => cast(self.pick(&["i", "i", "j"]), Type::Usize, ty),
            2 * u32::from(!values.is_empty()) => self.pick(&values).to(ty),
        }
    }

    /// A loop's counter, most often the innermost, and most often measured from its origin.
    pub fn counter(&mut self, ty: Type) -> String {
        let (counters, carried) = (self.scope.counters.clone(), self.scope.carried.clone());
        let Some(innermost) = counters.last() else { return self.amount(ty) };
        let Counter { variable, origin } = one_of! { self;
            6 => innermost.clone(),
            3 => self.pick(&counters),
            2 * u32::from(!carried.is_empty()) => {
                Counter { variable: self.pick(&carried), origin: None }
            },
        };
        let Some(origin) = origin else { return variable.to(ty) };
        one_of! { self;
            5 => cast(&format!("({} - {origin})", variable.name), variable.ty, ty),
            2 => format!("({} - {})", variable.to(ty), cast(&origin, variable.ty, ty)),
            2 => variable.to(ty),
        }
    }

    /// What indices usually are: a counter, scaled and moved.
    pub fn affine(&mut self, ty: Type) -> String {
        let (k, p, q) = (self.counter(ty), self.amount(ty), self.amount(ty));
        one_of! { self;
            5 => k,
            5 => format!("({k} + {p})"),
            3 => format!("({k} * {p})"),
            5 => format!("({k} * {p} + {q})"),
            4 => format!("({p} * {q} + {k})"),
            3 => format!("({} * {p} + {k})", self.counter(ty)),
            1 => format!("(({} * {p} + {k}) * {q} + {})", self.counter(ty), self.counter(ty)),
            2 => format!("({p} + {} - {k})", self.literal(ty, 0, 40)),
            1 => format!("({q} + {} - {k} * {p})", self.literal(ty, 60, 120)),
            1 => format!("({k} - {p})"),
            1 => format!("({k} * {k} + {p})"),
            1 => format!("({k} * ({p} - {k}))"),
            1 => format!("(({k} << {}) + {p})", self.between(1, 4)),
            1 => format!("{k}.strict_mul({p}).strict_add({q})"),
        }
    }

    fn divisor(&mut self, ty: Type) -> String {
        one_of! { self;
            3 => self.literal(ty, 2, 9),
            3 => self.parameter(ty),
            3 => format!("{}.max(1)", self.amount(ty)),
            2 => format!("({} * {} + 1)", self.amount(ty), self.amount(ty)),
            2 => format!("({} | 1)", self.expression(ty, 1)),
            1 => format!("({} + 1)", self.counter(ty)),
        }
    }

    /// Applies an operation that a simple rule about strides would get wrong.
    pub fn bent(&mut self, ty: Type, value: &str) -> String {
        let other = self.any_type();
        one_of! { self;
            4 => format!("({value} / {})", self.divisor(ty)),
            4 => format!("({value} % {})", self.divisor(ty)),
            1 => format!("{value}.rem_euclid({})", self.divisor(ty)),
            u32::from(!ty.is_signed()) => format!("{value}.div_ceil({})", self.divisor(ty)),
            2 => format!("{value}.min({})", self.amount(ty)),
            2 => format!("{value}.max({})", self.amount(ty)),
            2 => format!("{value}.clamp(0, {})", self.amount(ty)),
            2 => format!("({value} >> {})", self.between(1, 7)),
            1 => format!("({value} >> {})", self.amount(Type::U32)),
            1 => format!("({value} << {})", self.amount(Type::U32)),
            1 => format!("({value} & {})", self.pick(&[1, 7, 15, 63, 126])),
            1 => format!("({value} {} {})", self.pick(&["^", "|", "&"]), self.amount(ty)),
            1 => format!("{value}.saturating_sub({})", self.amount(ty)),
            1 => format!("{value}.saturating_add({})", self.amount(ty)),
            1 => format!("({value}.abs_diff({}) as {ty})", self.amount(ty)),
            3 => format!("({value} as {other} as {ty})"),
            1 => format!("({value} as {} as {ty})", self.pick(&["i8", "u16", "i32", "u32"])),
        }
    }

    /// Any arithmetic. It reads no memory, and can fail only by dividing or by overflowing.
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 {
            return one_of! { self;
                6 => self.amount(ty),
                4 => self.counter(ty),
                1 => cast("x.len()", Type::Usize, ty),
                1 => self.edge(ty),
            };
        }
        let other = self.any_type();
        let (left, right) = (self.expression(ty, depth - 1), self.expression(ty, depth / 2));
        one_of! { self;
            8 => format!("({left} {} {right})", self.pick(&["+", "+", "-", "*", "*"])),
            6 => self.bent(ty, &left),
            2 => cast(&self.expression(other, depth), other, ty),
            1 => format!("{left}.{}({right})", self.pick(&["min", "max", "midpoint"])),
            1 => format!("{left}.checked_{}({right}).unwrap_or(3)", self.pick(&["add", "sub", "mul"])),
            1 => format!("(if {} {{ {left} }} else {{ {right} }})", self.comparison(depth - 1)),
        }
    }

    fn comparison(&mut self, depth: u32) -> String {
        let (ty, relation) = (self.any_type(), self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]));
        format!("{} {relation} {}", self.expression(ty, depth), self.expression(ty, 0))
    }

    pub fn condition(&mut self) -> String {
        let ty = self.any_type();
        let relation = self.pick(&["<", ">", ">=", "==", "==", "!="]);
        one_of! { self;
            6 => format!("{} {relation} {}", self.counter(ty), self.amount(ty)),
            2 => format!("{} % {} == 0", self.counter(ty), self.between(2, 4)),
            3 => format!("acc >> 40 & {} == 0", self.pick(&[1, 3, 7])),
            2 => format!("{} % 4 == 0", self.read()),
            2 => self.comparison(1),
            1 => format!("({} {} {})", self.condition(), self.pick(&["&&", "||"]), self.condition()),
        }
    }
}
