struct State {
    value: u64,
    next: &'static State,
}

static RED: State = State { value: 1, next: &GREEN };
static GREEN: State = State { value: 20, next: &RED };

fn value(i: u32) -> u64 {
    (0..i).fold(&RED, |state, _| state.next).value
}
