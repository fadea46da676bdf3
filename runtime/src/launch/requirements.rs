//! Lets generated code refuse a kernel for the value of a constant.
//!
//! An unmet bound gives an error in our own words, where a failed assertion would read "evaluation
//! panicked". `MET` is the verdict, and the other parameters are there for the message.

macro_rules! requirements {
    ($($function:ident, $bound:ident: $message:literal, $fix:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = "used here", note = $fix)]
        pub trait $bound<const MET: bool, const VALUE: u64> {}

        #[diagnostic::do_not_recommend]
        impl<T, const VALUE: u64> $bound<true, VALUE> for T {}

        pub const fn $function<T: $bound<MET, VALUE>, const MET: bool, const VALUE: u64>() {
            // Anyone can implement the trait.
            assert!(MET);
        }
    )*};
}

requirements! {
    require_same_size, SameSize:
        "`{Self}` has size {VALUE} on the GPU, but not on the host",
        "give it the same definition on both, with no `cfg` on the target and no SIMD types";
    require_same_alignment, SameAlignment:
        "`{Self}` has alignment {VALUE} on the GPU, but not on the host",
        "give it the same definition on both, with no `cfg` on the target and no SIMD types";
    require_same_definition, SameDefinition:
        "`{Self}`, or a type in it, has other fields or variants on the GPU than on the host",
        "give it the same definition on both, with no `cfg` on the target and no SIMD types";
    require_same_number, SameNumber:
        "this option is {VALUE} on the GPU, but not on the host",
        "give it the same definition on both, with no `cfg` on the target";
    require_few_parameters, FewParameters:
        "the parameters of a kernel can take up to {VALUE} bytes",
        "pass large data as `&[T]` or `&T`";
}
