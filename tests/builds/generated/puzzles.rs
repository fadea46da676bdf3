//! Code that still compiles if a part of it is lost, but then gives another result.
//!
//! All puzzles use the same few names, so that an item cannot be found by its name alone.

use super::disguises::Disguises;

pub struct Puzzle {
    /// The items of a module.
    pub definitions: String,
    /// Those that the body needs from it.
    pub names: &'static [&'static str],
    /// That of a function from `i: u32` to `u64`, in another module.
    pub body: String,
}

/// With `is_host_only`, the puzzle reaches code that no GPU can run.
pub fn random(disguises: &mut Disguises<'_>, is_host_only: bool) -> Puzzle {
    let with_methods = [trait_method, inherent_method, method_before_deref, destructor, operator];
    let with_constants = [trait_constant, constant_in_pattern, shadowed_glob, redefined_macro];
    if is_host_only {
        let puzzle = disguises.rng.choice(with_methods).unwrap();
        puzzle(disguises, "u64::from(std::os::unix::process::parent_id())")
    } else {
        let index = disguises.rng.usize(..with_methods.len() + with_constants.len());
        let number = disguises.number();
        with_methods.iter().chain(&with_constants).nth(index).unwrap()(disguises, &number)
    }
}

fn trait_constant(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let fallback = disguises.number();
    let definitions = [
        disguises.item(&format!("pub trait Rule {{ const SIZE: u64 = {fallback}; }}")),
        disguises.thing(),
        disguises.implementation(&format!("impl Rule for Thing {{ const SIZE: u64 = {number}; }}")),
    ];
    let body = "Thing::SIZE + u64::from(i)".to_owned();
    Puzzle { definitions: definitions.join("\n"), names: &["Rule", "Thing"], body }
}

fn trait_method(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let fallback = disguises.number();
    let (default_neighbour, neighbour) = (disguises.host_method(), disguises.host_method());
    let definitions = [
        disguises.item(&format!(
            "pub trait Rule {{ fn size(&self) -> u64 {{ {fallback} }} {default_neighbour} }}"
        )),
        disguises.thing(),
        disguises.implementation(&format!(
            "impl Rule for Thing {{ {neighbour} fn size(&self) -> u64 {{ self.0 + {number} }} }}"
        )),
    ];
    let body = disguises.choose(&[
        "Thing(i.into()).size()",
        "Rule::size(&Thing(i.into()))",
        "fn ask(it: impl Rule) -> u64 { it.size() } ask(Thing(i.into()))",
    ]);
    Puzzle { definitions: definitions.join("\n"), names: &["Rule", "Thing"], body }
}

fn inherent_method(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let (fallback, neighbour) = (disguises.number(), disguises.host_method());
    let of_trait = disguises.choose(&["impl Rule for Thing {}", "impl<T> Rule for T {}"]);
    let definitions = [
        disguises.item(&format!("pub trait Rule {{ fn size(&self) -> u64 {{ {fallback} }} }}")),
        disguises.thing(),
        disguises.implementation(&of_trait),
        disguises.implementation(&format!(
            "impl Thing {{ pub fn size(&self) -> u64 {{ self.0 + {number} }} {neighbour} }}"
        )),
    ];
    let body = "Thing(i.into()).size()".to_owned();
    Puzzle { definitions: definitions.join("\n"), names: &["Rule", "Thing"], body }
}

/// Without the trait, the call goes to `u64::count_ones`.
fn method_before_deref(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let neighbour = disguises.host_method();
    let definitions = [
        disguises.thing(),
        disguises.implementation(
            "impl std::ops::Deref for Thing { type Target = u64; fn deref(&self) -> &u64 { &self.0 } }",
        ),
        disguises.item(&format!(
            "pub trait Rule {{ fn count_ones(&self) -> u32 {{ ({number}) as u32 }} {neighbour} }}"
        )),
        disguises.implementation("impl Rule for Thing {}"),
    ];
    let body = "u64::from(Thing(i.into()).count_ones() + i)".to_owned();
    Puzzle { definitions: definitions.join("\n"), names: &["Rule", "Thing"], body }
}

fn destructor(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let definitions = [
        disguises.item("pub struct Thing<'a>(pub &'a mut u64);"),
        disguises.implementation(&format!(
            "impl Drop for Thing<'_> {{ fn drop(&mut self) {{ *self.0 += {number}; }} }}"
        )),
    ];
    let statement = disguises.choose(&[
        "Thing(&mut total);",
        "drop(Some(Thing(&mut total)));",
        "{ let _held = (i, [Thing(&mut total)]); }",
    ]);
    let body = format!("let mut total = u64::from(i); {statement} total");
    Puzzle { definitions: definitions.join("\n"), names: &["Thing"], body }
}

/// `!=` calls `ne`, which no code names.
fn operator(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let definitions = [
        disguises.thing(),
        disguises.implementation(&format!(
            "impl PartialEq for Thing {{ fn eq(&self, _: &Self) -> bool {{ true }} \
            fn ne(&self, other: &Self) -> bool {{ ({number} + self.0) % 7 > other.0 }} }}"
        )),
    ];
    let body = "u64::from(Thing(i.into()) != Thing(2))".to_owned();
    Puzzle { definitions: definitions.join("\n"), names: &["Thing"], body }
}

fn constant_in_pattern(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let definitions = disguises.item(&format!("pub const SIZE: u64 = ({number}) % 7;"));
    let body = disguises.choose(&[
        "match u64::from(i) % 7 { SIZE => 1, _ => 2 }",
        "if let (SIZE, 0) = (u64::from(i) % 7, i % 2) { 1 } else { 2 }",
        "u64::from(matches!(u64::from(i) % 7, SIZE))",
    ]);
    Puzzle { definitions, names: &["SIZE"], body }
}

fn shadowed_glob(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let fallback = disguises.number();
    let own = disguises.item(&format!("pub const SIZE: u64 = {number};"));
    let winner = if disguises.rng.bool() {
        own
    } else {
        format!("mod chosen {{\n{own}\n}}\npub use self::chosen::SIZE;")
    };
    let definitions = format!(
        "mod defaults {{ pub const SIZE: u64 = {fallback}; }}\npub use self::defaults::*;\n{winner}"
    );
    Puzzle { definitions, names: &["SIZE"], body: "SIZE + u64::from(i)".to_owned() }
}

fn redefined_macro(disguises: &mut Disguises<'_>, number: &str) -> Puzzle {
    let define = |value: &str| format!("macro_rules! size {{ () => {{ {value} }}; }}");
    let definitions = [
        define(&disguises.number()),
        format!("#[cfg({})]\n{}", disguises.condition(), define(number)),
        disguises.item("pub fn size(size: u64) -> u64 { size + size!() }"),
        define(&disguises.number()),
    ];
    Puzzle {
        definitions: definitions.join("\n"),
        names: &["size"],
        body: "size(i.into())".to_owned(),
    }
}
