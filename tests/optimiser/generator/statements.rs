//! The statements of a shape: one arm of a kernel, with a few loops.

use crate::writer::{Variable, Writer, one_of};

impl Writer {
    pub fn shape(&mut self) {
        let has_arrays = self.taste.arrays > 0;
        if has_arrays {
            let first = self.pick(&["[0; 12]", "[u; 12]", "std::array::from_fn(|k| k as u32 + u)"]);
            self.line(format!("let mut local: [u32; 12] = {first};"));
            self.line("let (mut spare, mut square) = (STEPS, [[0x0303_u16; 4]; 4]);");
            self.line("let mut table = table;");
        }
        if self.taste.cells > 0 {
            self.races = true;
            self.line("for k in 0..tile.len() { tile.set(k, k as u32 * 3); }");
        }
        for _ in 0..self.between(0, 2) {
            let (ty, name) = (self.any_type(), self.name("m"));
            let first = if self.percent(50) { self.amount(ty) } else { "0".to_owned() };
            self.line(format!("let mut {name}: {ty} = {first};"));
            self.scope.carried.push(Variable { name, ty });
        }

        self.statements(0, 1);
        one_of! { self;
            6 => self.any_loop(),
            2 => (0..2).for_each(|_| self.any_loop()),
            1 => self.statements(3, 5),
        }
        self.statements(0, 1);

        self.scope.carried.clone().into_iter().for_each(|it| self.keep(it.name));
        if has_arrays {
            // A constant index lets an array live in registers, and another keeps it in memory.
            let at = self.pick(&["i % 4", "1", "2"]);
            self.keep(format!("(square[{at}][3] as u32 + spare[{at} * 3] + table[{at}])"));
            self.line("acc = local.into_iter().fold(acc, |sum, it| mix(sum, it as u64));");
        }
    }

    pub fn statements(&mut self, fewest: u32, most: u32) {
        (0..self.between(fewest, most)).for_each(|_| self.statement());
    }

    fn statement(&mut self) {
        let (ty, taste) = (self.any_type(), self.taste);
        one_of! { self;
            8 => {
                let element = self.read();
                self.keep(element);
            },
            2 => {
                let (p, q) = (self.read(), self.read());
                self.line(format!("sum += {p} as f32 * ({q} % 9) as f32;"));
            },
            3 => self.guarded_read(),
            2 => self.neighbours(),
            2 => self.window(),
            2 => self.branch(),
            taste.arrays / 4 + u32::from(self.scope.labels.is_empty()) => self.long_array(),
            1 + taste.arrays / 4 => self.small_table(),
            4 * u32::from(!self.scope.carried.is_empty()) => self.carry(),
            taste.exits => self.exit(),
            taste.arrays => self.array_write(),
            taste.cells => self.shared_write(),
            2 * taste.arithmetic + 1 => {
                let depth = self.between(1, 3);
                let value = self.expression(ty, depth);
                self.keep(value);
            },
            taste.arithmetic / 2 => {
                let value = self.affine(ty);
                let value = self.bent(ty, &value);
                let variable = self.define(ty, &value);
                self.keep(&variable.name);
                self.scope.values.push(variable);
            },
            taste.iterators / 2 => self.reduction(),
            taste.iterators / 2 => {
                let (name, part) = (self.name("part"), self.part());
                self.line(format!("let {name} = &{part};"));
                self.scope.sub_slices.push(name);
            },
        }
    }

    fn branch(&mut self) {
        let condition = self.condition();
        self.block(format!("if {condition}"), |w| w.statements(1, 2));
        if self.percent(30) {
            self.block("else", |w| w.statements(1, 1));
        }
    }

    /// Changes a variable that later turns, and the code after the loop, can see.
    fn carry(&mut self) {
        let Variable { name, ty } = self.pick(&self.scope.carried.clone());
        let line = one_of! { self;
            5 => format!("{name} += {};", self.amount(ty)),
            1 => format!("{name} -= {};", self.amount(ty)),
            1 => format!("{name} += {};", self.counter(ty)),
            2 => format!("{name} = {};", self.affine(ty)),
            2 => format!("if {} {{ {name} += 1; }}", self.condition()),
            1 => format!("{name} = if {name} + 1 == {} {{ 0 }} else {{ {name} + 1 }};", self.amount(ty)),
            self.taste.gathers / 2 => {
                format!("{name} = idx[{name} as usize] as {ty};")
            },
        };
        self.line(line);
    }
}
