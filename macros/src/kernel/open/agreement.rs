//! What the host's and the GPU's build of an instance must agree on.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse_quote;
use warplend_compiler::{BUNDLE_FIELD, Field, Instance, Module, VALUE_FIELD};

use crate::kernel::Kernel;
use crate::kernel::instances::display;
use crate::param_kind::Kind;

const SAME_DEFINITION: &str =
    "give it the same definition on both, with no `cfg` on the target and no SIMD types";

/// A constant `usize` expression, which may use the kernel's generic parameters.
pub struct Number {
    pub expr: TokenStream,
    /// What an error calls the number, such as "the size of `T`".
    subject: String,
    pub is_option: bool,
}

/// The words of each parameter come first, and the options in their usual order.
pub fn numbers(kernel: &Kernel<'_>) -> Vec<Number> {
    let krate = kernel.krate;
    let forever = parse_quote!('static);
    let number = |expr, subject| Number { expr, subject, is_option: false };
    let words = |(index, kind): (usize, &Kind)| {
        number(
            kind.words(krate, &forever),
            format!("the number of words of parameter {}", index + 1),
        )
    };
    let mut numbers: Vec<_> = kernel.kinds.iter().enumerate().map(words).collect();
    for kind in &kernel.kinds {
        if let Some(ty) = kind.data() {
            let name = display(ty);
            numbers.push(number(
                quote!(::core::mem::size_of::<#ty>()),
                format!("the size of `{name}`"),
            ));
            numbers.push(number(
                quote!(::core::mem::align_of::<#ty>()),
                format!("the alignment of `{name}`"),
            ));
        } else if let Kind::Struct(written) = kind {
            let ty = kind.ty(krate, &forever);
            let expr = quote!(<#ty as #krate::__private::abi::Param<'static>>::FINGERPRINT);
            numbers.push(number(expr, format!("the fingerprint of `{}`", display(written))));
        }
    }
    kernel.options.numbers.map(|it| {
        let expr = quote!((#it) as ::core::primitive::usize);
        let subject = format!("`{}`", display(it));
        numbers.push(Number { expr, subject, is_option: true });
    });
    // The IR would not write out numbers that are all zero.
    numbers.push(number(quote!(1), String::new()));
    numbers
}

/// Says what is wrong if the GPU cannot read the instance's arguments as the host writes them.
pub fn check(
    kernel: &Kernel<'_>,
    instance: &Instance,
    module: &Module,
    fields: &[Field],
) -> Result<(), String> {
    // A type's size explains more than the words that follow from it.
    let mut order: Vec<_> = numbers(kernel).into_iter().enumerate().collect();
    order.rotate_left(kernel.kinds.len());
    for (index, Number { subject, .. }) in order {
        let (host, gpu) = (instance.numbers[index], module.layouts[index]);
        if host != gpu {
            return Err(format!(
                "{subject} is {gpu} on the GPU, but {host} on the host; {SAME_DEFINITION}"
            ));
        }
    }
    for (index, kind) in kernel.kinds.iter().enumerate() {
        let (prefix, ty) = match kind {
            Kind::Value(ty) => (VALUE_FIELD, display(ty)),
            // Its fingerprint has been compared, which misses only what a `cfg` changes.
            Kind::Struct(ty) if module.has_gpu_definitions => (BUNDLE_FIELD, display(ty)),
            _ => continue,
        };
        let is_it = |field: &&Field| field.name == format!("{prefix}{index}");
        let Some((host, gpu)) = instance.fields.iter().find(is_it).zip(fields.iter().find(is_it))
        else {
            return Err(format!("warplend cannot see the definition of `{ty}`; report this"));
        };
        if prefix == VALUE_FIELD && host.has_pointer {
            return Err(format!(
                "`{ty}` holds a reference or a pointer, so it cannot be passed to a kernel by \
                 value; pass buffers as `&[T]`, `Disjoint<T>` or `Cells<T>`"
            ));
        } else if host != gpu {
            return Err(format!(
                "`{ty}`, or a type in it, has other fields or variants on the GPU than on the \
                 host; {SAME_DEFINITION}"
            ));
        }
    }
    Ok(())
}
