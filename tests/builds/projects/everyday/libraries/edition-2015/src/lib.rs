#![allow(warnings)]

mod inner {
    // Paths start at the crate's root.
    use Scale;

    pub fn apply(scale: &Scale, async: u32) -> Result<u32, ()> {
        let dyn = try!(async.checked_add(::OFFSET).ok_or(()));
        Ok(match dyn { 0...9 => 0, _ => scale.scale(dyn) })
    }
}

const OFFSET: u32 = 5;

trait Scale { fn scale(&self, u32) -> u32; }

impl Scale for u32 {
    fn scale(&self, x: u32) -> u32 { self * x }
}

pub fn tripled(x: u32) -> u32 { inner::apply(&3, x).unwrap_or(0) }
