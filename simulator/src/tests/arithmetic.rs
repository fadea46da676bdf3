use super::{assert_fails, assert_results, result_of};

#[test]
fn integers_wrap_and_respect_their_sign() {
    assert_results(&[
        ("add.s16 %rs0, 0xFFFF, 2", 1),
        ("sub.s32 %r0, 1, 2", 0xFFFF_FFFF),
        ("mul.hi.u64 %rd0, -1, -1", u64::MAX - 1),
        ("mul.hi.s64 %rd0, -1, 5", u64::MAX),
        ("mul.wide.s16 %r0, -2, 3", -6i32 as u32 as u64),
        ("mad.wide.u32 %rd0, -1, 2, 0x100000000", 0x2_FFFF_FFFE),
        ("div.s32 %r0, -7, 2", -3i32 as u32 as u64),
        ("rem.s64 %rd0, -7, 2", u64::MAX),
        ("min.s32 %r0, -1, 1", 0xFFFF_FFFF),
        ("min.u32 %r0, -1, 1", 1),
        ("abs.s16 %rs0, -5", 5),
        ("mov.u32 %r0, 2*3", 6),
        ("div.u32 %r0, 1, 0", 0xCDCD_CDCD),
    ]);
}

#[test]
fn carries_and_borrows_pass_along_a_chain() {
    assert_results(&[
        ("add.cc.s64 %rd1, -1, 1; addc.s64 %rd0, 2, 3", 6),
        ("add.cc.s64 %rd1, -2, 1; addc.s64 %rd0, 2, 3", 5),
        ("add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 0, 0", 1),
        ("sub.cc.s64 %rd1, 0, 1; subc.cc.s64 %rd0, 5, 2", 2),
        ("mad.lo.cc.u32 %r1, -1, 1, 1; madc.hi.u32 %r0, -1, 4, 10", 14),
    ]);
}

#[test]
fn shifts_clamp_and_fields_extend() {
    assert_results(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shl.b64 %rd0, 1, 64", 0),
        ("shr.s16 %rs0, 0x8000, 99", 0xFFFF),
        ("shr.u32 %r0, -1, 28", 15),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3),
        ("shf.r.clamp.b32 %r0, 7, 9, 33", 9),
        ("bfe.u32 %r0, 0xABCD, 4, 8", 0xBC),
        ("bfe.s32 %r0, 0xABCD, 4, 8", 0xFFFF_FFBC),
        ("bfe.s32 %r0, 0x80000000, 28, 8", 0xFFFF_FFF8),
        ("bfe.s32 %r0, -1, 3, 0", 0),
        ("bfi.b32 %r0, 0x1FF, 0xA000A, 4, 8", 0xA0FFA),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8704U", 0xFF77_8044),
        ("clz.b32 %r0, 1", 31),
        ("popc.b64 %r0, -1", 64),
        ("brev.b32 %r0, 1", 1 << 31),
        ("mov.pred %p1, -1; not.pred %p0, %p1", 0),
        ("mov.b64 {_, %r1}, 0x500000007; mov.b64 %rd0, {%r1, 9}", 0x9_0000_0005),
    ]);
}

#[test]
fn comparisons_know_signs_and_nan() {
    assert_results(&[
        ("setp.lt.s32 %p0, -1, 0", 1),
        ("setp.lt.u32 %p0, -1, 0", 0),
        ("setp.ne.f32 %p0, 0f7FC00000, 0f00000000", 0),
        ("setp.neu.f32 %p0, 0f7FC00000, 0f00000000", 1),
        ("setp.nan.f32 %p0, 0f7FC00000, 0f00000000", 1),
        ("setp.eq.f32 %p0, 0f80000000, 0f00000000", 1),
        ("setp.eq.b32 %p1|%p0, 1, 2", 1),
        ("mov.pred %p1, 1; setp.eq.and.b32 %p0, 1, 1, !%p1", 0),
    ]);
}

