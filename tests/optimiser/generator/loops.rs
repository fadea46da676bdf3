//! Loops of every form, and the ways out of them.

use crate::writer::{Counter, Type, Variable, Writer, cast, one_of};

impl Writer {
    pub fn any_loop(&mut self) {
        one_of! { self;
            10 => self.range_loop(),
            3 => self.while_loop(),
            1 + self.taste.iterators => self.slice_loop(),
            self.taste.gathers / 4 => self.bisection(),
        }
    }

    /// The ends of a range, and its start again if that may be far from zero.
    fn ends(&mut self, ty: Type) -> (String, String, Option<String>) {
        let (len, zero) = (self.parameter(ty), format!("0_{ty}"));
        let is_nested = u32::from(!self.scope.counters.is_empty());
        let start = one_of! { self;
            8 => return (zero, len, None),
            3 + self.taste.arrays / 2 => return (zero, self.literal(ty, 0, 12), None),
            1 => return (self.literal(ty, 0, 3), self.literal(ty, 13, 70), None),
            3 => return (self.amount(ty), len, None),
            1 => return (zero, format!("({len} {} {})", self.pick(&["*", "-", "/"]), self.amount(ty)), None),
            1 => return (zero, cast(&format!("{}.len()", self.slice()), Type::Usize, ty), None),
            3 * is_nested => return (zero, self.counter(ty), None),
            3 * is_nested => return (format!("({} + 1)", self.counter(ty)), len, None),
            self.taste.gathers / 2 => {
                return (format!("(idx[i] as {ty})"), format!("(idx[i + 1] as {ty})"), None);
            },
            6 * u32::from(ty.is_signed()) => {
                let radius = if self.percent(60) { len } else { self.literal(ty, 1, 3) };
                return (format!("(-{radius})"), radius.clone(), Some(format!("(-{radius})")));
            },
            6 => self.parameter(ty),
            2 => format!("({} * {len})", self.amount(ty)),
            2 => format!("({ty}::MAX - {len})"),
            1 => format!("{ty}::MIN"),
        };
        let start = self.define(ty, &start).name;
        (start.clone(), format!("({start} + {len})"), Some(start))
    }

    fn step(&mut self, ty: Type) -> String {
        one_of! { self;
            3 => self.literal(ty, 1, 4),
            2 => self.parameter(ty),
            2 => format!("{}.max(1)", self.parameter(ty)),
        }
    }

    fn range_loop(&mut self) {
        let ty = self.any_type();
        let (start, end, origin) = self.ends(ty);
        let range = format!("({start}{}{end})", self.pick(&["..", "..", "..="]));
        let (name, step) = (self.name("k"), self.step(Type::Usize));
        let turns = one_of! { self;
            12 => range,
            4 => format!("{range}.rev()"),
            4 => format!("{range}.step_by({step})"),
            1 => format!("{range}.rev().step_by({step})"),
            1 => format!("{range}.{}({step})", self.pick(&["take", "skip"])),
            1 => format!("{range}.chain({start}..{end})"),
        };
        let counter = Counter { variable: Variable { name: name.clone(), ty }, origin };
        if self.percent(10) {
            // Iterators have other code for a loop that they drive themselves.
            self.block(format!("{turns}.for_each(|{name}|"), |w| {
                w.scope.counters.push(counter);
                w.line("fuel.burn();");
                let element = w.read();
                w.keep(element);
            });
            return self.line(");");
        }
        self.turns(&format!("for {name} in {turns}"), |w| w.scope.counters.push(counter), "");
    }

    fn while_loop(&mut self) {
        let ty = self.any_type();
        let (start, end, origin) = self.ends(ty);
        let (next, step) = (self.name("n"), self.step(ty));
        let (first, test, update) = one_of! { self;
            5 => (start, format!("< {end}"), format!("+= {step}")),
            2 => (start, format!("<= {end}"), format!("+= {step}")),
            2 => (start, format!("!= {end}"), "+= 1".to_owned()),
            1 => (start, format!("!= {end}"), format!("+= {step}")),
            3 => (end, format!("> {start}"), format!("-= {step}")),
            1 => (end, format!(">= {start}"), "-= 1".to_owned()),
            1 => (end, "> 0".to_owned(), "/= 2".to_owned()),
            1 => (format!("{start} + 1"), format!("< {end}"), "*= 2".to_owned()),
        };
        self.line(format!("let mut {next}: {ty} = {first};"));
        let (head, tail) = match self.percent(75) {
            true => (format!("while {next} {test}"), String::new()),
            false => ("loop".to_owned(), format!("if !({next} {test}) {{ break; }}")),
        };
        let enter = |w: &mut Self| {
            let variable = w.define(ty, &next);
            w.line(format!("{next} {update};"));
            w.scope.counters.push(Counter { variable, origin });
        };
        self.turns(&head, enter, &tail);
        if self.percent(60) {
            self.keep(&next);
        }
    }

