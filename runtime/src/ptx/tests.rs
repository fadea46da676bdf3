use super::Comparison::{Less, NotEqual};
use super::Type::{F32, F64, Predicate, S32, U32, U64};
use super::{Address, Builder, Instruction, Register, Type};

/// Declares `%r1`, `%r2` and so on.
fn builder_with<const N: usize>(types: [Type; N]) -> (Builder, [Register; N]) {
    let mut ptx = Builder::default();
    let registers = types.map(|ty| ptx.register(ty));
    (ptx, registers)
}

/// The lines of the body, apart from declarations.
fn code(ptx: Builder) -> Vec<String> {
    let module = ptx.finish("kernel", 8);
    module.lines().filter(|line| !line.starts_with(['.', '{', '}'])).map(String::from).collect()
}

#[test]
fn the_type_chooses_the_opcode_and_the_form_of_a_literal() {
    let (mut ptx, [single, double, integer, flag]) = builder_with([F32, F64, S32, Predicate]);
    ptx.set(single, single * 1.0);
    ptx.set(double, double * 1.0);
    ptx.set(integer, integer * -1);
    ptx.set(flag, single.compare(NotEqual, single));
    ptx.set(flag, integer.compare(NotEqual, 0));
    let expected = [
        "mul.rn.f32 %r1, %r1, 0f3F800000;",
        "mul.rn.f64 %r2, %r2, 0d3FF0000000000000;",
        "mul.lo.s32 %r3, %r3, -1;",
        "setp.neu.f32 %r4, %r1, %r1;",
        "setp.ne.s32 %r4, %r3, 0;",
    ];
    assert_eq!(code(ptx), expected);
}

#[test]
fn a_condition_guards_its_body_alone() {
    let (mut ptx, [count]) = builder_with([U32]);
    let again = ptx.label("AGAIN");
    ptx.place(again);
    ptx.when(count.compare(Less, 8), |ptx| {
        ptx.set(count, count + 1);
        ptx.jump(again);
    });
    ptx.exit();
    let expected = [
        "AGAIN_2:",
        "setp.lt.u32 %r3, %r1, 8;",
        "@%r3 add.u32 %r1, %r1, 1;",
        "@%r3 bra AGAIN_2;",
        "ret;",
    ];
    assert_eq!(code(ptx), expected);
}

#[test]
fn rows_and_elements_are_counted_in_the_type_of_the_address() {
    let (mut ptx, [pointer, index, x, y]) = builder_with([U64, U32, F64, F64]);
    let row = ptx.row(Address::global(F64, pointer), index, 4);
    ptx.load_pack(&[x, y], row.element(2));
    let expected = ["mad.wide.u32 %r5, %r2, 32, %r1;", "ld.global.v2.f64 {%r3, %r4}, [%r5+16];"];
    assert_eq!(code(ptx), expected);
}

#[test]
#[should_panic(expected = "expected an operand of type f32")]
fn operands_of_one_size_but_two_types_are_refused() {
    let (_, [float, integer]) = builder_with([F32, U32]);
    _ = float + integer;
}

#[test]
#[should_panic(expected = "expected an operand of type f64")]
fn a_destination_of_another_type_is_refused() {
    let (mut ptx, [single, double]) = builder_with([F32, F64]);
    ptx.set(single, double.sqrt());
}

#[test]
#[should_panic(expected = "expected an operand of type f32")]
fn a_store_of_another_type_is_refused() {
    let (mut ptx, [pointer, double]) = builder_with([U64, F64]);
    ptx.store(Address::global(F32, pointer), double);
}

#[test]
#[should_panic(expected = "expected an operand of type u32")]
fn a_literal_out_of_range_is_refused() {
    _ = Instruction::copy(U32, -1);
}

#[test]
#[should_panic(expected = "`sqrt.rn` does not take the type s32")]
fn an_operation_that_the_type_lacks_is_refused() {
    let (_, [integer]) = builder_with([S32]);
    _ = integer.sqrt();
}

#[test]
#[should_panic(expected = "`when` does not take the type u32")]
fn a_number_is_no_condition() {
    let (mut ptx, [number]) = builder_with([U32]);
    ptx.when(number, Builder::exit);
}

#[test]
#[should_panic(expected = "`when` cannot nest")]
fn an_inner_condition_cannot_replace_an_outer_one() {
    let (mut ptx, [outer, inner]) = builder_with([Predicate; 2]);
    ptx.when(outer, |ptx| ptx.when(inner, Builder::exit));
}
