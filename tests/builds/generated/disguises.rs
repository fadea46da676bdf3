//! Ways to write a number or an item that make it harder to follow, and host code to put beside it.

use fastrand::Rng;

pub const FEATURES: [&str; 3] = ["red", "green", "blue"];

pub struct Disguises<'a> {
    pub rng: &'a mut Rng,
    /// Whether the code goes into a crate that depends on warplend.
    has_warplend: bool,
}

impl<'a> Disguises<'a> {
    pub fn new(rng: &'a mut Rng, has_warplend: bool) -> Self {
        Self { rng, has_warplend }
    }

    pub fn choose(&mut self, texts: &[&str]) -> String {
        texts[self.rng.usize(..texts.len())].to_owned()
    }

    fn fresh_name(&mut self, start: &str) -> String {
        format!("{start}{}", self.rng.u32(..))
    }

    /// What goes inside `cfg(..)`.
    pub fn condition(&mut self) -> String {
        match self.rng.u8(..8) {
            0 => format!("not({})", self.condition()),
            1 => format!(
                "{}({}, {})",
                self.choose(&["any", "all"]),
                self.condition(),
                self.condition()
            ),
            2 => self.choose(&["unix", "windows", "target_os = \"linux\""]),
            3 => self.choose(&["debug_assertions", "test"]),
            _ => format!("feature = {:?}", self.choose(&FEATURES)),
        }
    }

    /// A constant expression of type `u64`.
    pub fn number(&mut self) -> String {
        let literal = self.rng.u64(100..10_000);
        match self.rng.u8(..6) {
            0 | 1 => {
                format!(
                    "(if cfg!({}) {{ {literal}u64 }} else {{ {} }})",
                    self.condition(),
                    self.number()
                )
            }
            2 => {
                let ty = self.choose(&["String", "Vec<u8>", "Option<Box<str>>", "std::rc::Rc<u8>"]);
                format!("({literal} + std::mem::size_of::<{ty}>() as u64)")
            }
            _ => format!("{literal}u64"),
        }
    }

    fn host_type(&mut self) -> String {
        if self.has_warplend && self.rng.bool() {
            return self.choose(&["warplend::Stream", "warplend::DeviceBuffer<f32>"]);
        }
        self.choose(&[
            "String",
            "std::fs::File",
            "std::os::fd::OwnedFd",
            "std::sync::Mutex<Vec<u8>>",
        ])
    }

    fn host_statement(&mut self) -> String {
        if self.has_warplend && self.rng.bool() {
            return "warplend::Device::auto().unwrap();".to_owned();
        }
        self.choose(&[
            "std::fs::read(\"input\").unwrap();",
            "std::thread::spawn(|| vec![1u8]).join().unwrap();",
            "std::os::unix::fs::symlink(\"from\", \"to\").unwrap();",
        ])
    }

    /// Its signature is always the same, so that a trait and its impl agree.
    pub fn host_method(&mut self) -> String {
        format!("fn save(&self, _: &std::path::Path) {{ {} }}", self.host_statement())
    }

    pub fn host_item(&mut self) -> String {
        let name = self.fresh_name("Host");
        let (ty, statement) = (self.host_type(), self.host_statement());
        self.choose(&[
            &format!("pub struct {name}(pub {ty});"),
            &format!("pub fn {}(_: {ty}) {{ {statement} }}", name.to_lowercase()),
            &format!(
                "pub struct {name}; impl Drop for {name} {{ fn drop(&mut self) {{ {statement} }} }}"
            ),
            "use std::os::unix::prelude::*;",
        ])
    }

    /// The type that most puzzles are about.
    pub fn thing(&mut self) -> String {
        let derive =
            self.choose(&["", "#[derive(Clone, Copy)] ", "#[derive(Debug, Default, Hash)] "]);
        self.item(&format!("{derive}pub struct Thing(pub u64);"))
    }

    /// Items that define `item` in the same module.
    pub fn item(&mut self, item: &str) -> String {
        let name = self.fresh_name("make_");
        match self.rng.u8(..8) {
            0 => {
                let clutter = self.host_item();
                format!("macro_rules! {name} {{ () => {{\n{item}\n{clutter}\n}}; }}\n{name}!();")
            }
            1 => {
                format!("macro_rules! {name} {{ ($it:item) => {{ $it }}; }}\n{name}! {{ {item} }}")
            }
            2 => format!("#[cfg({0})]\n{item}\n#[cfg(not({0}))]\n{item}", self.condition()),
            _ => item.to_owned(),
        }
    }

    /// An impl counts wherever it stands.
    pub fn implementation(&mut self, item: &str) -> String {
        let name = self.fresh_name("place_");
        let item = self.item(item);
        match self.rng.u8(..6) {
            0 => format!("const _: () = {{\n{item}\n}};"),
            1 => format!("pub fn {name}() {{\n{item}\n{}\n}}", self.host_statement()),
            2 => format!("mod {name} {{\nuse super::*;\n{item}\n{}\n}}", self.host_item()),
            _ => item,
        }
    }
}
