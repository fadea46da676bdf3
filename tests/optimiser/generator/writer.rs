//! The text so far, the names in scope, and the source of all choices.

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Usize,
    U32,
    I32,
    I64,
    U8,
}

impl Type {
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["usize", "u32", "i32", "i64", "u8"][*self as usize])
    }
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
}

impl Variable {
    pub fn to(&self, ty: Type) -> String {
        cast(&self.name, self.ty, ty)
    }
}

pub fn cast(value: &str, from: Type, to: Type) -> String {
    if from == to { value.to_owned() } else { format!("({value} as {to})") }
}

#[derive(Clone)]
pub struct Counter {
    pub variable: Variable,
    /// Its least value, if that may be far from zero.
    pub origin: Option<String>,
}

#[derive(Clone, Default)]
pub struct Scope {
    /// Those of the enclosing loops, with the innermost last.
    pub counters: Vec<Counter>,
    pub labels: Vec<String>,
    pub values: Vec<Variable>,
    /// These are mutable.
    pub carried: Vec<Variable>,
    pub sub_slices: Vec<String>,
}

/// What one shape leans toward. Shapes that mixed everything alike would all be alike.
#[derive(Clone, Copy)]
pub struct Taste {
    pub ty: Type,
    /// Weights, against about 10 for plain reads of slices.
    pub exits: u32,
    pub arrays: u32,
    pub cells: u32,
    pub arithmetic: u32,
    pub iterators: u32,
    pub gathers: u32,
}

pub struct Writer {
    pub text: String,
    pub scope: Scope,
    pub taste: Taste,
    /// Whether the present shape uses memory that other threads write.
    pub races: bool,
    random: Rng,
    depth: usize,
    names: u32,
}

/// Evaluates one of the arms, each with the chance that its weight gives it.
macro_rules! one_of {
    ($writer:expr; $($weight:expr => $arm:expr,)+) => {{
        let weights: &[u32] = &[$($weight),+];
        let chosen = $writer.weighted(weights);
        let mut arms = 0..;
        $(if arms.next() == Some(chosen) { $arm } else)+ { unreachable!("one is chosen") }
    }};
}
pub(crate) use one_of;

impl Writer {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed).fork();
        let taste = Taste::draw(&mut random);
        let (text, scope) = Default::default();
        Self { text, scope, taste, races: false, random, depth: 0, names: 0 }
    }

    pub fn start_shape(&mut self) {
        self.taste = Taste::draw(&mut self.random);
        self.races = false;
    }

    pub fn weighted(&mut self, weights: &[u32]) -> usize {
        let mut left = self.random.u32(..weights.iter().sum::<u32>());
        let is_reached = |&weight: &u32| left.checked_sub(weight).map(|it| left = it).is_none();
        weights.iter().position(is_reached).expect("the draw is below the sum")
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.random.u32(..100) < chance
    }

    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        self.random.u32(low..=high)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn any_type(&mut self) -> Type {
        if self.percent(70) { self.taste.ty } else { self.pick(&TYPES) }
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "    ".repeat(self.depth), line.as_ref());
    }

    /// Writes `head { .. }`. What the body declares ends with it.
    pub fn block(&mut self, head: impl AsRef<str>, body: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()));
        let outer = self.scope.clone();
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.scope = outer;
        self.line("}");
    }

    /// Makes the thread's result depend on an integer, and on when it came.
    pub fn keep(&mut self, value: impl AsRef<str>) {
        self.line(format!("acc = mix(acc, {} as u64);", value.as_ref()));
    }

    pub fn define(&mut self, ty: Type, value: &str) -> Variable {
        let name = self.name("v");
        self.line(format!("let {name}: {ty} = {value};"));
        Variable { name, ty }
    }
}

const TYPES: [Type; 5] = [Type::Usize, Type::U32, Type::I32, Type::I64, Type::U8];

impl Taste {
    fn draw(random: &mut Rng) -> Self {
        let ty = if random.bool() { Type::Usize } else { TYPES[random.usize(1..TYPES.len())] };
        let mut weight = || [0, 0, 0, 2, 4, 12][random.usize(..6)];
        Self {
            ty,
            exits: weight(),
            arrays: weight(),
            cells: weight(),
            arithmetic: weight(),
            iterators: weight(),
            gathers: weight(),
        }
    }
}
