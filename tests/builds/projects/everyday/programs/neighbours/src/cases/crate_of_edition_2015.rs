fn value(i: u32) -> u64 { edition_2015::tripled(i).into() }
