//! How a launch ended, in the simulator or on a device.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use warplend::ErrorKind;
use warplend::prelude::*;
use warplend_simulator::{Memory, Module, Panic, Shape};

use crate::case::{Case, Outputs};
use crate::inputs::{IDX, X, Y};
use crate::subject::Build;

#[derive(Debug, PartialEq)]
pub enum Ending {
    Returned(Outputs),
    /// The file is empty if it is the kernel's own, since each build has another.
    Panicked(Panic),
}

impl Ending {
    fn panicked(mut panic: Panic) -> Self {
        let name = panic.file.rsplit('/').next().unwrap_or_default();
        if name.starts_with("optimised_") || name.starts_with("reference_") {
            panic.file.clear();
        }
        Self::Panicked(panic)
    }
}

/// Simulates one build, in the variant that each launch would get.
pub struct Simulated<'a> {
    build: &'a Build,
    is_matrix: bool,
    step_limit: u64,
    pub variants: HashMap<String, Module>,
}

impl<'a> Simulated<'a> {
    pub fn new(build: &'a Build, is_matrix: bool, step_limit: u64) -> Self {
        Self { build, is_matrix, step_limit, variants: HashMap::new() }
    }

    pub fn run(&mut self, case: &Case) -> warplend_simulator::Result<Ending> {
        let mut outputs = case.fresh_outputs();
        let info = Device::cpu().inspect(|queue| (self.build.inspect)(queue, case, &mut outputs));
        let info = info.expect("the launch is valid");
        let module = match self.variants.entry(info.ptx.to_string()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Module::parse(info.ptx)?.with_step_limit(self.step_limit))
            }
        };

        let mut memory = Memory::default();
        let [x, y, idx, _] = case.lengths.map(|len| len as usize);
        let inputs = [
            memory.read_only(&X[..x]).words(),
            memory.read_only(&Y[..y]).words(),
            memory.read_only(&IDX[..idx]).words(),
        ];
        let (cells, other) = (memory.buffer(&outputs.cells), memory.buffer(&outputs.other));
        let out = memory.buffer(&outputs.out);
        let [a, b, c, u, s, w] = case.numbers;
        let mut words = vec![case.shape.into(), case.threads, a, b, c];
        words.extend([u64::from(u as u32), u64::from(s as u32), w]);
        words.extend(bytemuck::cast::<_, [u64; 4]>(case.table()));
        words.extend(
            inputs.into_iter().chain([cells.words(), other.words(), out.words()]).flatten(),
        );
        if self.is_matrix {
            words.extend([case.output[1] as u64, case.output[0] as u64]);
        }

        let shape =
            Shape { blocks: info.blocks, threads: info.threads, shared_bytes: info.shared_bytes };
        Ok(match module.launch(shape, &words, &mut memory)?.panic {
            Some(panic) => Ending::panicked(panic),
            None => Ending::Returned(Outputs {
                cells: memory.read(cells),
                other: memory.read(other),
                out: memory.read(out),
            }),
        })
    }
}

/// A device, with `x` in its memory unless that is the host's.
pub struct Machine {
    pub stream: Stream,
    pub x: Option<DeviceBuffer<u32>>,
}

impl Machine {
    pub fn run(&self, build: &Build, case: &Case) -> Ending {
        let mut outputs = case.fresh_outputs();
        match (build.run)(self, case, &mut outputs) {
            Ok(()) => Ending::Returned(outputs),
            Err(error) => {
                let is_panic = error.kind() == ErrorKind::KernelPanic;
                let panic = parse_panic(&error.to_string()).filter(|_| is_panic);
                Ending::panicked(panic.unwrap_or_else(|| panic!("{error:?}\nin {case:?}")))
            }
        }
    }
}

fn parse_panic(text: &str) -> Option<Panic> {
    let (place, rest) = text.split_once(" panicked at ")?.1.split_once(" in block [")?;
    let (block, rest) = rest.split_once("], thread [")?;
    let (thread, message) = rest.split_once("]: ")?;
    let (file, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
    let position = |list: &str| {
        let numbers: Option<Vec<u32>> = list.split(", ").map(|it| it.parse().ok()).collect();
        numbers?.try_into().ok()
    };
    Some(Panic {
        message: message.to_owned(),
        file: file.to_owned(),
        line: line.parse().ok()?,
        block: position(block)?,
        thread: position(thread)?,
    })
}
