//! Cause: when values are dropped
//! Chain: fill, value

use edition_2018::get_or;

fn value(_: u32) -> u64 {
    let cell = std::cell::RefCell::new(None);
    let is_free = || cell.try_borrow_mut().is_ok();
    get_or!(*cell.borrow(), is_free()).into() // The culprit of macro_that_drops_as_of_old.
}
