//! Spreads puzzles over a program, its package's library and a dependency.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::disguises::{Disguises, FEATURES};
use super::puzzles;

const KERNELS: usize = 16;
const PUZZLES_PER_KERNEL: usize = 5;
/// So many kernels reach code that only the host can run.
const HOST_ONLY_KERNELS: usize = 2;

const PACKAGE: &str = "programs/generated";
const DEPENDENCY: &str = "libraries/generated-base";

/// Each crate can use those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Dependency,
    Library,
    Program,
}

const LAYERS: [Layer; 3] = [Layer::Dependency, Layer::Library, Layer::Program];

pub struct Crates {
    /// By their paths in the workspace.
    files: BTreeMap<String, String>,
    pub host_only_cases: Vec<String>,
}

impl Crates {
    pub fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut crates = Self { files: BTreeMap::new(), host_only_cases: Vec::new() };
        crates.add_manifests(&mut rng);
        let main = include_str!("../projects/everyday/programs/language/src/main.rs");
        crates.append(format!("{PACKAGE}/src/main.rs"), main);
        for index in 0..KERNELS {
            let name = format!("seed_{seed}_kernel_{index:02}");
            let is_host_only = index < HOST_ONLY_KERNELS;
            let [dependency, library, program] = Case::generate(&name, &mut rng, is_host_only);
            for (folder, source) in [(DEPENDENCY, dependency), (PACKAGE, library)] {
                crates.append(format!("{folder}/src/lib.rs"), &format!("pub mod {name};\n"));
                crates.append(format!("{folder}/src/{name}.rs"), &source);
            }
            crates.append(format!("{PACKAGE}/src/cases/{name}.rs"), &program);
            crates.host_only_cases.extend(is_host_only.then_some(name));
        }
        crates
    }

    fn append(&mut self, path: String, text: &str) {
        self.files.entry(path).or_default().push_str(text);
    }

    /// Both packages have features of the same names, and each has its own choice of them.
    fn add_manifests(&mut self, rng: &mut Rng) {
        let mut defaults = Vec::new();
        for feature in FEATURES {
            defaults.extend(rng.bool().then(|| feature.to_owned()));
            defaults.extend(rng.bool().then(|| format!("generated-base/{feature}")));
        }
        let mut start = |name: &str| {
            let edition = rng.choice([2018, 2021, 2024]).unwrap();
            let features = FEATURES.map(|feature| format!("{feature} = []\n")).concat();
            format!("[package]\nname = {name:?}\nedition = \"{edition}\"\n[features]\n{features}")
        };
        self.append(format!("{DEPENDENCY}/Cargo.toml"), &start("generated-base"));
        let manifest = format!(
            "{}default = {defaults:?}\n[dependencies]\ncheck.workspace = true\n\
            warplend.workspace = true\ngenerated-base.path = \"../../{DEPENDENCY}\"\n",
            start("generated")
        );
        self.append(format!("{PACKAGE}/Cargo.toml"), &manifest);
    }

    pub fn write_to(&self, folder: &Path) {
        for (path, text) in &self.files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, text))
                .unwrap();
        }
    }
}

/// One kernel's code. It has a module of its name in each crate.
struct Case<'a> {
    name: &'a str,
    rng: &'a mut Rng,
    sources: [String; 3],
}

impl<'a> Case<'a> {
    fn generate(name: &'a str, rng: &'a mut Rng, is_host_only: bool) -> [String; 3] {
        let mut case = Self { name, rng, sources: Default::default() };
        let mut body = "let mut hash = 0u64;\n".to_owned();
        for index in 0..PUZZLES_PER_KERNEL {
            let function = case.add_puzzle(index, is_host_only && index == 0);
            body += &format!("hash = hash.wrapping_mul(1_000_003).wrapping_add({function}(i));\n");
        }
        case.add(Layer::Program, &format!("fn value(i: u32) -> u64 {{\n{body}hash\n}}"));
        case.sources
    }

    fn add(&mut self, layer: Layer, item: &str) {
        self.sources[layer as usize] += &format!("{item}\n\n");
    }

    /// The path by which code in `from` finds this case's module in `to`.
    fn path(&self, from: Layer, to: Layer) -> String {
        let start = match to {
            Layer::Program => "crate::cases",
            _ if from == to => "crate",
            Layer::Library => "generated",
            Layer::Dependency => "generated_base",
        };
        format!("{start}::{}", self.name)
    }

    /// Gives the path from the program to a function that depends on the puzzle.
    fn add_puzzle(&mut self, index: usize, is_host_only: bool) -> String {
        let mut layers = [(); 3].map(|()| self.rng.choice(LAYERS).unwrap());
        layers.sort();
        let [home, relay, user] = layers;
        let mut disguises = Disguises::new(self.rng, home != Layer::Dependency);
        let puzzle = puzzles::random(&mut disguises, is_host_only);
        let clutter = disguises.host_item();
        self.add(home, &format!("pub mod home_{index} {{\n{}\n{clutter}\n}}", puzzle.definitions));

        let mut source = format!("{}::home_{index}", self.path(user, home));
        if self.rng.bool() {
            let origin = format!("{}::home_{index}", self.path(relay, home));
            let import = self.import(&origin, puzzle.names);
            self.add(relay, &format!("pub mod relay_{index} {{\npub {import}\n}}"));
            source = format!("{}::relay_{index}", self.path(user, relay));
        }
        let import = self.import(&source, puzzle.names);
        let mut disguises = Disguises::new(self.rng, user != Layer::Dependency);
        let function = disguises.item(&format!("pub fn part(i: u32) -> u64 {{ {} }}", puzzle.body));
        let clutter = disguises.host_item();
        self.add(user, &format!("pub mod user_{index} {{\n{import}\n{function}\n{clutter}\n}}"));
        format!("{}::user_{index}::part", self.path(Layer::Program, user))
    }

    fn import(&mut self, module: &str, names: &[&str]) -> String {
        match self.rng.u8(..3) {
            0 => format!("use {module}::{{{}}};", names.join(", ")),
            _ => format!("use {module}::*;"),
        }
    }
}
