//! LLVM's own passes, which run between ours.

use crate::ir::Passes;

/// This is the half of `-O3` that only simplifies: it unrolls small loops completely, and no others.
/// It ends with loops in the form that our passes need: one way in, one way back, and phis for all
/// values that are used after them.
const SIMPLIFY: Passes<'_> =
    Passes::for_gpu("thinlto-pre-link<O3>,globaldce,function(loop-simplify,lcssa)");

/// LLVM threads no jumps for a GPU, and so leaves the `Option` of every iterator in its loop. It
/// copies no block in which threads meet, whatever the target.
pub const UNTANGLE: &[Passes<'_>] = &[
    Passes::for_gpu("function(instcombine<no-verify-fixpoint>,simplifycfg)"),
    Passes::for_no_target("function(jump-threading,simplifycfg,loop(loop-rotate),jump-threading)"),
    SIMPLIFY,
];

pub const UNROLL: &[Passes<'_>] = &[
    Passes::for_gpu(
        "function(instcombine<no-verify-fixpoint>,simplifycfg,loop(indvars,loop-unroll-full),sroa)",
    ),
    SIMPLIFY,
];

/// Cleans up after our passes. It also makes one branch of `a && b`, as nvcc does, so that a thread
/// reads its indices at once.
pub const TIDY: &[Passes<'_>] = &[Passes::for_gpu(
    "function(simplifycfg,early-cse,instcombine<no-verify-fixpoint>,correlated-propagation,\
     loop-mssa(licm),loop(indvars,loop-deletion),gvn,instcombine<no-verify-fixpoint>,\
     simplifycfg<bonus-inst-threshold=8>,adce)",
)];

/// Addresses sink to where they are used, and so hold no register through a loop before that.
/// Nothing here combines instructions, which would undo the narrowing.
pub const FINISH: &[Passes<'_>] = &[Passes::for_gpu("always-inline,function(adce,sink),globaldce")];
