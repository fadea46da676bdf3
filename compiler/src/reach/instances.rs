//! The anchor of some instances of open kernels. Their entry points are in the crate being compiled.

use std::collections::BTreeSet;

use super::Program;
use super::anchor::{Anchor, glue_of};
use super::lexer::Tokens;
use super::naming::Namer;
use super::tree::{ItemId, Kind};
use crate::host::Unit;
use crate::instances::{INSTANCE_TYPE, Instance, KERNEL_STRUCT, Survey};
use crate::{Entry, Error, TYPE_PROBE};

impl Anchor {
    /// An error comes with the key of the closure at fault.
    pub fn of_instances(
        program: &mut Program,
        survey: &Survey,
        instances: &[&Instance],
        entries: &[Entry],
    ) -> Result<Self, (Error, Option<String>)> {
        let mut namer = Namer::new(program, survey);
        let names: Result<Vec<_>, _> = instances.iter().map(|it| namer.name(&it.ty)).collect();
        let Namer { exports, crates, own_closures, .. } = namer;
        let names = names.map_err(|error| {
            let closure = program.closure_at_fault(&own_closures, &error);
            (error, closure)
        })?;

        // The import makes a link to a crate of which the glue names only an export.
        let mut glue: String = crates.iter().map(|name| format!("use ::{name} as _;")).collect();
        let mut probes = String::new();
        for (index, (entry, name)) in entries.iter().zip(&names).enumerate() {
            glue += &glue_of(index, entry).replace(INSTANCE_TYPE, name);
            probes += &format!(
                "#[used] static mut {TYPE_PROBE}{index:x}: *const {name} = ::core::ptr::null();"
            );
        }

        // Beside a kernel's struct stand its body and the `impl` that calls that.
        let tree = &program.tree;
        let mut roots: BTreeSet<_> = exports.iter().map(|it| it.item).collect();
        for export in
            exports.iter().filter(|it| tree.items[it.item].name.starts_with(KERNEL_STRUCT))
        {
            for &sibling in tree.siblings(export.item) {
                let item = &tree.items[sibling];
                roots.insert(sibling);
                roots.extend(item.children.iter().filter(|_| matches!(item.kind, Kind::Impl)));
            }
        }
        let glue = Tokens::new(glue);
        Ok(Self { kernel: None, roots, exports, own_closures, glue, probes, is_detached: false })
    }
}

impl Program {
    /// The crate that defines the kernel of one instance.
    pub fn home_of(&self, anchor: &Anchor) -> &'static Unit {
        let tree = &self.tree;
        let mut items = anchor.exports.iter().map(|it| it.item);
        let kernel = items.find(|&it| tree.items[it].name.starts_with(KERNEL_STRUCT));
        tree.crates[kernel.map_or(0, |it| tree.crate_of(it))].unit
    }

    /// The key of the last of `closures` that the error's chain passes, or else of the first.
    pub fn closure_at_fault(&self, closures: &[(String, ItemId)], error: &Error) -> Option<String> {
        let passed = error.chain.iter().rev().find_map(|step| {
            closures.iter().find(|&&(_, id)| {
                let item = &self.tree.items[id];
                let file = &self.tree.files[item.file];
                item.outline.range().any(|at| file.site(at).as_ref() == Some(&step.site))
            })
        });
        passed.or(closures.first()).map(|(key, _)| key.clone())
    }
}
