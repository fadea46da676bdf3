//! Everyday Rust gives in a kernel what it gives on the host.

use std::cell::{Cell, RefCell};
use std::cmp::{Ordering, Reverse};
use std::fmt::Write as _;
use std::num::{NonZero, Saturating, Wrapping};

use warplend::prelude::*;
use warplend_tests::stream;

use crate::helpers::shapes::{Area, Level, Shape, Size, Square};
use crate::helpers::{
    self, Bump, Collatz, Digits, Fields, Meters, PRIMES, Pair, SQUARES, Twice, cubed,
    gcd as divisor,
};

macro_rules! corpus {
    ($($name:ident $([$($option:tt)*])?: |$x:ident| $body:expr;)*) => {$(
        #[test]
        fn $name() {
            #[kernel($($($option)*)?)]
            fn each(thread: Thread, results: Disjoint<u64>) {
                let compute = |$x: u64| -> u64 { $body };
                results.each(thread).for_each(|(_, result)| *result = compute(*result));
            }
            let inputs: Vec<u64> = (0..100).collect();
            let mut results = inputs.clone();
            each(&stream(), results.len(), &mut results).unwrap().wait().unwrap();
            assert_eq!(results, inputs.into_iter().map(|$x| $body).collect::<Vec<u64>>());
        }
    )*};
}

fn fibonacci(n: u64) -> u64 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

