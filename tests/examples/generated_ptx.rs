//! Prints the PTX that is written at run time, for every operation on every type.
//!
//! `cargo xtask ptxas` assembles it. Each line is a JSON object with a `source`, a `name` and `ptx`.

use std::any::type_name;
use std::ops::Neg;

use warplend::prelude::*;
use warplend::{Expr, Float, Inspector, Number, Result};
use warplend_kernels::{Real, Vector, VectorReductions, VectorUpdates, fuse};

fn print<T>(
    stream: &Stream,
    source: &str,
    name: &str,
    launch: impl FnOnce(&Inspector) -> Result<()>,
) -> Result<()> {
    let ptx = stream.device().inspect(launch)?.ptx;
    let name = format!("{name} for {}", type_name::<T>());
    println!("{}", serde_json::json!({ "source": source, "name": name, "ptx": ptx }));
    Ok(())
}

/// Prints the kernel of each expression, which is named by its own text.
macro_rules! expressions {
    ($stream:ident, $($expression:expr),+ $(,)?) => {$(
        print::<T>($stream, "expressions", stringify!($expression), |queue| {
            $expression.eval(queue).map(drop)
        })?;
    )+};
}

fn any_number<T: Number>(stream: &Stream) -> Result<()> {
    let (a, b) = (&stream.scalar(T::zeroed())?, T::zeroed());
    expressions!(stream, Expr::from(a), Expr::from(b), a + b, a - b, a * b, a / b);
    expressions!(stream, a.abs(), a.min(b), a.max(b));
    expressions!(stream, a.lt(b), a.le(b), a.gt(b), a.ge(b), a.equals(b), a.not_equals(b));
    expressions!(stream, a.lt(b) & a.gt(b), a.lt(b) | a.gt(b), a.lt(b).select::<T>(a / b, b));
    expressions!(stream, a.cast::<f32>(), a.cast::<i32>(), a.cast::<u32>(), a.cast::<usize>());
    expressions!(stream, a.cast::<f64>(), a.cast::<i64>(), a.cast::<u64>());
    Ok(())
}

fn signed<T: Number + Neg>(stream: &Stream) -> Result<()> {
    let a = &stream.scalar(T::zeroed())?;
    expressions!(stream, -a);
    any_number::<T>(stream)
}

fn float<T: Float + Neg>(stream: &Stream) -> Result<()> {
    let a = &stream.scalar(T::zeroed())?;
    expressions!(stream, a.sqrt());
    signed::<T>(stream)
}

/// Prints the pass of each operation alone, and then one with all of them.
macro_rules! passes {
    ($stream:ident, $queue:ident, $($operation:expr),+ $(,)?) => {
        $(print::<T>($stream, "fusion", stringify!($operation), |$queue| $operation.map(drop))?;)+
        print::<T>($stream, "fusion", "all at once", |queue| {
            fuse(queue, |$queue| {
                $($operation?;)+
                Ok(())
            })
        })?;
    };
}

fn vectors<T: Real>(stream: &Stream) -> Result<()> {
    let (a, x, y) =
        (&stream.scalar(T::ONE)?, &Vector::zeros(stream, 8)?, &Vector::zeros(stream, 8)?);
    let mut w = Vector::<T>::zeros(stream, 8)?;
    let mut long = Vector::<T>::zeros(stream, 17)?;
    let (low, mut unaligned_out) = long.split_at_mut(9);
    let unaligned = low.view(1..);
    passes! {
        stream, q,
        w.fill(q, a),
        w.copy_from(q, x),
        // A coefficient with an integer division brings the code that reports a failure.
        w.scale(q, (a.cast::<i32>() / 3).cast::<T>()),
        w.axpy(q, a, x),
        w.aypx(q, T::ONE, x),
        w.axpby(q, a, x, a),
        w.waxpy(q, a, x, y),
        w.pointwise_mul(q, x, y),
        w.pointwise_div(q, x, y),
        w.mul_assign(q, x),
        w.div_assign(q, x),
        w.dot(q, x),
        w.dots(q, [x, y]),
        w.sum(q),
        w.min(q),
        w.max(q),
        w.norm1(q),
        w.norm2(q),
        w.norm_max(q),
        w.axpy(q, a, &unaligned),
        unaligned_out.fill(q, a),
        unaligned_out.axpby(q, a, x, a),
        unaligned_out.waxpy(q, a, &unaligned, y),
        unaligned.dot(q, x),
        unaligned.norm2(q),
    }
    Ok(())
}

fn main() -> Result<()> {
    let stream = Device::cpu().stream()?;
    let floats = [float::<f32>, float::<f64>, vectors::<f32>, vectors::<f64>];
    let integers =
        [signed::<i32>, signed::<i64>, any_number::<u32>, any_number::<u64>, any_number::<usize>];
    floats.iter().chain(&integers).try_for_each(|print| print(&stream))
}
