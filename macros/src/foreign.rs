//! `#[foreign]`: a launch function for PTX that another compiler made.

use crate::param_kind::Kind;
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::{Error, Expr, FnArg, ForeignItemFn, LitStr, Result, Type};

use crate::names::{Names, runtime_crate};
use crate::wrapper::Wrapper;

pub fn expand(options: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let ForeignItemFn { attrs, vis, sig, .. } = syn::parse2(tokens.clone())?;
    let mut ptx = None::<Expr>;
    let mut entry = sig.ident.to_string();
    let mut is_rust_cuda = false;
    let parser = syn::meta::parser(|option| {
        match option.path.require_ident()?.to_string().as_str() {
            "ptx" => ptx = Some(option.value()?.parse()?),
            "entry" => entry = option.value()?.parse::<LitStr>()?.value(),
            "rust_cuda" => is_rust_cuda = true,
            _ => {
                return Err(
                    option.error("unknown option; the options are `ptx`, `entry` and `rust_cuda`")
                );
            }
        }
        Ok(())
    });
    parser.parse2(options)?;
    let refuse = |message| Error::new(sig.ident.span(), message);
    let ptx = ptx
        .ok_or_else(|| refuse("name the PTX, as in `#[foreign(ptx = include_str!(\"k.ptx\"))]`"))?;
    if sig.unsafety.is_none() || !sig.generics.params.is_empty() {
        return Err(refuse(
            "nothing can check foreign PTX, so declare it as an `unsafe fn`, with no generic parameters",
        ));
    }

    let krate = runtime_crate();
    let call = Wrapper::call();
    let private = quote!(#krate::__private);
    let mut wrapper = Wrapper::new(&krate, Names::avoiding(tokens), &sig.generics);
    let mut checks = TokenStream::new();
    for input in &sig.inputs {
        let FnArg::Typed(parameter) = input else {
            return Err(refuse("a kernel is a free function"));
        };
        let name = wrapper.variable(&parameter.pat);
        let slice = if let Type::Reference(it) = &*parameter.ty
            && let Type::Slice(slice) = &*it.elem
        {
            Some((it.mutability, &slice.elem))
        } else {
            None
        };
        if let (Some((Some(_), element)), true) = (slice, is_rust_cuda) {
            let (ty, value) = wrapper.output(&name, quote!(#name), "Out", element);
            wrapper.push(&name, ty, quote!(#private::Call::cells::<#element>(&mut #call, #value)));
            continue;
        }
        let kind = Kind::of(&parameter.ty)?;
        match &kind {
            Kind::Value(ty) if is_rust_cuda => {
                checks.extend(quote!(#private::require_device_copy::<#ty>();))
            }
            Kind::Value(ty) => checks.extend(quote!(#private::require_value::<#ty>();)),
            Kind::Slice(_) if is_rust_cuda => {}
            Kind::Pointer(_) | Kind::Scalar(_) | Kind::Arena => {}
            _ => {
                return Err(Error::new_spanned(
                    &parameter.ty,
                    "foreign PTX takes values, `*const T`, `*mut T`, `&T` and `Arena`, and with `rust_cuda` also slices",
                ));
            }
        }
        wrapper.add(&name, &kind);
    }
    let symbol = Literal::c_string(
        &std::ffi::CString::new(&*entry).map_err(|_| refuse("the entry's name holds a NUL"))?,
    );
    let kernel = quote!({
        static __WARPLEND_KERNEL: #private::Kernel = {
            #checks
            #private::Kernel::new(#private::Spec {
                name: #entry, symbol: #symbol, ptx: ::core::option::Option::Some(::core::concat!(#ptx, "\0")), foreign: true, ..#private::Spec::DEFAULT
            })
        };
        &__WARPLEND_KERNEL
    });
    let function = wrapper.finish(&sig.ident, quote!(), Some(kernel));
    Ok(
        quote!(#[allow(clippy::too_many_arguments)] #(#attrs)* #[track_caller] #vis unsafe #function),
    )
}
