//! What a crate promises to its users, read from rustdoc's JSON.
//!
//! Both sides of a comparison come from one rustdoc, so most changes of its format cancel out.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// The JSON of each crate, by its name.
pub type Crates = BTreeMap<String, Value>;

/// One thing that a program can rely on.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Promise {
    /// Such as `function warplend::Device::stream`.
    pub subject: String,
    signature: String,
}

#[derive(Default)]
pub struct Promises {
    pub all: BTreeSet<Promise>,
    /// The paths that are public through a glob.
    pub through_globs: BTreeSet<String>,
}

/// An item, and the crate that defines it.
#[derive(Clone, Copy)]
struct Item<'a> {
    krate: &'a Value,
    json: &'a Value,
}

impl<'a> Item<'a> {
    fn at(krate: &'a Value, id: &Value) -> Option<Self> {
        Some(Self { krate, json: krate["index"].get(id.to_string())? })
    }

    fn name(self) -> &'a str {
        self.json["name"].as_str().unwrap_or_default()
    }

    fn kind_and_body(self) -> (&'a str, &'a Value) {
        let only_entry = self.json["inner"].as_object().and_then(|inner| inner.iter().next());
        only_entry.map_or(("", &Value::Null), |(kind, body)| (kind, body))
    }

    fn listed(self, ids: &'a Value) -> impl Iterator<Item = Self> {
        ids.as_array().into_iter().flatten().filter_map(move |id| Self::at(self.krate, id))
    }

    /// What a `use` leads to, if one of `crates` defines it.
    fn imported(self, crates: &'a Crates) -> Option<Self> {
        let id = &self.kind_and_body().1["id"];
        Self::at(self.krate, id).or_else(|| {
            let wanted = &self.krate["paths"][id.to_string()];
            let krate = crates.get(wanted["path"][0].as_str()?)?;
            let is_wanted =
                |it: &Value| it["path"] == wanted["path"] && it["kind"] == wanted["kind"];
            let (id, _) = krate["paths"].as_object()?.iter().find(|(_, it)| is_wanted(it))?;
            Self::at(krate, &id.parse().ok()?)
        })
    }
}

impl Promises {
    /// Those of the crates named `roots`, whose re-exports are followed through all `crates`.
    pub fn of(crates: &Crates, roots: &[&str]) -> Self {
        let mut promises = Self::default();
        for (name, krate) in crates.iter().filter(|(name, _)| roots.contains(&name.as_str())) {
            let root = Item::at(krate, &krate["root"]).expect("rustdoc lists the root");
            promises.add_module(crates, name, root, false);
        }
        promises
    }

    fn add(&mut self, subject: String, signature: Value) {
        self.all.insert(Promise { subject, signature: without_spelling(&signature).to_string() });
    }

    fn add_module(&mut self, crates: &Crates, path: &str, module: Item, is_glob: bool) {
        for member in module.listed(&module.kind_and_body().1["items"]) {
            let (kind, body) = member.kind_and_body();
            let (name, item) = match kind {
                "use" => (body["name"].as_str().unwrap_or_default(), member.imported(crates)),
                _ => (member.name(), Some(member)),
            };
            if body["is_glob"] == true {
                match item {
                    Some(source) => self.add_module(crates, path, source, true),
                    None => drop(self.through_globs.insert(format!("{path}::{name}::*"))),
                }
                continue;
            }
            let path = format!("{path}::{name}");
            if is_glob {
                self.through_globs.insert(path.clone());
            }
            self.add(format!("name {path}"), Value::Null);
            match item {
                Some(item) if item.kind_and_body().0 == "module" => {
                    self.add_module(crates, &path, item, false);
                }
                Some(item) => self.add_item(&path, item, &Value::Null),
                None => {}
            }
        }
    }

    /// `context` is the header of the `impl` that the item stands in.
    fn add_item(&mut self, path: &str, item: Item, context: &Value) {
        let (kind, body) = item.kind_and_body();
        let signature = match kind {
            "struct" | "enum" | "variant" => body["generics"].clone(),
            "trait" => json!([body["generics"], body["is_unsafe"], body["is_dyn_compatible"]]),
            "function" => json!([body["sig"], body["generics"], body["header"]["is_unsafe"]]),
            "constant" | "assoc_const" => body["type"].clone(),
            "macro" => Value::Null,
            _ => body.clone(),
        };
        self.add(format!("{kind} {path}"), json!([context, signature]));
        if body["header"]["is_const"] == true {
            self.add(format!("const {path}"), Value::Null);
        }

        let shape = &body["kind"];
        let fields = [&shape["plain"]["fields"], &shape["struct"]["fields"], &shape["tuple"]];
        let lists = fields.into_iter().chain([&body["variants"], &body["items"]]);
        let members: Vec<_> = lists.flat_map(|ids| item.listed(ids)).collect();
        for member in &members {
            self.add_item(&format!("{path}::{}", member.name()), *member, &Value::Null);
        }
        if is_exhaustive(item) {
            // A program may match on all of them, or implement all that have no default.
            let needed = members.iter().filter(|it| it.kind_and_body().1["has_body"] != true);
            let names: BTreeSet<_> = needed.map(|it| it.name()).collect();
            self.add(format!("the members of {path}"), json!([names, body["bounds"]]));
        }

        for block in item.listed(&body["impls"]).chain(item.listed(&body["implementations"])) {
            self.add_impl(path, block);
        }
    }