corpus! {
    arithmetic: |x| (x * 7 + 3) / 2 % 11;
    signed_division: |x| ((x as i64 - 50) / 7 + (x as i64 - 50).rem_euclid(7)) as u64;
    bit_counts: |x| u64::from(x.count_ones() + x.leading_zeros() * 64 + x.trailing_zeros());
    rotations: |x| x.rotate_right(3).swap_bytes().reverse_bits();
    checked_arithmetic: |x| (x as u8).checked_mul(5).map_or(0, u64::from) + u64::from((x as u8).overflowing_sub(9).0);
    wrapping_types: |x| u64::from((Wrapping(x as u8) * Wrapping(9)).0) + u64::from((Saturating(x as u8) * Saturating(9)).0);
    integer_functions: |x| x.pow(3).isqrt() + u64::from((x + 1).ilog10()) + x.next_power_of_two();
    wide_integers: |x| (((u128::from(x) << 100) / (u128::from(x) + 3)) >> 50) as u64;
    wide_to_float: |x| ((u128::from(x) << 90 | 1) as f64).to_bits() ^ u64::from((-(i128::from(x) << 70) as f32).to_bits());
    float_to_wide: |x| ((x as f64 * 1e30) as u128 >> 60) as u64 ^ ((x as f32 * -1e37) as i128 >> 64) as u64;
    float_remainder: |x| ((x as f32 * 1e10) % 3.0) as u64 + (x as f64 * -1e20).rem_euclid(7.5).to_bits();
    float_rounding: |x| ((x as f32 / 4.0).round() + (x as f32 / 4.0).floor() + (x as f32).clamp(3.0, x as f32 + 3.0)) as u64;
    exact_float_operations: |x| ((x as f64).sqrt().mul_add(0.1, 1.0 / (x as f64 + 0.5)) * 0.3 + 0.7).to_bits();
    saturating_casts: |x| u64::from((x as f32 * 9.0 - 100.0) as u8) + (f32::NAN * x as f32) as u64;
    byte_conversions: |x| u64::from_be_bytes((x * 999).to_le_bytes());
    fallible_conversions: |x| u8::try_from(x * 5).map_or(1000, u64::from);
    non_zero: |x| NonZero::new(x).map_or(7, |it| 1000 / it);
    characters: |x| u64::from(char::from(x as u8).to_ascii_uppercase()) + char::from(x as u8).to_digit(16).map_or(0, u64::from);
    string_match: |x| match ["one", "two", "three"][x as usize % 3] { "one" => 1, "three" => 3, _ => 0 };
    string_parsing: |x| "12,x,345".split(',').nth(x as usize % 4).and_then(|it| it.parse().ok()).unwrap_or(9);
    unicode: |x| "größe→".chars().nth(x as usize % 8).map_or(0, |it| it.len_utf8() as u64);
    c_strings: |x| [c"a", c"abc"][x as usize % 2].to_bytes().len() as u64;
    formatting: |x| { let mut digits = Digits(0); write!(digits, "{x:>5}|{x:#x}|{PRIMES:?}").unwrap(); digits.0 };
    float_formatting: |x| { let mut digits = Digits(0); write!(digits, "{:.3} {}", x as f32 / 7.0, x as f64 / 3.0).unwrap(); digits.0 };
    slice_equality: |x| u64::from(b"abcabc"[x as usize % 4..][..2] == *b"ab");
    slice_patterns: |x| match &PRIMES[x as usize % 5..] { [] => 0, [one] => *one, [first, .., last] => first * last };
    slice_methods: |x| { let mut a = SQUARES; a.rotate_left(x as usize % 8); a.swap(0, 3); a[..4].reverse(); a[0] * 100 + a[3] };
    slice_copies: |x| { let mut a = [0; 64]; a[x as usize % 9..][..8].copy_from_slice(&SQUARES); a[9] };
    windows_and_chunks: |x| SQUARES.windows(2).map(|w| w[1] - w[0]).sum::<u64>() + SQUARES.chunks(x as usize % 4 + 1).len() as u64;
    binary_search: |x| SQUARES.binary_search(&x).unwrap_or_else(|at| at + 10) as u64;
    sorting: |x| { let mut a = SQUARES.map(|it| it * x % 13); a.sort_unstable_by_key(|it| Reverse(*it)); a[2] };
    nested_arrays: |x| { let m: [[u64; 3]; 3] = std::array::from_fn(|r| std::array::from_fn(|c| x * r as u64 + c as u64)); m[x as usize % 3][1] };
    iterator_chains: |x| (0..x).filter(|it| it % 3 == 0).zip(1..).map(|(a, b)| a * b).take(9).sum();
    iterator_search: |x| (1..=x).rev().step_by(3).flat_map(|it| 0..it % 4).position(|it| it == 2).map_or(99, |it| it as u64);
    own_iterator: |x| Collatz(x).count() as u64;
    labelled_loops: |x| { let mut n = 0; 'outer: for a in 0..9 { for b in 0..9 { if a * b > x { break 'outer; } n += 1; } } n };
    loop_values: |x| { let mut n = x; loop { n += 7; if n.is_multiple_of(5) { break n; } } };
    while_let: |x| { let (mut rest, mut n) = (Some(x), 0); while let Some(it) = rest { rest = it.checked_sub(9); n += 1; } n };
    let_else_and_chains: |x| { let Some(a) = x.checked_sub(5) else { return 0 }; if let Some(b) = a.checked_sub(5) && b > 9 { b } else { a } };
    match_guards: |x| match x { 0 | 1 => 5, n @ 2..10 if n % 2 == 0 => n, 10..=50 => 1, _ => 2 };
    question_mark: |x| helpers::halved_twice(x).ok_or(3).unwrap_or_else(|error| error);
    tuples: |x| { let (mut a, (mut b, c)) = (x, (2, 3u8)); (a, b) = (b, a + u64::from(c)); a * b };
    mutable_closures: |x| { let mut total = 0; let mut add = |by| total += by; add(x); add(4); total };
    returned_closures: |x| helpers::adder(x)(5);
    function_pointers: |x| [u64::min as fn(u64, u64) -> u64, u64::max, divisor][x as usize % 3](x, 24);
    trait_objects: |x| [&Square(x as u32) as &dyn Size, &Shape::pick(x)][x as usize % 2].size();
    associated_items: |x| u64::from(Square(x as u32).area()) + Square::SIDES;
    blanket_traits: |x| x.twice() + Pair::from(x).twice().sum();
    operators: |x| (-(Pair(x, 2) + Pair::ONE))[x.is_multiple_of(2)];
    derives: |x| match Pair::from(x).cmp(&Pair(4, 4)) { Ordering::Less => Pair::default().sum(), other => other as u64 + 1 };
    enums_with_data: |x| Shape::pick(x).size() + u64::from(matches!(Shape::pick(x), Shape::Dot));
    discriminants: |x| (if x.is_multiple_of(2) { Level::Low } else { Level::High }) as u64;
    deref_coercion: |x| Meters(x).pow(2);
    destructors: |x| { let mut n = x; drop(Bump(&mut n)); n };
    interior_mutability: |x| { let (a, b) = (Cell::new(x), RefCell::new(2)); *b.borrow_mut() += a.replace(1); a.get() + b.take() };
    atomics_on_the_stack: |x| helpers::use_atomics(&200.into(), &3.into(), &7.into(), x);
    memory_functions: |x| { let (mut a, mut b) = (x, 9); std::mem::swap(&mut a, &mut b); std::mem::take(&mut a) * b + a };
    const_evaluation: |x| x + const { divisor(84, 36) } + size_of::<Option<Pair>>() as u64;
    const_generics: |x| helpers::first_and_last([x, 1, 2]) + helpers::first_and_last(PRIMES);
    macros_from_other_files: |x| cubed!(x + 1);
    macro_made_function_shadows_a_glob: |x| x + helpers::shadowing::both();
    host_configuration: |x| x + u64::from(cfg!(unix)) + 2 * u64::from(cfg!(debug_assertions)) + 4 * u64::from(cfg!(test));
    conditional_fields: |x| x + size_of::<Fields>() as u64 + u64::from(Fields::default().always);
    environment_and_files: |x| u64::from(env!("CARGO_PKG_NAME").as_bytes()[x as usize % 8]) + u64::from(include_bytes!("main.rs")[x as usize]);
    inner_items: |x| { struct Local(u64); fn triple(Local(n): Local) -> u64 { 3 * n } triple(Local(x)) };
    durations: |x| std::time::Duration::from_millis(x * 700).as_secs();
    recursion [stack = 4096]: |x| fibonacci(x % 12);
}
