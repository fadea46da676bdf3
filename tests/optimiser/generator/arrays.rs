//! Arrays that live for a few statements: long ones that are copied, and small tables.

use crate::writer::{Type, Writer, one_of};

impl Writer {
    /// Long enough for its copies and fills to become wide moves, or loops of those.
    pub fn long_array(&mut self) {
        let (element, input, len) = self.pick(&[
            ("u32", "x", 40),
            ("u32", "x", 67),
            ("u16", "y", 72),
            ("u16", "y", 135),
            ("u8", "idx", 150),
        ]);
        let (name, other) = (self.name("long"), self.name("long"));
        let whole = format!("{input}[{}..][..{len}].try_into().unwrap()", self.index());
        let fills = [format!("[0; {len}]"), format!("[{element}::MAX / 5; {len}]"), whole];
        for array in [&name, &other] {
            let first = self.pick(&fills);
            self.line(format!("let mut {array}: [{element}; {len}] = {first};"));
            let at = self.amount(Type::Usize);
            self.line(format!("{array}[{at} % {len}] = acc as {element};"));
        }
        for _ in 0..self.between(1, 2) {
            let start = self.pick(&["0", "1", "2", "4", "(a % 4)", "(i % 2 * 4)"]);
            let count = one_of! { self;
                2 => (len - self.between(4, 7)).to_string(),
                2 => self.amount(Type::Usize),
                1 => format!("{} * {}", self.amount(Type::Usize), self.pick(&[2, 4, 6])),
            };
            let part = format!("{name}[{start}..][..{count}]");
            let line = one_of! { self;
                3 => format!("{part}.fill({element}::MAX / {});", self.pick(&[1, 3, 255])),
                3 => format!("{part}.copy_from_slice(&{input}[{}..][..{count}]);", self.index()),
                2 => format!("{part}.copy_from_slice(&{other}[2..][..{count}]);"),
                1 => format!("{name}.copy_within(2..2 + {count}, {start});"),
                1 => format!("if {} {{ {name} = {other}; }}", self.condition()),
                1 => format!("std::mem::swap(&mut {name}, &mut {other});"),
            };
            self.line(line);
        }
        // The CPU and the simulator have no time for a pass over all of it.
        for at in
            ["(acc >> 32) as usize", "(acc >> 32) as usize % 8", &format!("{len} - 1 - i % 8")]
        {
            self.keep(format!("{name}[({at}) % {len}]"));
        }
    }

    /// A table that is, or is nearly, a copy of constants or of a parameter.
    pub fn small_table(&mut self) {
        let name = self.name("lookup");
        let first = self.pick(&[
            "[3_u32, 1, 4, 1]",
            "[-3_i16, 200, -1, 7]",
            "[0.5_f32, 7.25, 300.0, 1e9]",
            "[u64::MAX, 1 << 40, 5, 0]",
            "[3, 1, u, 1]",
            "[table[0], table[1], table[2], table[3]]",
            "[table[3], table[4], table[5], table[6]]",
            "[table[2], table[3], table[5], table[4]]",
            "[table[1] as u16, (table[1] >> 16) as u16, table[2] as u16, (table[2] >> 16) as u16]",
            "[table[0] as u8, table[1] as u8, table[2] as u8, table[3] as u8]",
            "[table[4], table[5], table[6], u]",
            "[a, b, c, a]",
            "u.to_le_bytes()",
            "s.to_be_bytes()",
            "[w as i16, (w >> 16) as i16, (w >> 32) as i16, (w >> 48) as i16]",
        ]);
        self.line(format!("let mut {name} = {first};"));
        for _ in 0..self.between(1, 2) {
            let index = self.index();
            self.keep(format!("{name}[{index} % 4]"));
            let value = self.pick(&["1 as _", "4 as _", "table[1] as _", "table[5] as _"]);
            let (condition, at) = (self.condition(), self.between(0, 3));
            self.line(format!("if {condition} {{ {name}[{at}] = {value}; }}"));
        }
    }
}
