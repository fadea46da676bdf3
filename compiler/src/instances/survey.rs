//! Compiles the crate once more, and reads its instances from the IR.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::signatures::{self, Signature};
use crate::Error;
use crate::cache::Scratch;
use crate::diagnostic::Diagnostic;
use crate::host::{Artifact, DepInfo, Invocation};
use crate::ir::{Field, Types};
use crate::reach::label;

/// What the runtime puts after the symbol of its function `describe`, before some advice.
const LINK_SUFFIX: &str = concat!(
    "_warplend_",
    env!("CARGO_PKG_VERSION_MAJOR"),
    "_",
    env!("CARGO_PKG_VERSION_MINOR"),
    "_"
);

/// An open kernel with a value for each of its generic parameters.
pub struct Instance {
    /// The symbol that the host's code jumps to.
    pub link_name: String,
    /// The kernel's attribute and signature.
    pub declaration: String,
    /// The host's values of the numbers that both builds must agree on.
    pub numbers: Vec<u64>,
    /// The host's definition of each parameter that is passed by value.
    pub fields: Vec<Field>,
    /// Its type, as debug information names it.
    pub(crate) ty: String,
}

/// A variable in one type of a closure.
pub struct Capture {
    pub name: String,
    /// As debug information names it.
    pub ty: String,
    pub has_pointer: bool,
}

/// What the host's compiler has told of the crate being compiled.
pub struct Survey {
    /// The instances that the crate launches, or an error if it does not compile.
    pub instances: Result<Vec<Instance>, Error>,
    /// The signatures of the crate's own closures.
    pub(crate) signatures: Vec<Signature>,
    /// The captures of each closure, by the name of its type without spaces.
    pub(crate) captures: HashMap<String, Vec<Capture>>,
    /// For each path of a type, the files that define one. Two versions of a crate can share a
    /// path.
    pub(crate) files: HashMap<String, BTreeSet<PathBuf>>,
    /// All that the crate depends on, directly or not.
    pub(crate) crates: BTreeSet<Artifact>,
}

impl Instance {
    /// The modules around its kernel, from the crate on.
    pub fn modules(&self) -> Vec<&str> {
        let path = self.ty.split('<').next().unwrap_or_default().split("::");
        let mut modules: Vec<_> = path.filter(|it| !it.starts_with('{')).collect();
        modules.truncate(modules.len().saturating_sub(2));
        modules
    }

    /// Such as `<f32, main::{closure#0}>`.
    pub fn label(&self) -> String {
        label(&self.ty[self.ty.find('<').unwrap_or(self.ty.len())..])
    }
}

impl Survey {
    /// `None` if this compiler makes no code.
    pub fn current() -> Result<Option<&'static Self>, Error> {
        static SURVEY: OnceLock<Result<Survey, Error>> = OnceLock::new();
        let Some(invocation) = Invocation::current()? else { return Ok(None) };
        SURVEY.get_or_init(|| Self::new(invocation)).as_ref().map(Some).map_err(Error::clone)
    }

    /// The variables that are references or pointers among those that a `closure!` captures.
    pub fn captured_pointers(&self, key: &str) -> BTreeSet<&str> {
        let own = self.signatures.iter().filter(|it| it.key.as_deref() == Some(key));
        let captures = own.flat_map(|it| &it.captures);
        captures.filter(|(_, ty)| ty.starts_with(['&', '*'])).map(|(name, _)| &**name).collect()
    }

    fn new(invocation: &Invocation) -> Result<Self, Error> {
        if invocation.unit.root.is_none() {
            return Err(Error::new(
                "closures and open kernels need their crate's source in a file; rustdoc gives a doctest one only in a crate of edition 2024, and only if all of its doctests compile together",
            ));
        }
        let scratch = Scratch::new()?;
        let (ir, dependencies) = (scratch.0.join("crate.ll"), scratch.0.join("crate.d"));
        let mut command = invocation.same_command(&scratch.0)?;
        command.arg(format!("--emit=llvm-ir={}", ir.display()));
        command.arg(format!("--emit=dep-info={}", dependencies.display()));
        command.args(["-Cdebuginfo=2", "-Cno-prepopulate-passes", "-Ccodegen-units=1"]);
        command.args(["-Zbinary-dep-depinfo", "-Zdebug-info-type-line-numbers"]);
        command.args(signatures::flags(&scratch.0));
        let output = command.output().map_err(Error::io("run", invocation.toolchain.path()))?;

        let log = String::from_utf8_lossy(&output.stderr);
        let cause = Diagnostic::errors_in(&log).into_iter().next().map(|it| it.message);
        let mut survey = Self {
            instances: Err(Error {
                fails_on_host: true,
                ..Error::new(format!(
                    "cannot find the kernels that this crate launches: {}",
                    cause.as_deref().unwrap_or(&log)
                ))
            }),
            signatures: signatures::read(&scratch.0),
            captures: HashMap::new(),
            files: HashMap::new(),
            crates: BTreeSet::new(),
        };
        if output.status.success() {
            let ir = fs::read(&ir).map_err(Error::io("read", &ir))?;
            survey.read_ir(&String::from_utf8_lossy(&ir));
            let files = DepInfo::read(&dependencies)?.files.into_iter();
            let files = files.map(|it| invocation.unit.directory.join(it));
            let is_library = |file: &Path| {
                file.extension().is_some_and(|it| it == "rlib" || it == "rmeta")
                    && file.parent().is_some_and(|it| invocation.library_folders.contains(it))
            };
            survey.crates = files.filter(|it| is_library(it)).map(Artifact::new).collect();
        }
        Ok(survey)
    }

    fn read_ir(&mut self, ir: &str) {
        let assembly = ir.lines().filter(|line| line.starts_with("module asm "));
        let words = assembly.flat_map(|line| line.split([' ', '"']));
        let link_names: BTreeSet<_> = words.filter(|it| it.contains(LINK_SUFFIX)).collect();
        if link_names.is_empty() {
            self.instances = Ok(Vec::new());
            return;
        }
        let module = Module::of(ir);
        let types = Types::of(ir);
        let read = |link_name| {
            module.instance(link_name, &types).ok_or_else(|| {
                Error::new("this compiler describes a kernel's instances in a way that warplend cannot read; report this")
            })
        };
        self.instances = link_names.into_iter().map(read).collect();
        for (ty, fields) in types.closures() {
            let capture = |(field, ty): (Field, String)| Capture {
                name: field.name,
                ty,
                has_pointer: field.has_pointer,
            };
            let captures = self.captures.entry(ty.replace(' ', "")).or_default();
            captures.extend(fields.into_iter().map(capture));
        }
        for (path, file) in types.files() {
            self.files.entry(path).or_default().insert(file);
        }
    }
}

