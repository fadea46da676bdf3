//! Checks all that building and running kernels needs.

use warplend::{Device, Queue};
use warplend_compiler::{Toolchain, cache};

use crate::Result;

fn gpu(ordinal: usize) -> Result<String> {
    let device = Device::cuda(ordinal)?;
    if device.stream()?.scalar(0x1234_5678u32)?.get()? != 0x1234_5678 {
        return Err(format!("the {device} gave back a wrong value; check `nvidia-smi`").into());
    }
    let info = device.info();
    let ((major, minor), driver) =
        (info.compute_capability.unwrap_or_default(), info.driver_version.unwrap_or_default());
    Ok(format!(
        "{device}, sm_{major}{minor}, {} GiB, driver for CUDA {}.{}",
        info.memory_bytes >> 30,
        driver.0,
        driver.1
    ))
}

pub fn examine() -> Result<()> {
    let mut problems = 0;
    let mut report = |what: &str, check: &dyn Fn() -> Result<String>| match check() {
        Ok(finding) => println!("ok       {what}: {finding}"),
        Err(problem) => {
            println!("PROBLEM  {what}: {problem}");
            problems += 1;
        }
    };
    report("Rust", &|| {
        Ok(Toolchain::on_path().and_then(|rust| rust.check_target().map(|()| rust.release))?)
    });
    report("rust-src", &|| Ok(Toolchain::on_path()?.sources()?.display().to_string()));
    // Most kernels build without it, so its absence is no failure.
    match Toolchain::on_path().and_then(|rust| rust.llvm_library()) {
        Ok(place) => println!("ok       libLLVM: {place}"),
        Err(cause) => println!(
            "note     libLLVM: not found, so kernels are not optimised, and plainly written ones run at about half their speed; `cargo warplend slow` knows nothing of them; and float `%`, casts between floats and 128-bit integers, and statics that refer to each other will not build: {cause}"
        ),
    }
    report("cache", &|| {
        Ok(format!(
            "{} of {} MiB in {}",
            cache::size()? >> 20,
            cache::limit_bytes()? >> 20,
            cache::root()?.display()
        ))
    });
    for ordinal in 0..Device::cuda_count() {
        report(&format!("GPU {ordinal}"), &|| gpu(ordinal));
    }
    report("kernels run on", &|| {
        let device = Device::auto()?;
        Ok(device
            .why_cpu()
            .map_or(device.to_string(), |reason| format!("{device}, since {reason}")))
    });
    if problems == 0 { Ok(()) } else { Err(format!("{problems} of the checks failed").into()) }
}
