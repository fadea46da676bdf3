//! Indices, and reads and writes of each kind of memory.

use crate::writer::{Type, Writer, cast, one_of};

/// Local arrays, a by-value parameter and constant tables, with their lengths.
const ARRAYS: [(&str, u32); 5] =
    [("local", 12), ("spare", 12), ("table", 8), ("SQUARES", 20), ("BYTES", 7)];

impl Writer {
    pub fn index(&mut self) -> String {
        let ty = self.any_type();
        let affine = self.affine(ty);
        let index = one_of! { self;
            14 => affine,
            2 + self.taste.arithmetic / 2 => self.bent(ty, &affine),
            self.taste.gathers => format!("(idx[{}] as {ty})", cast(&affine, ty, Type::Usize)),
            self.taste.gathers / 3 => {
                format!("(idx[{}] as {ty} + {affine})", self.counter(Type::Usize))
            },
            self.taste.gathers / 4 => {
                format!("(idx[{}] as i8 as {ty} + {affine})", self.counter(Type::Usize))
            },
            1 => self.amount(ty),
            1 => format!("(x.len() as {ty} - 1 - {affine})"),
            self.taste.arithmetic / 4 => format!("(({affine} as f32 * 0.75) as {ty})"),
        };
        let index = cast(&index, ty, Type::Usize);
        if self.percent(10) { format!("({index} + {})", self.amount(Type::Usize)) } else { index }
    }

    /// An index that often stays below so short a length.
    fn short_index(&mut self, len: &str) -> String {
        one_of! { self;
            5 => self.counter(Type::Usize),
            1 => format!("({len} - 1 - {})", self.counter(Type::Usize)),
            2 => self.literal(Type::Usize, 0, 1),
            1 => self.amount(Type::Usize),
            4 => format!("({} % {len})", self.index()),
            2 => format!("{}.min({len} - {})", self.index(), self.pick(&[1, 1, 1, 0])),
        }
    }

    pub fn slice(&mut self) -> String {
        let sub_slices = self.scope.sub_slices.clone();
        match !sub_slices.is_empty() && self.percent(50) {
            true => self.pick(&sub_slices),
            false => self.pick(&["x", "x", "x", "y", "y", "idx"]).to_owned(),
        }
    }

    /// A part of a slice, as a place.
    pub fn part(&mut self) -> String {
        let slice = self.pick(&["x", "x", "y", "idx"]);
        let (start, len) = (self.index(), self.amount(Type::Usize));
        one_of! { self;
            5 => format!("{slice}[{start}..{start} + {len}]"),
            3 => format!("{slice}[{start}..][..{len}]"),
            1 => format!("{slice}[{start}..={start} + {len}]"),
            2 => format!("{slice}[..{len}]"),
            1 => format!("{slice}[{slice}.len() - {len}..]"),
        }
    }

    fn shared_place(&mut self) -> (&'static str, String) {
        self.races = true;
        one_of! { self;
            2 => ("cells", self.index()),
            1 => ("tile", self.short_index("tile.len()")),
        }
    }

    /// One element, as a `u32`.
    pub fn read(&mut self) -> String {
        let element = one_of! { self;
            10 => match self.slice().as_str() {
                whole @ ("x" | "y" | "idx") => format!("{whole}[{}]", self.index()),
                part => format!("{part}[{}]", self.short_index(&format!("{part}.len()"))),
            },
            self.taste.arrays => {
                let (array, len) = self.pick(&ARRAYS);
                format!("{array}[{}]", self.short_index(&len.to_string()))
            },
            self.taste.arrays / 4 => {
                format!("square[{}][{}]", self.short_index("4"), self.short_index("4"))
            },
            self.taste.cells => {
                let (memory, index) = self.shared_place();
                format!("{memory}.get({index})")
            },
        };
        format!("({element} as u32)")
    }

    /// An access under a test, which may or may not be enough to keep it in bounds.
    pub fn guarded_read(&mut self) {
        let (slice, ty) = (self.slice(), self.any_type());
        let value = self.affine(ty);
        let at = self.define(ty, &value);
        let (name, index) = (&at.name, at.to(Type::Usize));
        let len = cast(&format!("{slice}.len()"), Type::Usize, ty);
        let guard = one_of! { self;
            3 => format!("{index} < {slice}.len()"),
            3 => format!("{name} >= 0 && {name} < {len}"),
            1 => format!("{name} < {len}"),
            1 => format!("{index} <= {slice}.len()"),
            1 => format!("{index} < {}.len()", self.slice()),
            2 => format!("{name} > 0 && {name} < {len} - 1"),
            1 => format!("{name} + {} < {len}", self.amount(ty)),
            2 => return self.keep(format!("{slice}.get({index}).map_or(9, |&it| it)")),
        };
        self.block(format!("if {guard}"), |w| {
            w.keep(format!("{slice}[{index}]"));
            if w.percent(30) {
                let offset = w.pick(&["+ 1", "- 1"]);
                w.keep(format!("{slice}[{index} {offset}]"));
            }
        });
    }

