//! Tests on hand-written PTX.

mod arithmetic;
mod control;
mod launch;
mod memory;

use crate::{Memory, Module, Result, Shape};

/// A module whose entry point runs `body`, and then stores `%rd0` where `%out` points.
fn module(items: &str, body: &str) -> Result<Module> {
    Module::parse(&format!(
        ".version 8.0\n.target sm_75\n.address_size 64\n{items}
        .visible .entry test(.param .u64 .ptr .align 8 out) {{
            .reg .pred %p<4>; .reg .b16 %rs<4>; .reg .b32 %r<4>; .reg .b64 %rd<4>, %out;
            ld.param.u64 %out, [out];
            {body}
            st.global.u64 [%out], %rd0;
        }}"
    ))
}

/// What one thread leaves in `%rd0`.
fn run(items: &str, body: &str) -> Result<u64> {
    let mut memory = Memory::default();
    let out = memory.buffer(&[0u64]);
    let module = module(items, body)?.with_step_limit(100_000);
    module.run("test", Shape::linear(1, 1), &[out.address()], &mut memory)?;
    Ok(memory.read(out)[0])
}

/// What one thread leaves in `%rd0`, or in `%r0`, `%rs0` or `%p0` if `body` names no `%rd0`.
fn result_of(body: &str) -> u64 {
    let widenings = [
        ("%rd0", ""),
        ("%r0", "cvt.u64.u32 %rd0, %r0;"),
        ("%rs0", "cvt.u64.u16 %rd0, %rs0;"),
        ("%p0", "selp.b64 %rd0, 1, 0, %p0;"),
    ];
    let (_, widening) = widenings.iter().find(|(register, _)| body.contains(register)).unwrap();
    run("", &format!("{body}; {widening}")).unwrap()
}

#[track_caller]
fn assert_results(cases: &[(&str, u64)]) {
    for &(body, expected) in cases {
        let result = result_of(body);
        assert!(result == expected, "`{body}` gave {result:#x}, not {expected:#x}");
    }
}

#[track_caller]
fn assert_fails(items: &str, body: &str, reason: &str) {
    let error = run(items, body).expect_err(body).to_string();
    assert!(error.contains(reason), "{error}");
}
