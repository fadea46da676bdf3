//! Makes PTX from IR that LLVM's NVPTX back end would get wrong, or die on.

use super::{Backend, cycles, lowering};
use crate::child::Arch;
use crate::{Error, Toolchain};

/// The PTX for `ir`, or `None` if the compiler's own is right.
///
/// The compiler writes the IR before it tries to write PTX, so call this even if it then died. The
/// IR must define the [`needed_helpers`](lowering::needed_helpers).
pub fn mend(toolchain: &Toolchain, arch: Arch<'_>, ir: &str) -> Result<Option<String>, Error> {
    let lowered = lowering::lower(ir);
    let ir = lowered.as_deref().unwrap_or(ir);
    let reason = match cycles::cut(ir) {
        Some(_) => "statics that refer to each other",
        None if lowered.is_some() => "float `%` and casts between floats and 128-bit integers",
        None => return Ok(None),
    };
    let failed = |cause| Error::new(format!("{reason} need LLVM as a library, but {cause}"));
    Backend::new(toolchain, arch).and_then(|backend| emit(&backend, ir)).map(Some).map_err(failed)
}

/// The PTX for IR that has been [lowered](lowering::lower).
pub fn emit(backend: &Backend, ir: &str) -> Result<String, Error> {
    match cycles::cut(ir) {
        Some(cut) => cut.rejoin(&backend.emit(&cut.ir)?),
        None => backend.emit(ir),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mended(ir: &str) -> Option<String> {
        let ir = format!("target triple = \"{}\"\n{ir}", crate::child::TARGET);
        mend(&Toolchain::on_path().unwrap(), Arch("sm_75"), &ir).unwrap()
    }

    #[test]
    fn ordinary_ir_is_left_to_the_compiler() {
        assert_eq!(mended("@a = constant i8 1\n@b = constant ptr @a\n"), None);
    }

    #[test]
    fn a_remainder_becomes_a_call() {
        let ir = "declare float @__warplend_frem_float(float, float)
define float @f(float %a, float %b) {
  %r = frem float %a, %b
  ret float %r
}";
        let ptx = mended(ir).unwrap();
        assert!(ptx.lines().any(|it| it.contains("call") && it.contains("__warplend_frem_float")));
    }

    #[test]
    fn a_static_in_a_cycle_is_declared_before_its_first_use() {
        let ir = "@RED.0 = internal constant <{ i64, ptr }> <{ i64 1, ptr @GREEN }>, align 8
@GREEN = internal constant <{ i64, ptr }> <{ i64 2, ptr @RED.0 }>, align 8
";
        let ptx = mended(ir).unwrap();
        let variables: Vec<_> = ptx.lines().filter(|line| line.contains(".global")).collect();
        assert_eq!(
            variables,
            [
                ".extern .global .align 8 .u64 RED_$_0[2];",
                ".global .align 8 .u64 GREEN[2] = {2, generic(RED_$_0)};",
                ".visible .global .align 8 .u64 RED_$_0[2] = {1, generic(GREEN)};",
            ]
        );
    }
}