#[test]
fn floats_have_the_gpus_special_cases() {
    assert_results(&[
        ("min.f32 %r0, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.f32 %r0, 0f7FC00000, 0f3F800000", 0x3F80_0000),
        ("max.NaN.f32 %r0, 0f7FC00000, 0f3F800000", 0x7FFF_FFFF),
        ("copysign.f32 %r0, 0fBF800000, 0f40000000", 0xC000_0000),
        ("add.rn.f32 %r0, 0f00000001, 0f00000001", 2),
        ("add.rn.ftz.f32 %r0, 0f00000001, 0f00000001", 0),
        ("add.sat.f32 %r0, 0f3F800000, 0f3F800000", 0x3F80_0000),
        ("mov.b16 %rs1, 0x3E00; mul.rn.f16 %rs0, %rs1, %rs1", 0x4080),
    ]);
}

#[test]
fn conversions_round_and_saturate() {
    assert_results(&[
        ("cvt.rni.s32.f32 %r0, 0f40200000", 2),
        ("cvt.rmi.s32.f32 %r0, 0fBF000000", 0xFFFF_FFFF),
        ("cvt.rpi.f32.f32 %r0, 0f3F000000", 0x3F80_0000),
        ("cvt.rzi.u16.f32 %rs0, 0f7F800000", 0xFFFF),
        ("cvt.rzi.u32.f32 %r0, 0fBF800000", 0),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000", 0),
        ("cvt.rzi.s64.f32 %rd0, 0f7FC00000", 1 << 63),
        ("cvt.rz.f32.u32 %r0, -1", 0x4F7F_FFFF),
        ("cvt.rm.f32.s32 %r0, -16777217", 0xCB80_0001),
        ("cvt.rz.f32.f64 %r0, 0d7FE0000000000000", 0x7F7F_FFFF),
        ("cvt.rp.f32.f64 %r0, 0d0000000000000001", 1),
        ("cvt.rn.f16.f32 %rs0, 0f477FF000", 0x7C00),
        ("cvt.rn.f16x2.f32 %r0, 0f3F800000, 0fC0000000", 0x3C00_C000),
        ("cvt.f32.f16 %r0, 0x8001", 0xB380_0000),
        ("cvt.s32.s8 %r0, 0x180", 0xFFFF_FF80),
        ("cvt.u8.u32 %rs0, 0x1FF", 0xFF),
        ("cvt.sat.s8.s32 %rs0, 300", 127),
    ]);
}

#[test]
fn rounding_to_nearest_agrees_with_the_hosts() {
    let mut state = 1u64;
    for round in 0..500 {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let integer = state >> (round % 64);
        // From below the least `f32` to above the greatest.
        let double = f64::from_bits(state >> 12 | (860 + round * 3 / 5) << 52);
        let [a, b] = [state >> 32, state >> 7].map(|it| f32::from_bits(it as u32 & 0xBFFF_FFFF));
        let pair = format!("0f{:08X}, 0f{:08X}", a.to_bits(), b.to_bits());
        for (body, expected) in [
            (format!("cvt.rn.f32.u64 %r0, {integer}"), integer as f32),
            (format!("cvt.rn.f32.f64 %r0, 0d{:016X}", double.to_bits()), double as f32),
            (format!("mul.rn.f32 %r0, {pair}"), a * b),
            (format!("div.rn.f32 %r0, {pair}"), a / b),
            (format!("fma.rn.f32 %r0, {pair}, 0f{:08X}", (-a * b).to_bits()), a.mul_add(b, -a * b)),
        ] {
            assert_eq!(result_of(&body), u64::from(expected.to_bits()), "{body}");
        }
        let signed = state as i64 >> (round % 64);
        assert_eq!(result_of(&format!("cvt.rn.f64.s64 %rd0, {signed}")), (signed as f64).to_bits());
    }
}

#[test]
fn what_is_not_known_is_an_error_that_names_it() {
    for instruction in [
        "bar.sync 0;",
        "add.rz.f32 %r0, %r1, %r2;",
        "add.sat.s32 %r0, %r1, %r2;",
        "prmt.b32.f4e %r0, %r1, %r2, %r3;",
        "add.s32 %r0, %r1;",
        "mov.u32 %r0, %clock;",
        "mov.f32 %r0, 1.5;",
        "mov.f64 %rd0, 0f3F800000;",
    ] {
        assert_fails("", instruction, &format!("`{instruction}`: the simulator does not know"));
    }
}
