//! The fields of a line, as C, Fortran and MATLAB print them.

use std::str::FromStr;

use super::Parsed;
use crate::Real;

/// Exactly `N` fields.
pub fn fields<'a, const N: usize>(line: &'a str, expected: &str) -> Parsed<[&'a str; N]> {
    let mut words = line.split_whitespace();
    let fields = [(); N].map(|()| words.next().unwrap_or(""));
    if fields.contains(&"") || words.next().is_some() {
        return Err(format!("expected {expected}, but found `{}`", excerpt(line)));
    }
    Ok(fields)
}

/// A whole number, which may be written like `1.000e+02`. It saturates, for limits to refuse.
pub fn count(word: &str) -> Parsed<usize> {
    let whole = |number: &f64| *number >= 0.0 && number.fract() == 0.0;
    let written_as_float = || float(word).filter(whole).map(|number| number as usize);
    let count = word.parse().ok().or_else(written_as_float);
    count.ok_or_else(|| format!("`{}` is not a whole number of 0 or more", excerpt(word)))
}

/// An index that counts from 1 in the file, counted from 0.
pub fn index(word: &str, what: &str, size: usize) -> Parsed<usize> {
    match count(word)? {
        0 => Err(format!("{what} 0 is out of range: Matrix Market indices count from 1")),
        index if index > size => {
            Err(format!("{what} {} is out of range: the matrix has {size} {what}s", excerpt(word)))
        }
        index => Ok(index - 1),
    }
}

pub fn value<T: Real>(word: &str) -> Parsed<T> {
    // By way of an `f64`, an `f32` would be rounded twice.
    let number = if size_of::<T>() == 4 { float::<f32>(word).map(f64::from) } else { float(word) };
    let Some(number) = number else {
        let hint =
            if word.contains(',') { ": write it with a decimal point and no commas" } else { "" };
        return Err(format!("`{}` is not a number{hint}", excerpt(word)));
    };
    let value = T::from_f64(number);
    if !value.is_finite() && word.contains(|c: char| c.is_ascii_digit()) {
        let name = std::any::type_name::<T>();
        return Err(format!("`{}` is too large for {name}", excerpt(word)));
    }
    Ok(value)
}

fn float<F: FromStr>(word: &str) -> Option<F> {
    word.parse().ok().or_else(|| {
        // Fortran writes 1.5D+03, and leaves the letter out of 1.5+103.
        let (mantissa, exponent) = word.split_once(['d', 'D', 'q', 'Q']).or_else(|| {
            let (mantissa, exponent) = word.split_at(word.rfind(['+', '-'])?);
            (mantissa.contains('.') && exponent.len() == 4).then_some((mantissa, exponent))
        })?;
        format!("{mantissa}e{exponent}").parse().ok()
    })
}

/// Enough of `text` to find it by, safe to print.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown = |c: char| if c.is_control() { ' ' } else { c };
    let mut excerpt: String = text.chars().take(LONGEST).map(shown).collect();
    if text.chars().nth(LONGEST).is_some() {
        excerpt.push_str("...");
    }
    excerpt
}