    fn slice_loop(&mut self) {
        let (part, size) = (self.part(), self.step(Type::Usize));
        let (name, item) = (self.name("k"), self.name("e"));
        let is_grouped = self.percent(50);
        let items = match is_grouped {
            true => {
                let groups =
                    ["chunks", "chunks", "chunks_exact", "chunks_exact", "windows", "rchunks"];
                format!("{part}.{}({size})", self.pick(&groups))
            }
            false => one_of! { self;
                2 => format!("{part}.iter().copied()"),
                1 => format!("{part}.iter().rev().copied()"),
                1 => format!("{part}.iter().step_by({size}).copied()"),
                3 => format!("{part}.iter().zip(&{}).map(|(&p, &q)| p as u32 * 3 + q as u32)", self.part()),
            },
        };
        let enter = |w: &mut Self| {
            let variable = Variable { name: name.clone(), ty: Type::Usize };
            w.scope.counters.push(Counter { variable, origin: None });
            match is_grouped {
                true => w.keep(format!("{item}[{item}.len() - 1]")),
                false => w.keep(&item),
            }
            w.scope.sub_slices.extend(is_grouped.then(|| item.clone()));
        };
        self.turns(&format!("for ({name}, {item}) in {items}.enumerate()"), enter, "");
    }

    fn bisection(&mut self) {
        let (ty, low, high) = (self.any_type(), self.name("low"), self.name("high"));
        let end = if self.percent(60) { cast("x.len()", Type::Usize, ty) } else { self.amount(ty) };
        self.line(format!("let (mut {low}, mut {high}) = (0_{ty}, {end});"));
        self.block(format!("while {low} < {high}"), |w| {
            w.line("fuel.burn();");
            let middle = w.define(ty, &format!("({low} + {high}) / 2"));
            let (name, index) = (&middle.name, middle.to(Type::Usize));
            w.line(format!(
                "if x[{index}] < acc as u32 {{ {low} = {name} + 1 }} else {{ {high} = {name} }}"
            ));
        });
        self.keep(low);
    }

    /// A loop that the iterator keeps to itself.
    pub fn reduction(&mut self) {
        // The fuel cannot reach into it.
        let part = format!("fuel.afford(&{})", self.part());
        let value = one_of! { self;
            3 => format!("{part}.iter().map(|&it| it as u64).sum::<u64>()"),
            2 => format!("{part}.iter().map(|&it| it as f32).sum::<f32>().to_bits()"),
            1 => format!("{part}.iter().position(|it| it % 5 == 0).unwrap_or(77)"),
            1 => format!("{part}.iter().copied().max().unwrap_or(1)"),
            1 => format!("{part}.iter().rfold(acc, |sum, &it| mix(sum, it as u64))"),
            1 => format!("x.chunk::<4>({}).into_iter().fold(0, |sum, it| sum * 3 + it)", self.index()),
        };
        self.keep(value);
    }

    /// Writes a loop with a random body. `enter` starts each turn, and `tail` ends it.
    fn turns(&mut self, head: &str, enter: impl FnOnce(&mut Self), tail: &str) {
        let label = self.name("'l");
        self.block(format!("{label}: {head}"), |w| {
            w.line("fuel.burn();");
            w.scope.labels.push(label);
            enter(w);
            let is_nest = w.scope.labels.len() < 3 && w.percent(35 / w.scope.labels.len() as u32);
            if is_nest {
                w.statements(0, 1);
                w.any_loop();
                w.statements(0, 1);
            } else {
                w.statements(1, 3);
            }
            if !tail.is_empty() {
                w.line(tail);
            }
        });
    }

    pub fn exit(&mut self) {
        let (condition, labels) = (self.condition(), self.scope.labels.clone());
        let in_loop = u32::from(!labels.is_empty());
        let action = one_of! { self;
            4 * in_loop => "break".to_owned(),
            4 * in_loop => "continue".to_owned(),
            3 * in_loop => format!("{} {}", self.pick(&["break", "continue"]), self.pick(&labels)),
            2 => format!("*out = acc; {}", self.pick(&["return", "break 'each", "continue 'each"])),
            1 => "assert!(acc >> 50 & 3 != 0, \"unlucky\")".to_owned(),
        };
        self.line(format!("if {condition} {{ {action}; }}"));
    }
}
