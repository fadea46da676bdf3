pub fn smoothed(len: usize) -> f32 {
    sample_points(len).iter().sum()
}

fn sample_points(len: usize) -> Vec<f32> {
    // The compiler may remove an allocation that nothing sees.
    std::hint::black_box(vec![0.5; len]) // The culprit of allocation_in_a_dependency.
}
