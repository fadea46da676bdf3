use own_library::host::Simulation;

fn value(i: u32) -> u64 {
    Simulation::weight(i)
}
