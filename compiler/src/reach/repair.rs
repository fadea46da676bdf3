//! Takes kept code that cannot run on the GPU out of the way, and remembers why.
//!
//! Whatever takes an item's place makes each use of it an error. The few things that nothing can
//! stand in for are removed only if that provably changes no call.

use std::path::Path;

use super::expansion::DOLLAR_CRATE;
use super::external::External;
use super::keep::Kept;
use super::resolve::NAMESPACES;
use super::source::{ENTRIES, Mark, Source};
use super::stand_ins::{self, STUB};
use super::tree::{ItemId, Kind};
use super::{Library, Selection};
use crate::diagnostic::Diagnostic;
use crate::error::Step;
use crate::{Error, Site};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    /// A function without its body, an associated constant without its value, or a struct without
    /// its fields.
    Stub,
    /// Only the name is left.
    Placeholder,
    Removed,
}

#[derive(Clone)]
pub struct Repair {
    pub level: Level,
    cause: Blocked,
}

/// Why a kernel, or an item that it uses, cannot be compiled.
#[derive(Clone)]
pub struct Blocked {
    pub error: Error,
    /// The items at fault. A library that they use may be all that is missing.
    pub items: Vec<ItemId>,
    /// No library can help.
    pub is_final: bool,
}

impl Blocked {
    pub fn for_now(message: String, item: Option<ItemId>) -> Self {
        Self { error: Error::new(message), items: Vec::from_iter(item), is_final: false }
    }

    pub fn for_good(message: String) -> Self {
        Self { error: Error::new(message), items: Vec::new(), is_final: true }
    }

    fn used_by(mut self, step: Step, item: ItemId) -> Self {
        self.error.chain.insert(0, step);
        self.items.push(item);
        self
    }
}

