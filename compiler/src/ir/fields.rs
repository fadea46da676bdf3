//! The names and fields of the types in an instance of an open kernel, from debug information.

use std::path::{Path, PathBuf};

use super::metadata::Metadata;
use super::types::{probed, summary};

/// The prefix of the name of a field in a kernel's struct. The position of its parameter follows.
pub const VALUE_FIELD: &str = "value_";
/// The same for a parameter that derives `Arguments`, which the field wraps.
pub const BUNDLE_FIELD: &str = "bundle_";

/// What one build makes of a field's type.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    /// Equal for types with the same fields and variants in the same places.
    pub summary: u64,
    pub has_pointer: bool,
}

pub struct Types<'a>(Metadata<'a>);

impl<'a> Types<'a> {
    pub fn of(ir: &'a str) -> Self {
        Self(Metadata::of(ir))
    }

    /// The type that the probe with this key points to.
    pub fn probed(&self, key: u64) -> Option<&'a str> {
        probed(&self.0).find(|it| it.0 == key).map(|it| it.1)
    }

    /// The first generic argument of a function.
    pub fn first_argument(&self, function: &str) -> Option<&'a str> {
        self.0.field(self.0.list(function, "templateParams").next()?, "type")
    }

    /// The name of a type, with the path of its definition and its generic arguments.
    pub fn name(&self, node: &str) -> Option<String> {
        let Some(name) = self.0.field(node, "name") else {
            let count = self.0.field(self.0.list(node, "elements").next()?, "count")?;
            return Some(format!("[{}; {count}]", self.name(self.0.field(node, "baseType")?)?));
        };
        let scopes = std::iter::successors(Some(node), |it| self.0.field(it, "scope")).skip(1);
        let names = scopes.filter_map(|it| self.0.field(it, "name"));
        Some(names.fold(name.to_owned(), |path, scope| format!("{scope}::{path}")))
    }

    fn members(&self, node: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let member = |it| self.0.field(it, "name").zip(self.0.field(it, "baseType"));
        self.0.list(node, "elements").filter_map(member)
    }

    fn field(&self, name: &str, ty: &str, may_have_handles: bool) -> Field {
        let (summary, has_pointer) = summary(&self.0, ty, may_have_handles);
        Field { name: name.to_owned(), summary, has_pointer }
    }

    /// The fields of a kernel's struct that stand for its parameters.
    pub fn parameters(&self, node: &str) -> Vec<Field> {
        let parameter = |(name, ty): (&str, &str)| match name.starts_with(BUNDLE_FIELD) {
            true => Some(self.field(name, self.members(ty).next()?.1, true)),
            false => name.starts_with(VALUE_FIELD).then(|| self.field(name, ty, false)),
        };
        self.members(node).filter_map(parameter).collect()
    }

    fn composites(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let nodes = self.0.0.iter().filter(|(_, text)| text.contains("!DICompositeType("));
        nodes.map(|(&node, &text)| (node, text))
    }

    /// The name of each closure's type, and its captures with the names of their types.
    pub fn closures(&self) -> impl Iterator<Item = (String, Vec<(Field, String)>)> {
        let closures = self.composites().filter(|(_, text)| text.contains("name: \"{closure_env#"));
        closures.filter_map(|(node, _)| {
            let capture =
                |(name, ty)| (self.field(name, ty, false), self.name(ty).unwrap_or_default());
            Some((self.name(node)?, self.members(node).map(capture).collect()))
        })
    }

    /// The path of each type's definition, and its file.
    pub fn files(&self) -> impl Iterator<Item = (String, PathBuf)> {
        self.composites().filter_map(|(node, _)| {
            let file =
                self.0.field(node, "file").filter(|_| self.0.field(node, "line").is_some())?;
            let folder = Path::new(self.0.field(file, "directory")?);
            let path = self.name(node)?.split('<').next()?.to_owned();
            Some((path, folder.join(self.0.field(file, "filename")?)))
        })
    }
}
