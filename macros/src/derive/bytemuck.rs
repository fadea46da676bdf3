//! `#[derive(Pod)]` and `#[derive(Zeroable)]`, for crates that do not depend on bytemuck.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use crate::names::runtime_crate;

/// bytemuck's derive must be told where its crate is, by an attribute that no derive can add to its
/// input. So it runs on a copy of the type, which is then discarded: the `impl` names the original.
pub fn expand(name: &str, input: TokenStream) -> TokenStream {
    let krate = runtime_crate();
    let derive = Ident::new(name, Span::call_site());
    let path = quote!(#krate::__private::bytemuck).to_string();
    quote! {
        #[derive(#krate::__private::bytemuck::#derive)]
        #[bytemuck(crate = #path)]
        #[#krate::__private::discard]
        #input
    }
}
