//! PTX's scalar types. A value of any of them is kept in the low bits of a `u64`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Predicate,
    /// Also the untyped `.b8` to `.b64`.
    Unsigned(u32),
    Signed(u32),
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
}

impl Type {
    /// From a name without its dot, such as `u32`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Predicate,
            "f16" => Self::Float(Format::F16),
            "bf16" => Self::Float(Format::Bf16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            _ => match name.split_at_checked(1)? {
                ("b" | "u", bits @ ("8" | "16" | "32" | "64")) => {
                    Self::Unsigned(bits.parse().ok()?)
                }
                ("s", bits @ ("8" | "16" | "32" | "64")) => Self::Signed(bits.parse().ok()?),
                _ => return None,
            },
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::Float(format) => format.bits(),
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// The integer that the low bits of `value` stand for.
    pub fn integer(self, value: u64) -> i128 {
        let unused = 64 - self.bits();
        if self.is_signed() {
            i128::from((value << unused) as i64 >> unused)
        } else {
            i128::from(value << unused >> unused)
        }
    }

    /// The nearest integer that this type holds.
    pub fn saturate(self, value: i128) -> i128 {
        let count = 1i128 << self.bits();
        let least = if self.is_signed() { -count / 2 } else { 0 };
        value.clamp(least, least + count - 1)
    }
}

impl Format {
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::Bf16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The bits of infinity, which are also the mask of the exponent.
    pub fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }
}

/// A mask of the lowest `count` bits, for a count of up to 64.
pub fn low_bits(count: u32) -> u64 {
    ((1u128 << count) - 1) as u64
}
