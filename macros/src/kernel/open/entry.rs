//! The PTX entry point of one instance.

use proc_macro2::{Ident, Span};
use quote::{format_ident, quote};
use warplend_compiler::{Entry, INSTANCE_TYPE, Instance, Request};

use super::agreement;
use crate::kernel::{Kernel, device};

/// `kernel` is parsed from the instance's declaration. An error is about one of its options.
pub fn request(
    kernel: &Kernel<'_>,
    instance: &Instance,
    symbol: String,
) -> Result<Request, String> {
    let numbers = agreement::numbers(kernel);
    if numbers.len() != instance.numbers.len() {
        return Err("its declaration cannot be read back; report this to warplend".to_owned());
    }
    let mut values = numbers.iter().zip(&instance.numbers).filter(|(it, _)| it.is_option);
    let values = kernel.options.numbers.map(|_| values.next().map_or(0, |(_, &value)| value));
    let options = kernel.options.numbers.check(&values).map_err(|error| error.to_string())?;

    let krate = kernel.krate;
    let ty = Ident::new(INSTANCE_TYPE, Span::call_site());
    let abi = quote!(#krate::__private::abi);
    let mut inputs = vec![quote!(__warplend_header: #abi::Header)];
    let mut starts = Vec::new();
    let mut constants = Vec::new();
    let mut fixed = Vec::new();
    for (index, (kind, &words)) in kernel.kinds.iter().zip(&instance.numbers).enumerate() {
        // A parameter of no words would vanish from the PTX, so it is not declared.
        if !kind.takes_argument() {
            starts.push(quote!(::core::ptr::dangling()));
            continue;
        }
        let name = format_ident!("__warplend_words{index}");
        let words = words as usize;
        if let Some(number) = kernel.constants.iter().position(|&it| it == index) {
            constants.push(inputs.len());
            fixed.push(
                quote!(let #name = #abi::Words([#abi::Word::new(#abi::constant::<#number>())]);),
            );
        }
        inputs.push(quote!(#name: #abi::Words<#words>));
        starts.push(quote!(#abi::Words::start(&#name)));
    }
    let function = format_ident!("__warplend_{symbol}");
    let enter = device::enter(kernel, &options);
    let glue = quote! {
        const _: () = #abi::require_send::<#ty>();
        #[unsafe(export_name = #symbol)]
        pub unsafe extern "ptx-kernel" fn #function(#(#inputs),*) {
            let mut __warplend_frame = #enter;
            #(#fixed)*
            unsafe { <#ty as #abi::Open>::run(&[#(#starts),*], &mut __warplend_frame) };
            #abi::Frame::leave(__warplend_frame);
        }
    };
    let layouts = (0..numbers.len()).map(|index| quote!(<#ty as #abi::Open>::NUMBERS[#index]));
    let entry = Entry {
        symbol,
        instance: instance.label(),
        glue,
        parameters: inputs.len(),
        constants,
        layouts: layouts.collect(),
    };
    Ok(device::request(kernel, vec![entry], &options))
}
