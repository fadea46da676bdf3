//! `#[kernel]`: parse, check, compile for the device, and expand for the host.

mod definitions;
mod device;
mod host;
mod instances;
mod layouts;
mod open;
mod options;
mod places;
mod report;
mod signature;
mod unexpanded;

use crate::names::{Names, runtime_crate, unused};
use crate::param_kind::{Extents, Kind};
use crate::wrapper::Wrapper;
use instances::Instance;
use options::{Numbers, Options};
use proc_macro2::TokenStream;
use quote::quote;
use signature::Parameter;
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::{AttrStyle, Error, Expr, ItemFn, Path, Result};

pub use open::table;
pub use report::site_of;

/// A kernel that has passed the checks which need only its tokens.
struct Kernel<'a> {
    krate: &'a Path,
    item: &'a ItemFn,
    options: Options,
    /// The positions of the parameters that each launch makes constants, in ascending order.
    constants: Vec<usize>,
    /// The parameters as they are written, which is how the wrapper passes them.
    kinds: Vec<Kind>,
    /// It is generic, and lists no instances. Its one entry is then generic too.
    is_open: bool,
    entries: Vec<Entry>,
}

/// One instance of a kernel, with no generic parameter left in it.
struct Entry {
    instance: Instance,
    /// Its name in the PTX, without its module and its suffix.
    label: String,
    kinds: Vec<Kind>,
    numbers: Numbers<Expr>,
}

pub fn expand(options: TokenStream, tokens: TokenStream) -> TokenStream {
    let item: ItemFn = match syn::parse2(tokens.clone()) {
        Ok(item) => item,
        Err(_) => {
            let message = "`#[kernel]` goes on a function with a body";
            let error = Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
            return quote!(#error #tokens);
        }
    };
    let krate = runtime_crate();
    let body = signature::body(&item);
    let mut parameters = signature::parameters(&item.sig);
    if warplend_compiler::is_expanding() {
        return match Kernel::new(&krate, &item, options, &mut parameters) {
            Ok(kernel) if kernel.is_open => open::marked(&kernel),
            kernel => places::marked(&item, kernel.ok().as_ref()),
        };
    }
    let names = Names::avoiding(quote!(#options #tokens));

    let kernel = Kernel::new(&krate, &item, options.clone(), &mut parameters);
    let constants = kernel.as_ref().map(|it| it.constants.clone()).unwrap_or_default();
    let expansion = kernel.and_then(|kernel| match kernel.is_open {
        true => open::select(&kernel, &options),
        false => places::select(&kernel),
    });
    let (selection, error) = match expansion {
        Ok(selection) => (Some(selection), None),
        Err(error) => (None, Some(error.into_compile_error())),
    };

    let mut wrapper = Wrapper::new(&krate, names, &item.sig.generics);
    for (index, Parameter { pattern, kind }) in parameters.iter().enumerate() {
        match kind {
            Ok(kind) if !kind.takes_argument() => {}
            Ok(kind) => {
                let name = wrapper.variable(pattern);
                wrapper.add(&name, kind);
                if constants.contains(&index) {
                    wrapper.fix(&name);
                }
            }
            Err(_) => {
                let name = wrapper.variable(pattern);
                wrapper.push(&name, quote!(impl ::core::marker::Sized), quote!());
            }
        }
    }
    if item.sig.receiver().is_some() {
        return quote!(#error #item);
    }
    let function = wrapper.finish(&item.sig.ident, quote!(#body), selection);
    let attributes = (item.attrs.iter())
        .filter(|it| matches!(it.style, AttrStyle::Outer) && !it.path().is_ident("inline"));
    let (vis, unsafety) = (&item.vis, &item.sig.unsafety);
    quote! {
        #error
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #(#attributes)*
        #[track_caller]
        #vis #unsafety #function
    }
}

impl<'a> Kernel<'a> {
    fn new(
        krate: &'a Path,
        item: &'a ItemFn,
        options: TokenStream,
        parameters: &mut [Parameter<'_>],
    ) -> Result<Self> {
        signature::check(&item.sig)?;
        let errors = parameters.iter().filter_map(|it| it.kind.as_ref().err().cloned());
        if let Some(error) = errors.reduce(|mut all, next| {
            all.combine(next);
            all
        }) {
            return Err(error);
        }
        let options = Options::parse(options)?;
        let generics = &item.sig.generics;
        let is_open =
            options.instances.is_empty() && generics.lifetimes().count() < generics.params.len();
        let instances = match is_open {
            true => vec![Instance::default()],
            false => instances::enumerate(&options.instances, generics)?,
        };

        let constants = signature::constants(parameters, &options.constants)?;

        let mut kinds = Vec::new();
        for kind in parameters.iter_mut().flat_map(|it| &mut it.kind) {
            // The form may be a type parameter.
            if let Kind::Disjoint { form: Some(form), extents, .. } = kind {
                let mut form = (**form).clone();
                instances[0].apply_to_type(&mut form);
                *extents = Extents::of(&form);
            }
            kinds.push(kind.clone());
        }
        let mut labels = HashSet::new();
        let entry = |instance: Instance| {
            let mut kinds = kinds.clone();
            kinds.iter_mut().for_each(|kind| kind.change_types(|ty| instance.apply_to_type(ty)));
            let name = format!("{}{}", item.sig.ident.unraw(), instance.label());
            let numbers = options.numbers.map(|expr| instance.apply_to_expr(expr));
            Entry { label: unused(&mut labels, identifier(&name)), instance, kinds, numbers }
        };
        let entries = instances.into_iter().map(entry).collect();
        Ok(Self { krate, item, options, constants, kinds, is_open, entries })
    }

    fn name(&self) -> String {
        self.item.sig.ident.unraw().to_string()
    }
}

/// `app__maths__scale_f32_kernel` for `scale<f32>` in `app::maths`. The suffix keeps it clear of
/// PTX's and libm's own names.
fn symbol_in(module: &str, name: &str) -> String {
    let modules = module.split("::").filter(|it| !it.is_empty());
    let prefix: String = modules.map(|it| format!("{}__", it.trim_start_matches("r#"))).collect();
    identifier(&format!("{prefix}{name} kernel"))
}

/// `scale_f32_` for `scale<f32>`.
fn identifier(name: &str) -> String {
    let mut symbol = String::new();
    for letter in name.chars() {
        match letter {
            '_' | '0'..='9' | 'a'..='z' | 'A'..='Z' => symbol.push(letter),
            _ if !letter.is_ascii() => symbol += &format!("u{:x}", u32::from(letter)),
            _ if !symbol.ends_with('_') => symbol.push('_'),
            _ => {}
        }
    }
    symbol
}
