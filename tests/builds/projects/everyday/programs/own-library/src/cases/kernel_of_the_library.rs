use own_library::host;

pub fn run() {
    assert_eq!(check::compare!(host::ramp, host::height), check::Ending::Returned);
    let total = host::Simulation::new(10).unwrap().total().unwrap();
    assert_eq!(total, host::heights_in_parallel(10).iter().sum());
}
