use super::{assert_fails, assert_results, module, run};
use crate::{Memory, Shape};

const FACTORIAL: &str = "
    .func (.param .b64 result) factorial(.param .b64 n);
    .func (.param .b64 result) factorial(.param .b64 n) {
        .reg .pred %p; .reg .b64 %n, %rest;
        ld.param.b64 %n, [n];
        mov.b64 %rest, 1;
        setp.eq.b64 %p, %n, 1;
        @%p bra done;
        {
            .param .b64 n; .param .b64 result;
            sub.s64 %rest, %n, 1;
            st.param.b64 [n], %rest;
            call.uni (result), factorial, (n);
            ld.param.b64 %rest, [result];
        }
    done:
        mul.lo.s64 %n, %n, %rest;
        st.param.b64 [result], %n;
        ret;
    }
    .global .align 8 .u64 table[2] = {0, factorial};";

/// Calls the function whose address is at `offset` in the table.
fn call_through_table(offset: u32, argument_type: &str, argument: u32) -> String {
    format!(
        "ld.global.u64 %rd1, [table+{offset}];
        .param .{argument_type} a; .param .b64 r;
        st.param.{argument_type} [a], {argument};
        shape : .callprototype (.param .b64 _) _ (.param .b64 _);
        call (r), %rd1, (a), shape;
        ld.param.b64 %rd0, [r];"
    )
}

#[test]
fn calls_may_be_indirect_and_recursive() {
    assert_eq!(run(FACTORIAL, &call_through_table(8, "b64", 5)).unwrap(), 120);
}

#[test]
fn bad_calls_are_errors() {
    assert_fails(FACTORIAL, &call_through_table(0, "b64", 5), "no function at 0x0");
    assert_fails(FACTORIAL, &call_through_table(8, "b32", 5), "does not match");
    assert_fails(FACTORIAL, &call_through_table(8, "b64", 0), "nested more than");
    assert_fails(
        ".extern .func malloc();",
        "call malloc, ();",
        "`malloc` is used, but not defined",
    );
}

#[test]
fn branches_follow_guards_tables_and_scopes() {
    let table = "t: .branchtargets a, b; mov.b64 %rd0, 0; brx.idx %r1, t;
        a: add.s64 %rd0, %rd0, 1; b: add.s64 %rd0, %rd0, 10";
    assert_results(&[
        (&format!("mov.b32 %r1, 0; {table}"), 11),
        (&format!("mov.b32 %r1, 1; {table}"), 10),
        ("mov.b32 %r0, 0; l: add.s32 %r0, %r0, 3; setp.gt.u32 %p1, %r0, 10; @!%p1 bra l", 12),
        ("mov.b32 %r0, 1; { bra l; mov.b32 %r0, 2; l: } { bra l; bar.sync 0; l: }", 1),
        ("mov.b64 %rd0, 7; exit", 0),
    ]);
    assert_fails("", &format!("mov.b32 %r1, 2; {table};"), "there are 2 targets");
    assert_fails("", "l: bra l;", "still running");
    assert_fails("", "trap;", "trapped");
}

#[test]
fn threads_run_in_order_and_print() {
    let items = "
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 text[6] = {37, 100, 37, 117, 32};";
    let body = "
        .local .align 8 .b8 values[8]; .param .b64 a; .param .b64 b; .param .b32 count;
        mov.u32 %r0, %ctaid.y; mov.u32 %r1, %tid.z;
        neg.s32 %r0, %r0;
        st.local.v2.u32 [values], {%r0, %r1};
        cvta.global.u64 %rd1, text; st.param.b64 [a], %rd1;
        cvta.local.u64 %rd1, values; st.param.b64 [b], %rd1;
        call.uni (count), vprintf, (a, b);";
    let mut memory = Memory::default();
    let out = memory.buffer(&[0u64]);
    let shape = Shape { blocks: [1, 2, 1], threads: [1, 1, 2], shared_bytes: 0 };
    let printed = module(items, body).unwrap().run("test", shape, &[out.address()], &mut memory);
    assert_eq!(printed.unwrap(), "00 01 -10 -11 ");
}
