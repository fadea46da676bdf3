//! Reads a crate's module tree into a [`Tree`].

use super::syntax::{Leaf, Outline};
use super::tree::{File, FileId, Item, ItemId, Kind, Scope, ScopeId, Tree};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Stops files that include each other. The host's compiler reports them.
const MAX_FILE_DEPTH: usize = 64;

/// Where the items being read belong.
#[derive(Clone, Copy)]
struct Place<'a> {
    file: FileId,
    scope: ScopeId,
    parent: Option<ItemId>,
    /// What `#[path]` is relative to.
    path_base: &'a Path,
    /// Where the file of a `mod name;` is.
    module_base: &'a Path,
    depth: usize,
}

impl Tree {
    /// Adds the items of the last crate, whose root file is `root`.
    pub fn parse(&mut self, root: File) {
        let directory = root.directory().to_owned();
        let all = root.tokens.all();
        let (path_base, module_base) = (&*directory, &*directory);
        let place = Place {
            file: self.files.len(),
            scope: self.scopes.len(),
            parent: None,
            path_base,
            module_base,
            depth: 0,
        };
        self.scopes.push(Scope { krate: root.krate, ..Scope::default() });
        self.files.push(root);
        self.read_items(all, place);
    }

    fn read_items(&mut self, range: Range<usize>, place: Place) {
        let mut at = self.after_inner_attributes(place.file, range.start);
        while at < range.end {
            let tokens = &self.files[place.file].tokens;
            match tokens.outline(at, range.end) {
                Some(outline) => {
                    self.read_item(outline, place);
                    at = outline.end;
                }
                None => at = tokens.next(at),
            }
        }
    }

    fn after_inner_attributes(&self, file: FileId, mut at: usize) -> usize {
        let tokens = &self.files[file].tokens;
        while tokens.text(at) == "#" && tokens.text(at + 1) == "!" {
            at = tokens.next(at + 2);
        }
        at
    }

    fn read_item(&mut self, outline: Outline, place: Place) {
        let config = self.config(place.file);
        let tokens = &self.files[place.file].tokens;
        let attributes = config.attributes(outline.start..outline.head);
        let name = tokens.word(tokens.name_of(&outline)).unwrap_or_default();
        let inside = outline.body.map_or(0..0, |open| tokens.inside(open));
        let is_host_function = attributes.iter().any(|each| {
            tokens.marks_host_function(each.start) || tokens.kernel_key(each.start).is_some()
        });
        let kind = match tokens.text(outline.keyword) {
            _ if !config.is_active(&attributes) => Kind::Inactive,
            // What `#[test]` adds has the test's name, but no code can see it.
            _ if attributes.iter().any(|it| tokens.text(it.start) == "rustc_test_marker") => {
                Kind::Inactive
            }
            "use" => {
                for leaf in tokens.leaves(outline.keyword + 1..outline.end - 1, &[]) {
                    self.add(leaf.name, Kind::Import(leaf), outline, place);
                }
                return;
            }
            "extern" if name == "crate" => {
                let at = outline.end - 2;
                let path = match tokens.word(outline.keyword + 2).unwrap_or_default() {
                    "self" => vec!["crate"],
                    name => vec!["extern", name],
                };
                let name = tokens.word(at).unwrap_or_default();
                self.add(name, Kind::Import(Leaf { path, name, at }), outline, place);
                return;
            }
            "mod" => {
                let path = attributes.iter().find(|each| tokens.text(each.start) == "path");
                let path = path.and_then(|attribute| tokens.string(attribute.start + 2));
                return self.read_module(name, path, outline, place);
            }
            "!" if name == "include" => return self.read_include(outline, place),
            "!" => Kind::MacroCall,
            "macro_rules" => Kind::MacroDefinition,
            "fn" if is_host_function => Kind::HostFunction,
            "fn" => Kind::Function,
            "const" | "static" => Kind::Value,
            "type" => Kind::Alias,
            "trait" => Kind::Trait,
            "impl" => Kind::Impl,
            "extern" => Kind::Foreign,
            _ => Kind::Type,
        };
        let id = self.add(name, kind, outline, place);
        let place = Place { parent: Some(id), ..place };
        match self.items[id].kind {
            Kind::Impl | Kind::Trait | Kind::Foreign => self.read_items(inside, place),
            Kind::Function | Kind::HostFunction | Kind::Value | Kind::Type | Kind::Alias => {
                // The braces of a type hold no statements, but an array's length in them may.
                let is_type = matches!(self.items[id].kind, Kind::Type) && outline.body.is_some();
                self.read_code(if is_type { inside } else { outline.keyword..outline.end }, place);
            }
            _ => {}
        }
    }

    fn add(&mut self, name: &'static str, kind: Kind, outline: Outline, place: Place) -> ItemId {
        let Place { file, scope, parent, .. } = place;
        let id = self.items.len();
        let is_associated = parent
            .is_some_and(|parent| matches!(self.items[parent].kind, Kind::Impl | Kind::Trait));
        let Scope { names, globs, method_sources, .. } = &mut self.scopes[scope];
        match kind {
            Kind::MacroDefinition => _ = self.macros.insert(name),
            Kind::Import(_) if name == "*" => globs.push(id),
            Kind::Import(_) | Kind::Trait => {
                method_sources.push(id);
                names.entry(name).or_default().push(id);
            }
            Kind::Impl | Kind::Foreign | Kind::MacroCall => {}
            Kind::Include(_) | Kind::Inactive => {}
            _ if is_associated => {}
            _ => names.entry(name).or_default().push(id),
        }
        match parent {
            Some(parent) => self.items[parent].children.push(id),
            None => self.crates[self.files[file].krate].top.push(id),
        }
        let (children, blocks, renamed) = Default::default();
        self.items.push(Item {
            kind,
            name,
            file,
            outline,
            scope,
            parent,
            children,
            blocks,
            renamed,
        });
        id
    }

