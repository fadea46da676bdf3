use rand::prelude::*;

fn value(i: u32) -> u64 {
    let mut generator = SmallRng::seed_from_u64(i.into());
    let mut deck = [1, 2, 3, 4, 5];
    deck.shuffle(&mut generator);
    deck[0] + 10 * u64::from(generator.random_bool(0.5))
}