    /// Accesses around one index, whose checks invite merging.
    pub fn neighbours(&mut self) {
        let (mut slice, ty) = (self.pick(&["x", "x", "y"]), self.any_type());
        let value = format!("{} + {}", self.affine(ty), self.between(0, 9));
        let centre = self.define(ty, &value).name;
        for _ in 0..self.between(2, 5) {
            let offset = if self.percent(70) { self.literal(ty, 0, 3) } else { self.amount(ty) };
            let index = format!("({centre} {} {offset})", self.pick(&["+", "+", "-"]));
            self.keep(format!("{slice}[{}]", cast(&index, ty, Type::Usize)));
            one_of! { self;
                12 => (),
                2 => slice = self.pick(&["x", "y"]),
                self.taste.cells / 2 => self.shared_write(),
                self.taste.exits / 2 => self.exit(),
            }
        }
    }

    /// A small stencil, whose indices are each a row plus a column.
    pub fn window(&mut self) {
        let (slice, ty) = (self.pick(&["x", "x", "y"]), self.any_type());
        let (width, last) = (self.parameter(ty), self.between(2, 3));
        let mut axis = |step: &str| {
            let centre = one_of! { self;
                2 => self.amount(ty),
                1 => self.counter(ty),
            };
            let limit = self.parameter(ty);
            one_of! { self;
                3 => format!("({centre} + {step})"),
                3 => format!("({centre} + {step} - 1).clamp(0, {limit})"),
                1 => format!("({centre} + {step} * {limit})"),
                1 => format!("({centre} - {step} * {limit})"),
                1 => format!("({centre} ^ {step})"),
                1 => format!("(({centre} + {step}) % {limit})"),
            }
        };
        let index = format!("({} * {width} + {})", axis("down"), axis("across"));
        let steps = format!("0_{ty}..={last}");
        self.block(format!("for down in {steps}"), |w| {
            w.block(format!("for across in {steps}"), |w| {
                w.keep(format!("{slice}[{}]", cast(&index, ty, Type::Usize)));
            });
        });
    }

    pub fn shared_write(&mut self) {
        let (memory, index) = self.shared_place();
        let step = self.amount(Type::Usize);
        let line = one_of! { self;
            4 => format!("{memory}.set({index}, (acc >> 32) as u32);"),
            3 => format!("{memory}.set({index}, {});", self.read()),
            // Later turns read what this one writes.
            3 => format!("{memory}.set({index} + {step}, {memory}.get({index}) + 1);"),
            1 => format!("acc += {memory}.fetch_add({index}, 5) as u64;"),
            1 => format!("{memory}.set_chunk({index}, [acc as u32, 7]);"),
            1 => format!("acc += {memory}.slice({index}, {step} + 1).get({}) as u64;", self.counter(Type::Usize)),
            // The index comes from memory that the loop itself changes.
            1 => format!("{memory}.set({memory}.get({index}) as usize % 16, acc as u32 % 19);"),
        };
        self.line(line);
    }

    pub fn array_write(&mut self) {
        let [array, other] = self.pick(&[["local", "spare"], ["spare", "local"]]);
        let (at, to, len) = (self.short_index("12"), self.short_index("12"), self.between(1, 8));
        let line = one_of! { self;
            8 => format!("{array}[{at}] {} {};", self.pick(&["=", "+=", "^="]), self.read()),
            2 => format!("square[{}][{}] = acc as u16;", self.short_index("4"), self.short_index("4")),
            1 => format!("square[{}] = square[{}];", self.short_index("4"), self.short_index("4")),
            1 => format!("{array}.swap({at}, {to});"),
            2 => format!("{array} = {other};"),
            1 => format!("{array} = [{}; 12];", self.pick(&["0", "0x0707_0707", "u32::MAX", "u"])),
            1 => format!("{array}[{at}..].fill({});", self.pick(&["0", "0x0101_0101", "u"])),
            1 => format!("{array}[1..{}].fill(0);", len + 1),
            2 => format!("{array}[..{len}].copy_from_slice(&x[{}..][..{len}]);", self.index()),
            1 => format!("{array}[..{at}].copy_from_slice(&SQUARES[3..3 + {at}]);"),
            1 => format!("{array}[{at} / 4..][..8].copy_from_slice(&table);"),
            2 => format!("{array}.copy_within(2..{}, {});", len + 2, self.between(0, 4)),
            1 => format!("{array}.copy_within({at} / 2..{at} / 2 + 4, {to} / 2);"),
            // These copies are less aligned than their sizes allow.
            2 => format!("square[{at} % 4].copy_from_slice(&y[{}..][..4]);", self.index()),
            2 => format!(
                "{array}[{at}] = u32::from_le_bytes(idx[{}..][..4].try_into().unwrap());",
                self.index()
            ),
            1 => format!("square.as_flattened_mut()[{}..][..{len}].fill(0xFFFF);", self.between(1, 8)),
            1 => format!("{array}.reverse();"),
            1 => format!("{array} = {other}.map(|it| it * 3 + 1);"),
            1 => format!("table[{}] = acc as u32;", self.short_index("8")),
        };
        self.line(line);
    }
}