impl Selection<'_> {
    fn set(&mut self, id: ItemId, level: Level, cause: Blocked) {
        self.plan.repairs.entry(id).or_insert(Repair { level, cause }).level = level;
    }

    fn walk_again(&mut self) {
        self.kept = Kept::reached_from(self.program, self.anchor, &self.plan);
        self.foresee_repairs();
    }

    /// Makes the repairs that need no compiler to find.
    pub(super) fn foresee_repairs(&mut self) {
        let fresh = self.kept.items.iter().filter(|&&id| self.plan.level(id).is_none());
        let foreseen: Vec<_> = fresh.filter_map(|&id| Some((id, self.foreseen(id)?))).collect();
        for (id, cause) in &foreseen {
            self.take_out(*id, cause.clone());
        }
        let mut clashes = self.clashes_of_editions(self.kept.items.iter().copied());
        clashes.retain(|(id, _)| self.plan.level(*id).is_none());
        for (id, cause) in &clashes {
            self.set(*id, Level::Stub, cause.clone());
        }
        if !foreseen.is_empty() || !clashes.is_empty() {
            self.walk_again();
        }
    }

    fn clashes_of_editions(&self, items: impl Iterator<Item = ItemId>) -> Vec<(ItemId, Blocked)> {
        let with_destructors = self.names_with_destructors();
        let is_function = |&id: &ItemId| {
            matches!(self.program.tree.items[id].kind, Kind::Function)
                || Some(id) == self.anchor.kernel
        };
        let clash = |item| {
            let (token, message) = self.clash_of_editions(item, &with_destructors)?;
            Some((item, Blocked::for_good(message).used_by(self.step(Mark { item, token })?, item)))
        };
        items.filter(is_function).filter_map(clash).collect()
    }

    /// Fails if the kernel's own body has a fault that no compiler would report.
    pub fn check_kernel(&self) -> Result<(), Blocked> {
        let clash = self.clashes_of_editions(self.anchor.kernel.into_iter()).pop();
        clash.map_or(self.check_roots(), |(_, cause)| Err(cause))
    }

    fn check_roots(&self) -> Result<(), Blocked> {
        let repair = self.anchor.roots.iter().find_map(|it| self.plan.repairs.get(it));
        repair.map_or(Ok(()), |it| Err(it.cause.clone()))
    }

    fn foreseen(&self, id: ItemId) -> Option<Blocked> {
        let tree = &self.program.tree;
        let item = &tree.items[id];
        let name = tree.items[id].name;
        match item.kind {
            Kind::HostFunction => Some(Blocked::for_good(format!(
                "`{name}` is a kernel or a test, which only the host can call; move the shared code into a plain function"
            ))),
            Kind::Value if tree.tokens(id).text(item.outline.keyword + 1) == "mut" => {
                Some(mutable(name))
            }
            Kind::Function | Kind::Value
                if self.anchor.kernel.is_some_and(|it| tree.ancestors(it).any(|it| it == id)) =>
            {
                Some(Blocked::for_good(format!(
                    "`{name}` holds the kernel, so only the host can use it; move the kernel out"
                )))
            }
            Kind::Import(_) => {
                let found =
                    NAMESPACES.map(|namespace| self.program.resolver().import(id, namespace));
                let missing = found
                    .iter()
                    .flat_map(|it| it.externals())
                    .find(|it| !self.plan.has(it.library()))?;
                let cause = Blocked::for_now(host_only(&missing.path.join("::")), Some(id));
                Some(Blocked { is_final: missing.library() == Library::HostOnly, ..cause })
            }
            _ => None,
        }
    }

    /// Leaves only the name of an item, or nothing if it has none that could be used.
    fn take_out(&mut self, id: ItemId, cause: Blocked) {
        let tree = &self.program.tree;
        let item = &tree.items[id];
        let container =
            tree.container(id).filter(|&it| !matches!(tree.items[it].kind, Kind::Foreign));
        let implemented =
            container.and_then(|it| self.program.index.impls.get(&it)?.implemented.as_ref());
        let of_trait = implemented
            .map_or(container.filter(|&it| matches!(tree.items[it].kind, Kind::Trait)), |it| {
                it.item
            });
        let is_type = matches!(item.kind, Kind::Alias);
        match (container, of_trait) {
            // Without the `impl`'s member the trait's default would take over, so that goes too.
            (_, Some(of_trait)) if !is_type => {
                let impls = self.program.index.impls.iter().filter(|(_, it)| {
                    it.implemented.as_ref().is_some_and(|it| it.item == Some(of_trait))
                });
                let containers = impls
                    .map(|(&it, _)| (it, Level::Removed))
                    .chain([(of_trait, Level::Placeholder)]);
                for (container, level) in containers {
                    let members = tree.items[container]
                        .children
                        .iter()
                        .filter(|&&it| tree.items[it].name == item.name);
                    members.for_each(|&member| self.set(member, level, cause.clone()));
                }
            }
            (Some(container), _) if is_type || implemented.is_some() => {
                self.take_out(container, cause)
            }
            _ if matches!(item.name, "*" | "_")
                || matches!(item.kind, Kind::Impl | Kind::Foreign) =>
            {
                self.set(id, Level::Removed, cause)
            }
            _ => self.set(id, Level::Placeholder, cause),
        }
    }

    /// Repairs what failed to compile, unless that is the kernel itself or nothing is left to try.
    pub fn repair(&mut self, source: &Source, errors: &[Diagnostic]) -> Result<(), Blocked> {
        self.check_roots()?;
        let levels = |selection: &Self| {
            selection.plan.repairs.iter().map(|(&id, it)| (id, it.level)).collect::<Vec<_>>()
        };
        let before = levels(self);
        let marks_of = |error: &Diagnostic| {
            // The notes of an error in an entry point lead to items that are not at fault.
            let is_made = error.sites.first().is_some_and(|it| it.file == Path::new(ENTRIES));
            let sites = error.sites.iter().filter(|_| !is_made);
            sites.filter_map(|it| source.locate(it)).collect::<Vec<_>>()
        };
        // A stub's constant fails where it is defined, but the fault lies with its user.
        let located = errors.iter().map(|error| (error, marks_of(error)));
        let mut repaired = Vec::new();
        let mut fatal = None;
        for (error, marks) in located {
            let is_used_stub = error.message.contains(STUB);
            match marks.get(usize::from(is_used_stub)).filter(|it| !self.anchor.is_root(it.item)) {
                Some(&mark) if !repaired.contains(&mark.item) => {
                    repaired.push(mark.item);
                    self.degrade(mark, self.cause(error, &marks));
                }
                Some(_) => {}
                None => fatal = fatal.or(Some((error, marks))),
            }
        }
        if let Some((error, marks)) =
            fatal.or((levels(self) == before).then(|| (&errors[0], marks_of(&errors[0]))))
        {
            return Err(self.cause(error, &marks));
        }
        self.walk_again();
        Ok(())
    }

    fn degrade(&mut self, Mark { item: id, token }: Mark, cause: Blocked) {
        let tree = &self.program.tree;
        let item = &tree.items[id];
        if let Some(checked) = tree.ancestors(id).find_map(|it| tree.impl_checked_by(it)) {
            return self.set(checked, Level::Removed, cause);
        }
        let can_be_stub = match item.kind {
            Kind::Function => true,
            // Any other constant is evaluated whether it is used or not.
            Kind::Value => tree.keyword(id) == "const" && tree.container(id).is_some(),
            _ => false,
        };
        let is_in_body = tree.body_start(id).is_some_and(|start| token >= start);
        match self.plan.level(id) {
            None if tree.keyword(id) == "struct" => self.set(id, Level::Stub, cause),
            None if can_be_stub && is_in_body => self.set(id, Level::Stub, cause),
            None | Some(Level::Stub) => self.take_out(id, cause),
            // The placeholder of an import clashes with an item in a namespace that it does not bind.
            Some(_) if matches!(item.kind, Kind::Import(_)) && self.has_namesake(id) => {
                self.set(id, Level::Removed, cause)
            }
            Some(_) => {}
        }
    }

    fn has_namesake(&self, id: ItemId) -> bool {
        let item = &self.program.tree.items[id];
        self.program.tree.scopes[item.scope].names.get(item.name).is_some_and(|it| it.len() > 1)
    }

    /// The first mistake behind an error, which may be that of a repaired item that it is about.
    fn cause(&self, error: &Diagnostic, marks: &[Mark]) -> Blocked {
        let tree = &self.program.tree;
        let stub = error.message.split(STUB).nth(1).and_then(|id| id.trim().parse().ok());
        let Some(&mark) = marks.get(usize::from(stub.is_some())).or(marks.first()) else {
            let is_named =
                |id: ItemId| error.message.contains(&format!("`{}", tree.items[id].name));
            let mut repairs = self.plan.repairs.iter();
            let repair =
                repairs.find(|&(&id, _)| stub == Some(id) || self.is_impl_of(id, &is_named));
            let unexplained = || Blocked::for_now(error.message.clone(), None);
            return repair.map_or_else(unexplained, |(_, it)| it.cause.clone());
        };
        let word = tree.tokens(mark.item).word(mark.token);
        let is_about = |&(&id, repair): &(&ItemId, &Repair)| {
            let name = tree.items[id].name;
            let is_named = word == Some(name) || {
                let mut quoted = error.message.split('`').skip(1).step_by(2);
                quoted.any(|it| {
                    it.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == name)
                })
            };
            let is_unusable =
                repair.level > Level::Stub || matches!(tree.items[id].kind, Kind::Type);
            let is_pointed_at = marks[1..].iter().any(|it| it.item == id);
            stub == Some(id) || id != mark.item && is_unusable && (is_named || is_pointed_at)
        };
        let shown =
            stand_ins::shown_in(&error.message).and_then(|id| self.plan.repairs.get_key_value(&id));
        let cause = match shown.or_else(|| self.plan.repairs.iter().find(is_about)) {
            Some((_, repair)) => repair.cause.clone(),
            None if error.message.contains("Freeze") => return mutable(tree.items[mark.item].name),
            None => self.explanation(error, mark),
        };
        self.step(mark).into_iter().fold(cause, |cause, step| cause.used_by(step, mark.item))
    }

    /// Whether `id` is an `impl` whose types and traits all satisfy `is_subject`.
    fn is_impl_of(&self, id: ItemId, is_subject: &dyn Fn(ItemId) -> bool) -> bool {
        let subjects = self.program.index.impls.get(&id).map_or(&[][..], |it| &it.subjects);
        !subjects.is_empty() && subjects.iter().all(|&it| is_subject(it))
    }

    fn explanation(&self, error: &Diagnostic, mark: Mark) -> Blocked {
        let tokens = self.program.tree.tokens(mark.item);
        let item = &self.program.tree.items[mark.item];
        let path = match &item.kind {
            Kind::Import(leaf) => leaf.path.clone(),
            _ => {
                let in_path = |&at: &usize| {
                    tokens.before(at) == "::" && tokens.word(at.wrapping_sub(2)).is_some()
                };
                let mut starts =
                    std::iter::successors(Some(mark.token), |at| in_path(at).then(|| at - 2));
                tokens.path(starts.by_ref().last().unwrap_or(mark.token)).0
            }
        };
        if path.contains(&"arch") || path.last().is_some_and(|it| it.starts_with("_mm")) {
            return Blocked::for_good(format!(
                "`{}` is for the host's processor; give this code a version for the GPU, under `#[cfg(target_arch = \"nvptx64\")]`",
                path.join("::")
            ));
        }
        if tokens.contains(item.outline.range(), "local_impl") {
            let message = "a `thread_local!` belongs to a thread of the host; use a variable, or pass a parameter";
            return Blocked::for_good(message.to_owned());
        }
        let message = match error.code.as_deref() {
            _ if self.anchor.is_detached => format!(
                "{}; a kernel whose source is in no file sees only the prelude, other crates and its own body, so move this into it",
                error.message
            ),
            // The host has compiled the same code, so these names exist there.
            Some("E0405" | "E0412" | "E0422" | "E0425" | "E0432" | "E0433") if !path.is_empty() => {
                host_only(&path.join("::"))
            }
            _ => error.message.clone(),
        };
        Blocked::for_now(message, Some(mark.item).filter(|&it| !self.anchor.is_root(it)))
    }

    fn step(&self, mark: Mark) -> Option<Step> {
        let tree = &self.program.tree;
        let named = tree.ancestors(mark.item).find(|&it| {
            !matches!(tree.items[it].kind, Kind::Import(_))
                && !matches!(tree.items[it].name, "" | "_")
        });
        let name = match tree.items[mark.item].kind {
            Kind::Import(_) => return None,
            // The `impl` that calls an open kernel is not the user's.
            _ if tree.container(mark.item).is_some_and(|it| self.anchor.is_root(it)) => {
                return None;
            }
            _ if tree.is_closure(mark.item) => "closure",
            Kind::Impl => "impl",
            _ => named.map_or("_", |it| tree.items[it].name),
        };
        Some(Step {
            name: name.to_owned(),
            site: tree.files[tree.items[mark.item].file].site(mark.token)?,
        })
    }

    /// The item and the user's place that a child compiler's place stands for.
    pub fn original(&self, source: &Source, site: &Site) -> Option<Step> {
        self.step(source.locate(site)?)
    }

    /// Why the function that calls `symbol` is a stub, if it is one.
    pub fn cause_of_stub(&self, symbol: &str) -> Option<Blocked> {
        let id = symbol.strip_prefix(STUB)?.parse().ok()?;
        Some(self.plan.repairs.get(&id)?.cause.clone())
    }

    /// Whether a literal that takes its default type on the host might take that of another `impl`,
    /// once this one is gone.
    fn may_decide_a_literal(&self, id: ItemId) -> bool {
        let tree = &self.program.tree;
        let impls = &self.program.index.impls;
        let removed = &impls[&id];
        let Some(implemented) = &removed.implemented else { return false };
        let is_rival = |&other: &ItemId| {
            impls.get(&other).is_some_and(|it| {
                self.plan.level(other).is_none()
                    && it.subjects == removed.subjects
                    && it.implemented.as_ref().is_some_and(|it| {
                        it.item == implemented.item
                            && (it.item.is_some() || it.path.last() == implemented.path.last())
                    })
            })
        };
        self.kept.items.iter().any(is_rival)
            && (removed.names_default_number
                || removed.externals.iter().any(|it| it.may_be_alias(tree.invocation)))
    }

    /// Fails if a removed `impl` might have served kept code, which then found another method or
    /// type, or runs no destructor.
    pub fn check_removals(&self) -> Result<(), Blocked> {
        let tree = &self.program.tree;
        let index = &self.program.index;
        for (id, repair) in self.plan.repairs.iter().filter(|(id, _)| self.kept.items.contains(id))
        {
            let Some(described) = index.impls.get(id) else { continue };
            // Kept code can have no value of a type that failed in the header, unless that is an alias.
            let failed_at =
                repair.cause.error.chain.first().filter(|_| repair.cause.items.last() == Some(id));
            let header =
                described.header.clone().filter_map(|at| tree.files[tree.items[*id].file].site(at));
            let is_failed_alias =
                |it: &External| it.library() != Library::Core && it.may_be_alias(tree.invocation);
            if failed_at.is_some_and(|step| header.into_iter().any(|site| site == step.site))
                && !described.implements("Drop")
                && !described.externals.iter().any(is_failed_alias)
            {
                continue;
            }
            let of_trait = described.implemented.as_ref().and_then(|it| it.item);
            let members = of_trait.iter().chain([id]).flat_map(|&it| &tree.items[it].children);
            let is_called = |&member: &ItemId| {
                let is_method = matches!(tree.items[member].kind, Kind::Function)
                    && tree.tokens(member).receiver(&tree.items[member].outline).is_some();
                (is_method || described.implemented.is_none())
                    && self.kept.members.contains(tree.items[member].name)
            };
            let derefs = described
                .subjects
                .iter()
                .flat_map(|it| &index.impls_of[it])
                .any(|it| index.impls[it].implements("Deref"));
            let has_unseen_methods = described.implemented.is_some() && of_trait.is_none();
            if described.implements("Drop")
                || derefs && has_unseen_methods
                || self.may_decide_a_literal(*id)
                || members.into_iter().any(is_called)
            {
                let mut cause = repair.cause.clone();
                cause.items.push(*id);
                return Err(cause);
            }
        }
        Ok(())
    }

    /// The libraries that some imports lead to, and why one of the imports is missing.
    pub fn libraries_of(&self, imports: &[ItemId]) -> (Vec<Library>, Option<Blocked>) {
        let found = imports.iter().map(|&it| self.program.resolver().import(it, NAMESPACES[0]));
        let libraries =
            found.flat_map(|it| it.externals().map(|it| it.library()).collect::<Vec<_>>());
        let cause = |id: &ItemId| {
            let mut cause = self.plan.repairs.get(id)?.cause.clone();
            cause.error.chain.extend(
                self.program.tree.site(*id).map(|site| Step { name: "use".to_owned(), site }),
            );
            Some(cause)
        };
        (libraries.collect(), imports.iter().find_map(cause))
    }

    /// The doubtful imports of a crate that are not at any of the `unused` places.
    pub fn used_imports(
        &self,
        source: &Source,
        krate: &super::CrateSource,
        unused: &[Site],
    ) -> Vec<ItemId> {
        let tree = &self.program.tree;
        let unused: Vec<_> =
            unused.iter().filter_map(|site| source.locate(site)).map(|it| it.item).collect();
        let is_used = |id: &ItemId| {
            std::ptr::eq(tree.crates[tree.crate_of(*id)].unit, krate.unit) && !unused.contains(id)
        };
        self.kept.doubtful.iter().copied().filter(is_used).collect()
    }
}

fn mutable(name: &str) -> Blocked {
    Blocked::for_good(crate::ptx::mutable_static(name))
}

fn host_only(path: &str) -> String {
    let path = path.replace(DOLLAR_CRATE, "");
    format!(
        "`{path}` exists only on the host; do that work there, and pass the result to the kernel"
    )
}