/// The text of each function and constant of some IR, by its name.
struct Module<'a> {
    functions: HashMap<&'a str, &'a str>,
    constants: HashMap<&'a str, &'a str>,
}

impl<'a> Module<'a> {
    fn of(ir: &'a str) -> Self {
        let function = |text: &'a str| {
            let name = text.split_once('@')?.1.split_once('(')?.0;
            Some((name.trim_matches('"'), text.split_once("\n}")?.0))
        };
        let constant = |line: &'a str| line.strip_prefix('@')?.split_once(" = ");
        Self {
            functions: ir.split("\ndefine ").skip(1).filter_map(function).collect(),
            constants: ir.lines().filter_map(constant).collect(),
        }
    }

    /// The function `describe` mentions the declaration, and then the numbers.
    fn instance(&self, link_name: &str, types: &Types<'_>) -> Option<Instance> {
        let (symbol, advice) = link_name.split_at(link_name.rfind(LINK_SUFFIX)?);
        // Some systems put an underscore before each symbol.
        let mut symbols = [Some(symbol), symbol.strip_prefix('_')].into_iter().flatten();
        let (symbol, text) = symbols.find_map(|it| self.functions.get_key_value(it))?;
        let (signature, body) = text.split_once('\n')?;
        let node = types.first_argument(signature.split_once("!dbg ")?.1.split(' ').next()?)?;
        let names = body.split('@').skip(1).filter_map(|it| it.split([',', ' ', ')']).next());
        let mut constants: Vec<_> = names.filter_map(|it| self.constants.get(it)).collect();
        constants.dedup();
        let [declaration, numbers] = constants[..] else { return None };
        let numbers = bytes(numbers)?;
        Some(Instance {
            link_name: format!("{symbol}{advice}"),
            declaration: String::from_utf8(bytes(declaration)?).ok()?,
            numbers: numbers.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)).collect(),
            fields: types.parameters(node),
            ty: types.name(node)?,
        })
    }
}

/// The value of a constant that is written as a string.
fn bytes(constant: &str) -> Option<Vec<u8>> {
    let mut rest = constant.split_once(" c\"")?.1.split_once('"')?.0;
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (byte, len) = match escaped.starts_with('\\') {
            true => (b'\\', 1),
            false => (u8::from_str_radix(escaped.get(..2)?, 16).ok()?, 2),
        };
        bytes.push(byte);
        rest = &escaped[len..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_constant_has_two_kinds_of_escape() {
        let constant = r#"private constant [5 x i8] c"a\22\\00\00", align 1"#;
        assert_eq!(super::bytes(constant).unwrap(), b"a\"\\00\0");
    }
}
