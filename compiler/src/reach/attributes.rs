//! What becomes of attributes in the GPU's build, where the host's procedural macros are missing.

use std::ops::Range;

use super::config::Config;
use crate::param_impl;

/// They change the code, and the child compiler knows them.
const KEPT: [&str; 11] = [
    "inline",
    "repr",
    "cold",
    "track_caller",
    "macro_export",
    "macro_use",
    "default",
    "non_exhaustive",
    "link_name",
    "cfg",
    "cfg_attr",
];
/// They do not change what a function does.
const HARMLESS: [&str; 15] = [
    "doc",
    "allow",
    "expect",
    "warn",
    "deny",
    "forbid",
    "must_use",
    "deprecated",
    "rustfmt",
    "clippy",
    "diagnostic",
    "unsafe",
    "no_mangle",
    "export_name",
    "automatically_derived",
];
const BUILT_IN_DERIVES: [&str; 9] =
    ["Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"];

impl Config<'_> {
    /// The text for the attribute whose `#` is at `at`.
    pub fn translated_attribute(&self, at: usize) -> String {
        let tokens = &self.file.tokens;
        let is_inner = tokens.text(at + 1) == "!";
        let Some(open) = tokens.attribute_bracket(at) else { return String::new() };
        // A macro's pattern, or what it passes on, cannot be judged here.
        if tokens.contains(tokens.inside(open), "$")
            && !tokens.marks_host_function(open + 1)
            && tokens.text(open + 1) != "derive"
        {
            return tokens.source(at..tokens.next(open));
        }
        let translate = |attribute: Range<usize>| match tokens.text(attribute.start) {
            "cfg" if self.is_active(std::slice::from_ref(&attribute)) => None,
            "cfg" => Some("cfg(any())".to_owned()),
            "derive" if tokens.contains(attribute.clone(), "$") => Some(tokens.source(attribute)),
            "derive" => {
                let known: Vec<_> = self
                    .derives(&[attribute])
                    .into_iter()
                    .filter(|name| BUILT_IN_DERIVES.contains(name))
                    .collect();
                Some(format!("derive({})", known.join(", ")))
            }
            _ if tokens.marks_host_function(attribute.start) => Some("cfg(any())".to_owned()),
            name => KEPT.contains(&name).then(|| tokens.source(attribute)),
        };
        let mark = if is_inner { "#!" } else { "#" };
        self.attributes(at..at + 1)
            .into_iter()
            .filter_map(translate)
            .map(|text| format!("{mark}[{text}]"))
            .collect()
    }

    fn derives(&self, attributes: &[Range<usize>]) -> Vec<&'static str> {
        let tokens = &self.file.tokens;
        let lists = attributes.iter().filter(|it| tokens.text(it.start) == "derive");
        lists
            .flat_map(|it| tokens.list(tokens.inside(it.start + 1)))
            .filter_map(|path| tokens.word(path.end - 1))
            .collect()
    }

    /// The first attribute in `range` that must be a procedural macro.
    pub fn attribute_macro(&self, range: Range<usize>) -> Option<usize> {
        let is_known = |name| KEPT.contains(&name) || HARMLESS.contains(&name);
        self.attributes(range)
            .into_iter()
            .map(|it| it.start)
            .find(|&at| !is_known(self.file.tokens.text(at)))
    }

    /// What stands in for the derives of warplend and bytemuck on a type. `definition` gives the
    /// type's text after `cfg`.
    pub fn derived_impls(
        &self,
        attributes: Range<usize>,
        definition: impl FnOnce() -> String,
    ) -> String {
        let has_bytemuck = self.invocation.dependencies.contains("bytemuck");
        let mut derives = self.derives(&self.attributes(attributes));
        derives.retain(|&name| {
            matches!(name, "Value" | "Arguments")
                || has_bytemuck && matches!(name, "Pod" | "Zeroable")
        });
        let Some(mut input) = (!derives.is_empty())
            .then(definition)
            .and_then(|text| syn::parse_str::<syn::DeriveInput>(&text).ok())
        else {
            return String::new();
        };
        remove_inactive(&mut input.data);
        let (name, (parameters, arguments, bounds)) =
            (&input.ident, input.generics.split_for_impl());
        let tokens = derives.into_iter().map(|derive| match derive {
            "Value" => param_impl::value_impl(&input),
            "Arguments" => param_impl::param_impl(&input, &syn::parse_quote!(::__warplend)),
            "Pod" => quote::quote!(unsafe impl #parameters ::bytemuck::Pod for #name #arguments #bounds {}),
            _ => quote::quote!(unsafe impl #parameters ::bytemuck::Zeroable for #name #arguments #bounds {}),
        });
        tokens.map(|it| it.to_string().replace('\n', " ")).collect()
    }
}

/// Only conditions that fail are left in the text.
fn remove_inactive(data: &mut syn::Data) {
    let is_active =
        |attributes: &[syn::Attribute]| !attributes.iter().any(|it| it.path().is_ident("cfg"));
    let filter = |fields: &mut syn::Fields| match fields {
        syn::Fields::Named(syn::FieldsNamed { named: list, .. })
        | syn::Fields::Unnamed(syn::FieldsUnnamed { unnamed: list, .. }) => {
            *list =
                std::mem::take(list).into_iter().filter(|field| is_active(&field.attrs)).collect();
        }
        syn::Fields::Unit => {}
    };
    match data {
        syn::Data::Struct(data) => filter(&mut data.fields),
        syn::Data::Enum(data) => {
            data.variants = std::mem::take(&mut data.variants)
                .into_iter()
                .filter(|it| is_active(&it.attrs))
                .collect();
            data.variants.iter_mut().for_each(|variant| filter(&mut variant.fields));
        }
        syn::Data::Union(_) => {}
    }
}
