//! Compares the definitions of values for which no derive vouches, such as another crate's struct.
//!
//! Both compilers describe such a type in their debug information. That costs the host a second
//! look at the crate, so it is done only where [`layouts`](super::layouts) cannot tell.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Error, Result, Type, parse_quote};
use warplend_compiler::{self as compiler, Definition, Module, TYPE_PROBE};

use super::instances::display;
use super::{Entry, Kernel, layouts, report};
use crate::param_kind::{Kind, leaves, with_lifetime};

/// A type that arrives by value, or a struct that derives `Arguments`.
pub struct Passed {
    ty: Type,
    key: u64,
    is_value: bool,
}

pub fn passed(kernel: &Kernel<'_>, entry: &Entry) -> Vec<Passed> {
    let mut all: Vec<Passed> = Vec::new();
    for kind in &entry.kinds {
        let types = match kind {
            Kind::Value(ty) => leaves(ty).into_iter().cloned().collect(),
            Kind::Struct(ty) => vec![with_lifetime(ty, &parse_quote!('static))],
            _ => Vec::new(),
        };
        for ty in types {
            let mut hasher = DefaultHasher::new();
            let item = kernel.item;
            let mark = compiler::kernel_mark(item, report::site_of(item.sig.ident.span()).as_ref());
            (mark, &entry.label, ty.to_token_stream().to_string()).hash(&mut hasher);
            let key = hasher.finish();
            if all.iter().all(|it| it.key != key) {
                all.push(Passed { ty, key, is_value: matches!(kind, Kind::Value(_)) });
            }
        }
    }
    all
}

/// The passed types that the layouts in `module` do not prove alike on the host and the GPU.
pub fn unproven(kernel: &Kernel<'_>, entry: &Entry, module: &Module) -> Vec<Passed> {
    let assurances = layouts::assurances(kernel, entry, module);
    if !module.has_gpu_definitions && assurances.iter().all(|(_, it)| it.is_some()) {
        return Vec::new();
    }
    let is_unproven = |passed: &Passed| {
        let text = passed.ty.to_token_stream().to_string();
        match assurances.iter().find(|(known, _)| *known == text).map(|(_, it)| it) {
            Some(Some(layouts::Assurance::Pod)) => false,
            Some(None) => true,
            _ => module.has_gpu_definitions,
        }
    };
    passed(kernel, entry).into_iter().filter(is_unproven).collect()
}

impl Passed {
    /// An item that puts the type into the debug information.
    pub fn probe(&self) -> TokenStream {
        let name = format_ident!("{TYPE_PROBE}{:x}", self.key);
        let ty = &self.ty;
        quote!(#[used] static mut #name: *const #ty = ::core::ptr::null();)
    }

    pub fn compare(&self, on_gpu: &[Definition], on_host: &[Definition]) -> Result<()> {
        let name = display(&self.ty);
        let gpu = on_gpu.iter().find(|it| it.key == self.key);
        let host: Vec<_> = on_host.iter().filter(|it| it.key == self.key).collect();
        let message = if gpu.is_none() || host.is_empty() {
            format!("warplend cannot see the definition of `{name}`; add `#[derive(Value)]` to it")
        } else if self.is_value && host.iter().any(|it| it.has_pointer) {
            format!(
                "`{name}` holds a reference or a pointer, so it cannot be passed to a kernel by \
                 value; pass buffers as `&[T]`, `Disjoint<T>` or `Cells<T>`"
            )
        } else if host.iter().any(|&it| Some(it) != gpu) {
            format!(
                "`{name}`, or a type in it, has other fields or variants on the GPU than on the \
                 host; give it the same definition on both, with no `cfg` on the target and no \
                 SIMD types"
            )
        } else {
            return Ok(());
        };
        Err(Error::new_spanned(&self.ty, message))
    }
}
