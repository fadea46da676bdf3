//! If the constants are lost, `OP_ADD` is a variable that matches everything.

macro_rules! opcodes {
    ($($name:ident = $code:expr),*) => {
        paste::paste! { $(const [<OP_ $name:upper>]: u32 = $code;)* }
    };
}
opcodes!(add = 0, mul = 1);

fn value(i: u32) -> u64 {
    match i % 3 {
        OP_ADD => 111,
        OP_MUL => 222,
        _ => 333,
    }
}
