//! Checks that the compiler adds to a kernel's finished PTX.
//!
//! Whether they are needed depends on the whole kernel, which no primitive can see. Added this
//! late, they cost other kernels nothing.

mod atomics;
mod collectives;

use core::mem::offset_of;

use crate::abi::{LaunchState, Report};

pub use atomics::guard_atomics;
pub use collectives::CollectiveGuards;

/// What a guard has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    StackOverflow = 1,
    MixedCollectives = 2,
}

impl Violation {
    pub(crate) fn from_code(code: u32) -> Option<Self> {
        [Self::StackOverflow, Self::MixedCollectives].into_iter().find(|&it| it as u32 == code)
    }

    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::StackOverflow => {
                "the thread has run out of stack; recurse less deeply, or give each thread more \
                 bytes, up to 512 KiB, as in `#[kernel(stack = 16384)]`"
            }
            Self::MixedCollectives => {
                "threads that wait for each other are in different barriers or collectives; all \
                 must make the same calls in the same order. `WARPLEND_DEVICE=cpu` shows the lines"
            }
        }
    }

    /// The label that a guard branches to.
    pub fn label(self) -> String {
        format!("$warplend_{self:?}")
    }

    /// Adds the code at [`label`](Self::label) to the end of a function. It reports a panic and
    /// ends the thread, with no call and no stack.
    pub fn add_handler(self, function: &mut String) {
        let mut code = format!(
            "{label}:
\t{{ .reg .b64 state, tag, report; .reg .b32 word; .reg .pred is_late;
\tld.volatile.shared.u64 state, [__warplend_header];
\tld.volatile.shared.u64 tag, [__warplend_header+8];
\tatom.exch.relaxed.gpu.global.b32 word, [state+{failed}], 1;
\tsetp.ne.u32 is_late, word, 0;
\t@is_late exit;
\tld.global.u64 report, [state+{report}];
\tst.global.u32 [report+{tag}], tag;
",
            label = self.label(),
            failed = offset_of!(LaunchState, failed),
            report = offset_of!(LaunchState, report),
            tag = offset_of!(Report, tag),
        );
        let mut store = |offset: usize, value: String| {
            code += &format!("\tmov.u32 word, {value}; st.global.u32 [report+{offset}], word;\n");
        };
        store(offset_of!(Report, status), Report::PANICKED.to_string());
        store(offset_of!(Report, violation), (self as u32).to_string());
        for (index, axis) in ["x", "y", "z"].into_iter().enumerate() {
            store(offset_of!(Report, block) + 4 * index, format!("%ctaid.{axis}"));
            store(offset_of!(Report, thread) + 4 * index, format!("%tid.{axis}"));
        }
        code += "\texit; }\n";
        let closing_brace = function.rfind('}').unwrap_or(function.len());
        function.insert_str(closing_brace, &code);
    }
}