    fn add_impl(&mut self, path: &str, block: Item) {
        let body = block.kind_and_body().1;
        let header = json!([body["generics"], body["trait"], body["for"]]);
        let Some(name) = body["trait"]["path"].as_str().map(last_segment) else {
            for method in block.listed(&body["items"]) {
                self.add_item(&format!("{path}::{}", method.name()), method, &header);
            }
            return;
        };
        let is_unstable = ["Freeze", "UnsafeUnpin"].contains(&name);
        if body["blanket_impl"].is_null() && body["is_negative"] == false && !is_unstable {
            let members = block.listed(&body["items"]).map(Item::kind_and_body);
            let types: Vec<_> = members.filter(|it| it.0 == "assoc_type").map(|it| it.1).collect();
            self.add(format!("impl {name} for {path}"), json!([header, types]));
        }
    }
}

/// Whether a program can name all of the item's members.
fn is_exhaustive(item: Item) -> bool {
    let (kind, body) = item.kind_and_body();
    let has_private_fields = body["kind"]["plain"]["has_stripped_fields"] == true
        || body["kind"]["tuple"].as_array().is_some_and(|fields| fields.contains(&Value::Null));
    match kind {
        "trait" => !is_sealed(item),
        "struct" | "enum" | "variant" => {
            !has_private_fields && !item.json["attrs"].to_string().contains("non_exhaustive")
        }
        _ => false,
    }
}

/// Whether a trait has a supertrait that no public module or `use` of its crate offers.
fn is_sealed(item: Item) -> bool {
    let items = || item.krate["index"].as_object().into_iter().flat_map(|index| index.values());
    let is_offered = |id: &Value| {
        items().map(|it| &it["inner"]).any(|it| {
            let members = it["module"]["items"].as_array();
            let is_member = members.is_some_and(|members| members.contains(id));
            it["use"]["id"] == *id || is_member && it["module"]["is_stripped"] == false
        })
    };
    let bounds = item.kind_and_body().1["bounds"].as_array().into_iter().flatten();
    let mut supertraits =
        bounds.map(|it| &it["trait_bound"]["trait"]["id"]).filter(|id| !id.is_null());
    supertraits.any(|id| {
        let is_own = item.krate["paths"][id.to_string()]["crate_id"].as_u64().unwrap_or(0) == 0;
        is_own && (!is_offered(id) || Item::at(item.krate, id).is_none_or(is_sealed))
    })
}

fn last_segment(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

/// Drops what a caller cannot see: rustdoc's ids, the names of parameters, and how a path is written.
fn without_spelling(value: &Value) -> Value {
    let entry = |(key, value): (&String, &Value)| {
        let value = match (key.as_str(), value) {
            ("id", _) => Value::Null,
            ("path", Value::String(path)) => last_segment(path).into(),
            ("inputs", Value::Array(inputs)) => {
                inputs.iter().map(|it| without_spelling(it.get(1).unwrap_or(it))).collect()
            }
            _ => without_spelling(value),
        };
        (key.clone(), value)
    };
    match value {
        Value::Array(items) => items.iter().map(without_spelling).collect(),
        Value::Object(entries) => Value::Object(entries.iter().map(entry).collect()),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    fn promises(source: &str) -> Promises {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("it.rs"), source).unwrap();
        let mut rustdoc = Command::new("rustdoc");
        rustdoc.args(["it.rs", "--edition=2024", "-Zunstable-options", "--output-format=json"]);
        assert!(
            rustdoc.current_dir(&folder).env("RUSTC_BOOTSTRAP", "1").status().unwrap().success()
        );
        let json = fs::read(folder.path().join("doc/it.json")).unwrap();
        Promises::of(&[("it".into(), serde_json::from_slice(&json).unwrap())].into(), &["it"])
    }

    #[test]
    fn breaks_are_found_and_additions_are_not() {
        let old = promises(
            "pub fn gone() {} pub fn hidden() {} pub fn retyped(_: u32) {} pub const fn early() {}
            pub fn moved(old_name: Kept) {} pub struct Kept(u8); impl Kept { pub fn get(&self) {} }
            pub enum Closed { A } #[non_exhaustive] pub enum Open { A } pub struct Plain { pub a: u8 }
            pub trait Yours {} pub trait Extended {} trait Seal {} pub trait Ours: Seal {}
            #[derive(Clone)] pub struct Handle(usize);",
        );
        let new = promises(
            "#[doc(hidden)] pub fn hidden() {} pub fn retyped(_: u64) {} pub fn early() {}
            mod inner { pub fn moved(new_name: crate::Kept) {} } pub use inner::*;
            pub struct Kept(u8, u8); impl Kept { pub fn get(&mut self) {} pub fn added() {} }
            pub enum Closed { A, B } #[non_exhaustive] pub enum Open { A, B }
            pub struct Plain { pub a: u8, b: u8 } pub trait Yours { fn added(); }
            pub trait Extended { fn added(&self) {} } trait Seal {}
            pub trait Ours: Seal { fn added(&self); } pub struct Handle(*const u8);",
        );
        let broken: Vec<_> = old.all.difference(&new.all).map(|it| it.subject.as_str()).collect();
        assert_eq!(
            broken,
            [
                "const it::early",
                "function it::Kept::get",
                "function it::gone",
                "function it::hidden",
                "function it::retyped",
                "impl Clone for it::Handle",
                "impl Send for it::Handle",
                "impl Sync for it::Handle",
                "name it::gone",
                "name it::hidden",
                "the members of it::Closed",
                "the members of it::Plain",
                "the members of it::Yours",
                "trait it::Yours",
            ]
        );
        assert_eq!(new.through_globs, ["it::moved".to_owned()].into());
    }
}
