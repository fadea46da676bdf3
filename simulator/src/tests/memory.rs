use super::{assert_fails, assert_results, module, run};
use crate::{Memory, Shape};

#[test]
fn loads_extend_and_vectors_are_little_endian() {
    assert_results(&[
        ("st.u8 [%out], 0x80; ld.s8 %r0, [%out]", 0xFFFF_FF80),
        ("st.u8 [%out], 0x80; ld.global.nc.b8 %r0, [%out]", 0x80),
        ("st.v4.b16 [%out], {1, 2, 3, 4}; ld.v2.b32 {_, %r0}, [%out]", 0x4_0003),
        ("st.b32 [%out], 5; add.s64 %rd1, %out, 8; ld.b32 %r0, [%rd1+-8]", 5),
    ]);
}

#[test]
fn generic_addresses_reach_each_space() {
    for space in ["local", "shared"] {
        let start = format!(".{space} .b64 x; st.{space}.b64 [x], 9; cvta.{space}.u64 %rd1, x;");
        assert_results(&[
            (&format!("{start} ld.b64 %rd0, [%rd1]"), 9),
            (&format!("{start} cvta.to.{space}.u64 %rd1, %rd1; ld.{space}.b64 %rd0, [%rd1]"), 9),
            (&format!("{start} isspacep.global %p0, %rd1"), 0),
        ]);
        assert_fails("", &format!("{start} ld.b64 %rd0, [x];"), "out of bounds");
    }
}

#[test]
fn faults_are_errors() {
    assert_fails("", "ld.global.b32 %r0, [%out+8];", "out of bounds");
    assert_fails("", "st.b8 [%out+-1], 0;", "out of bounds");
    assert_fails("", "ld.global.b32 %r0, [%out+2];", "misaligned");
    assert_fails("", ".local .align 4 .b8 x[8]; ld.local.v2.b32 {%r0, %r1}, [x];", "misaligned");
    assert_fails(".const .b32 x = 1;", "cvta.const.u64 %rd1, x; st.b32 [%rd1], 2;", "constant");
}

#[test]
fn a_restored_stack_frees_what_was_allocated() {
    let start = "stacksave.u64 %rd1; alloca.u64 %rd2, 16, 8; st.local.b64 [%rd2+8], 3;";
    let load = "ld.local.b64 %rd0, [%rd2+8];";
    assert_eq!(run("", &format!("{start} {load}")).unwrap(), 3);
    assert_fails("", &format!("{start} stackrestore.u64 %rd1; {load}"), "out of bounds");
}

#[test]
fn initialisers_hold_addresses() {
    let bytes: Vec<_> =
        (0..8).map(|byte| format!("0xFF{}(generic(late)+8)", "00".repeat(byte))).collect();
    let items = format!(
        ".extern .const .align 8 .u64 late[3];
        .global .align 8 .u64 whole[1] = {{generic(late)+8}};
        .global .align 8 .u8 packed[8] = {{{}}};
        .visible .const .align 8 .u64 late[3] = {{1, 22}};",
        bytes.join(", ")
    );
    for (pointer, offset, expected) in [("whole", 0, 22), ("packed", 0, 22), ("whole", 8, 0)] {
        let body = format!("ld.global.u64 %rd1, [{pointer}]; ld.u64 %rd0, [%rd1+{offset}];");
        assert_eq!(run(&items, &body).unwrap(), expected, "{body}");
    }
}

#[test]
fn atomics_update_and_give_the_old_value() {
    for (update, expected) in [
        ("add.u32 %r1, [%out], 3", 8),
        ("min.s32 %r1, [%out], -1", 0xFFFF_FFFF),
        ("xor.b32 %r1, [%out], 1", 4),
        ("exch.b32 %r1, [%out], 2", 2),
        ("cas.b32 %r1, [%out], 5, 7", 7),
        ("cas.b32 %r1, [%out], 4, 7", 5),
        ("inc.u32 %r1, [%out], 5", 0),
        ("dec.u32 %r1, [%out], 5", 4),
        ("add.f32 %r1, [%out], 0f3F800000", 0x3F80_0000),
    ] {
        let body = format!(
            "st.b32 [%out], 5; atom.relaxed.gpu.global.{update};
            ld.b32 %r2, [%out]; mov.b64 %rd0, {{%r2, %r1}}"
        );
        assert_results(&[(&body, 5 << 32 | expected)]);
    }
}

#[test]
fn shared_memory_lasts_for_one_block() {
    let body = "
        atom.shared.exch.b32 %r0, [dynamic+4], 77;
        setp.eq.b32 %p0, %r0, 77;
        @%p0 red.global.add.u64 [%out], 1;
        ret;";
    let module = module(".extern .shared .align 16 .b8 dynamic[];", body).unwrap();
    let mut memory = Memory::default();
    let repeats = memory.buffer(&[0u64]);
    let shape = Shape { shared_bytes: 8, ..Shape::linear(2, 3) };
    module.run("test", shape, &[repeats.address()], &mut memory).unwrap();
    assert_eq!(memory.read(repeats), [4]);
}

#[test]
fn a_read_only_buffer_has_bounds_and_refuses_stores() {
    let mut memory = Memory::default();
    let table = memory.read_only(&[3u64, 4]);
    let mut run = |body: &str| {
        let body = format!("{body}; ret;");
        module("", &body)?.run("test", Shape::linear(1, 1), &[table.address()], &mut memory)
    };
    run("ld.global.u64 %rd0, [%out+8]; setp.ne.u64 %p0, %rd0, 4; @%p0 trap").unwrap();
    for (body, error) in
        [("ld.global.u64 %rd0, [%out+16]", "out of bounds"), ("st.u64 [%out], 1", "read-only")]
    {
        assert!(run(body).unwrap_err().to_string().contains(error), "{body}");
    }
}