    /// Looks for blocks in the expressions and statements of `range`.
    fn read_code(&mut self, range: Range<usize>, place: Place) {
        let mut at = range.start;
        while at < range.end {
            let tokens = &self.files[place.file].tokens;
            let token = tokens.0[at];
            at = match token.text.as_bytes() {
                [b'#'] => {
                    let config = self.config(place.file);
                    let after = tokens.after_attributes(at);
                    let is_active = config.is_active(&config.attributes(at..after));
                    if is_active { after.max(at + 1) } else { tokens.next(after) }
                }
                [b'{'] => {
                    self.read_block(at, place);
                    token.next
                }
                _ => at + 1,
            };
        }
    }

    fn read_block(&mut self, open: usize, mut place: Place) {
        let tokens = &self.files[place.file].tokens;
        let Range { start, end } = tokens.inside(open);
        let mut at = self.after_inner_attributes(place.file, start);
        let mut outlines = Vec::new();
        while at < end {
            // A macro call among statements is part of the body around it.
            if let Some(outline) =
                tokens.outline(at, end).filter(|it| tokens.text(it.keyword) != "!")
            {
                outlines.push(outline);
                at = outline.end;
                continue;
            }
            while at < end && !matches!(tokens.0[at].text.as_bytes(), [b';' | b'{']) {
                at = tokens.0[at].next;
            }
            at = tokens.next(at);
        }
        if let Some(owner) = place.parent.filter(|_| !outlines.is_empty()) {
            place.scope = self.add_scope(place.scope, Some(open..end + 1));
            self.items[owner].blocks.push(place.scope);
        }
        at = start;
        for outline in outlines {
            self.read_code(at..outline.start, place);
            self.read_item(outline, place);
            at = outline.end;
        }
        self.read_code(at..end, place);
    }

    fn add_scope(&mut self, parent: ScopeId, block: Option<Range<usize>>) -> ScopeId {
        let krate = self.scopes[parent].krate;
        self.scopes.push(Scope { krate, parent: Some(parent), block, ..Scope::default() });
        self.scopes.len() - 1
    }

    fn read_module(
        &mut self,
        name: &'static str,
        path: Option<String>,
        outline: Outline,
        place: Place,
    ) {
        let stated = path.map(|path| place.path_base.join(path));
        let mut module_base = place.module_base.join(name);
        let (file, range, path_base);
        if let Some(open) = outline.body {
            module_base = stated.unwrap_or(module_base);
            range = self.files[place.file].tokens.inside(open);
            (file, path_base) = (place.file, module_base.clone());
        } else {
            let loaded = match &stated {
                Some(path) => self.load(path.clone(), place),
                None => self
                    .load(place.module_base.join(format!("{name}.rs")), place)
                    .or_else(|| self.load(module_base.join("mod.rs"), place)),
            };
            let Some(loaded) = loaded else {
                self.add(name, Kind::Inactive, outline, place);
                return;
            };
            (file, range) = (loaded, self.files[loaded].tokens.all());
            path_base = self.files[file].directory().to_owned();
            if stated.is_some() {
                module_base.clone_from(&path_base);
            }
        }
        let config = self.config(file);
        let inner = config.attributes(range.start..self.after_inner_attributes(file, range.start));
        if !config.is_active(&inner) {
            self.add(name, Kind::Inactive, outline, place);
            return;
        }
        let scope = self.add_scope(place.scope, None);
        let kind = Kind::Module(scope, (file != place.file).then_some(file));
        let parent = Some(self.add(name, kind, outline, place));
        let path_base = &*path_base;
        let module_base = &*module_base;
        let depth = place.depth + 1;
        self.read_items(range, Place { file, scope, parent, path_base, module_base, depth });
    }

    fn read_include(&mut self, outline: Outline, place: Place) {
        let included = self.config(place.file).string(outline.keyword + 2);
        let path = included.map(|path| self.files[place.file].directory().join(path));
        let Some(file) = path.and_then(|path| self.load(path, place)) else {
            self.add("include", Kind::MacroCall, outline, place);
            return;
        };
        let parent = Some(self.add("include", Kind::Include(file), outline, place));
        let directory = self.files[file].directory().to_owned();
        let path_base = &*directory;
        let module_base = &*directory;
        let depth = place.depth + 1;
        let all = self.files[file].tokens.all();
        self.read_items(all, Place { file, parent, path_base, module_base, depth, ..place });
    }

    fn load(&mut self, path: PathBuf, place: Place) -> Option<FileId> {
        if place.depth > MAX_FILE_DEPTH {
            return None;
        }
        let krate = self.files[place.file].krate;
        let file = match self.expanded.iter().position(|file| file.path == path) {
            Some(at) => self.expanded.remove(at),
            None => {
                let text = std::fs::read_to_string(self.crates[krate].unit.directory.join(&path));
                File::new(krate, path, text.ok()?)
            }
        };
        self.files.push(file);
        Some(self.files.len() - 1)
    }
}
