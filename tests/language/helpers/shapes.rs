//! A second file, with traits and enums.

pub trait Area {
    const SIDES: u64;
    type Unit: Into<u64>;

    fn area(&self) -> Self::Unit;
}

pub trait Size {
    fn size(&self) -> u64;
}

pub struct Square(pub u32);

impl Area for Square {
    const SIDES: u64 = 4;
    type Unit = u32;

    fn area(&self) -> u32 {
        self.0 * self.0
    }
}

impl Size for Square {
    fn size(&self) -> u64 {
        self.0.into()
    }
}

#[derive(Clone, Copy)]
pub enum Shape {
    Dot,
    Line(u64),
    Box { width: u64, height: u64 },
}

impl Shape {
    pub fn pick(x: u64) -> Self {
        [Self::Dot, Self::Line(x), Self::Box { width: x, height: super::PRIMES[2] }][x as usize % 3]
    }
}

impl Size for Shape {
    fn size(&self) -> u64 {
        match *self {
            Self::Dot => 0,
            Self::Line(length) => length,
            Self::Box { width, height } => width * height,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Level {
    Low = 3,
    High = 200,
}
