macro_rules! repeat {
    ($times:expr, $body:block) => {
        let mut count = 0;
        'turns: while count < $times {
            count += 1;
            $body
        }
    };
}

fn value(i: u32) -> u64 {
    let mut count = 50;
    'turns: for _ in 0..2 {
        repeat!(i % 5, {
            count += 7;
            if count > 70 {
                break 'turns;
            }
        });
    }
    count
}
