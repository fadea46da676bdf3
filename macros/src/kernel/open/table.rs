//! Compiles all the instances that a crate launches, and defines the symbols that its code jumps to.
//!
//! The first macro that asks does this for the whole crate.

use std::collections::HashSet;
use std::ffi::CString;
use std::sync::{Mutex, PoisonError};

use proc_macro2::{Literal, Span, TokenStream};
use quote::quote;
use syn::ItemFn;
use warplend_compiler::{self as compiler, Compiled, Error, Failure, Instance, Module, Survey};

use super::{agreement, entry};
use crate::kernel::{Kernel, report, signature, symbol_in};
use crate::names::{runtime_crate, unused};

/// An instance's name, and why it has no PTX.
type Fault = (String, Error);

/// `None` until the instances have been compiled. Then, the faults that a later `closure!` reports,
/// by its key.
static PENDING: Mutex<Option<Vec<(String, Fault)>>> = Mutex::new(None);

/// One item, even if it is empty: the survey's build must number the crate's `const _` items alike.
pub fn items(span: Span) -> TokenStream {
    let mut pending = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut items = TokenStream::new();
    if pending.is_none() {
        items = compile(span, pending.insert(Vec::new()))
            .unwrap_or_else(|error| report::failure_at(span, &error.to_string(), &error));
    }
    quote!(const _: () = { #items };)
}

/// The errors of the instances in which the `closure!` with this key and these tokens is at fault.
pub fn errors_of(key: &str, tokens: &TokenStream) -> TokenStream {
    let mut pending = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
    let own = pending.iter_mut().flat_map(|it| it.extract_if(.., |(owner, _)| owner == key));
    // Each kernel that takes the closure has the same fault.
    let mut known = HashSet::new();
    let report = |(_, (name, error)): (String, Fault)| {
        let found = error.chain.iter().find_map(|step| report::find(tokens.clone(), &step.site));
        known
            .insert(error.message.clone())
            .then(|| message(found.unwrap_or(Span::call_site()), &name, &error))
    };
    own.filter_map(report).collect()
}

fn message(span: Span, name: &str, error: &Error) -> TokenStream {
    syn::Error::new(span, format!("`{name}` cannot be compiled for the GPU: {error}"))
        .into_compile_error()
}

fn compile(span: Span, pending: &mut Vec<(String, Fault)>) -> Result<TokenStream, Error> {
    let Some(survey) = Survey::current()? else { return Ok(TokenStream::new()) };
    let mut instances = Vec::from_iter(survey.instances.as_ref().map_err(Error::clone)?);
    // Their symbols are hashes, which would order the errors differently in each folder.
    instances.sort_by_cached_key(|it| (it.label(), it.modules(), &it.declaration));
    if instances.is_empty() {
        return Ok(TokenStream::new());
    }
    let krate = runtime_crate();
    let unreadable = |error: syn::Error| {
        Error::new(format!(
            "a kernel's declaration cannot be read back ({error}); report this to warplend"
        ))
    };
    let parse = |it: &&Instance| syn::parse_str(&it.declaration.replace("$crate", "crate"));
    let declared =
        instances.iter().map(parse).collect::<syn::Result<Vec<ItemFn>>>().map_err(unreadable)?;
    let check = |item| kernel_of(&krate, item);
    let kernels =
        declared.iter().map(check).collect::<syn::Result<Vec<_>>>().map_err(unreadable)?;

    let mut items = TokenStream::new();
    let mut symbols = HashSet::new();
    let (mut requests, mut requested) = (Vec::new(), Vec::new());
    for (instance, kernel) in instances.into_iter().zip(&kernels) {
        let name = kernel.name() + &instance.label();
        let symbol = unused(&mut symbols, symbol_in(&instance.modules().join("::"), &name));
        match entry::request(kernel, instance, symbol) {
            Ok(request) => {
                requests.push((instance, request));
                requested.push((instance, kernel, name));
            }
            Err(cause) => items.extend(message(span, &name, &Error::new(cause))),
        }
    }
    let outcomes = compiler::compile_instances(survey, &requests)?;
    for ((instance, kernel, name), outcome) in requested.into_iter().zip(outcomes) {
        let checked = outcome.and_then(|Compiled { module, fields, closure }| {
            agreement::check(kernel, instance, &module, &fields)
                .map_err(|cause| Failure { error: Error::new(cause), closure })?;
            Ok(module)
        });
        match checked {
            Ok(module) => {
                let warnings = report::warnings(span, &module.warnings);
                let definition = definition(&krate, instance, &name, &module);
                items.extend(quote!({ #warnings #definition }));
            }
            Err(Failure { error, closure: Some(key) }) => pending.push((key, (name, error))),
            Err(Failure { error, closure: None })
                if report::is_first_report(&error.to_string()) =>
            {
                items.extend(message(span, &name, &error))
            }
            Err(_) => {}
        }
    }
    Ok(items)
}

fn kernel_of<'a>(krate: &'a syn::Path, item: &'a ItemFn) -> syn::Result<Kernel<'a>> {
    let options = item.attrs[0].meta.require_list()?.tokens.clone();
    Kernel::new(krate, item, options, &mut signature::parameters(&item.sig))
}

fn definition(krate: &syn::Path, instance: &Instance, name: &str, module: &Module) -> TokenStream {
    let compiled = quote!(#krate::__private::CompiledInstance);
    let link_name = &instance.link_name;
    let symbol = Literal::c_string(&CString::new(&*module.symbol).unwrap_or_default());
    let ptx = Literal::string(&format!("{}\0", module.ptx));
    quote! {
        #[unsafe(export_name = #link_name)]
        extern "C" fn __warplend_instance() -> &'static #compiled {
            static __WARPLEND_INSTANCE: #compiled = #compiled::new(#name, #symbol, #ptx);
            &__WARPLEND_INSTANCE
        }
    }
}
