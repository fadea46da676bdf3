//! Runs one kernel under the simulator and on the device, and compares both with the host.

use std::fmt::Debug;

use bytemuck::{Pod, bytes_of, bytes_of_mut};
use warplend::{Device, Inspector, Launch, Result, Stream};
use warplend_simulator::{Memory, Module, Shape};

use crate::Argument;
use crate::panics::{self, Panic};

const BLOCKS: u32 = 2;
const THREADS: u32 = 32;
/// The length of a kernel's output, which has one element for each thread.
pub const LEN: usize = (BLOCKS * THREADS) as usize;

/// How the host's code and the kernel both ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    /// With the same bits in every element.
    Returned,
    /// With the same message, file and line.
    Panicked,
}

/// What [`compare!`](crate::compare!) calls.
pub fn compare<T: Pod + Debug>(
    host: impl Fn(u32) -> T,
    arguments: &[Argument],
    inspect: impl FnOnce(&Inspector, Launch, &mut Vec<T>) -> Result<()>,
    launch: impl FnOnce(&Stream, Launch, &mut Vec<T>) -> Result<()>,
) -> Ending {
    let expected = panics::catch(|| (0..LEN as u32).map(host).collect::<Vec<_>>());
    let shape = Launch::new(BLOCKS, THREADS);
    let info = Device::cpu().inspect(|queue| inspect(queue, shape, &mut unwritten())).unwrap();
    compare_with_simulator(info.ptx, arguments, &expected);

    let mut out = unwritten();
    let result = launch(&Device::auto().unwrap().stream().unwrap(), shape, &mut out);
    match (result, expected) {
        (Ok(()), Ok(expected)) => {
            assert_same_bits("the device", &out, &expected);
            Ending::Returned
        }
        (Err(error), Err(Panic { message, file, line })) => {
            let error = error.to_string();
            assert!(error.contains(&format!("{file}:{line}:")), "not at {file}:{line}: {error}");
            assert!(error.contains(&message), "not `{message}`: {error}");
            Ending::Panicked
        }
        (result, expected) => panic!("the device gives {result:?}, the host {:?}", expected.err()),
    }
}

fn compare_with_simulator<T: Pod + Debug>(
    ptx: &str,
    arguments: &[Argument],
    expected: &Result<Vec<T>, Panic>,
) {
    let mut memory = Memory::default();
    let mut words: Vec<_> = arguments.iter().flat_map(|it| it.words(&mut memory)).collect();
    let out = memory.buffer(&unwritten::<T>());
    words.extend(out.words());
    let shape = Shape { shared_bytes: 1024, ..Shape::linear(BLOCKS, THREADS) };
    let outcome = Module::parse(ptx)
        .and_then(|module| module.launch(shape, &words, &mut memory))
        .unwrap_or_else(|error| panic!("the PTX cannot be simulated: {error}"));
    match (outcome.panic, expected) {
        (None, Ok(expected)) => assert_same_bits("the PTX", &memory.read(out), expected),
        (Some(panic), Err(host))
            if panic.message == host.message
                && panic.file.ends_with(&host.file)
                && panic.line == host.line => {}
        (panic, _) => {
            panic!("the PTX's panic is {panic:?}, the host's {:?}", expected.as_ref().err())
        }
    }
}

/// An output in which an element that the kernel skips does not pass for a zero.
fn unwritten<T: Pod>() -> Vec<T> {
    let mut element = T::zeroed();
    bytes_of_mut(&mut element).fill(0x5A);
    vec![element; LEN]
}

fn assert_same_bits<T: Pod + Debug>(source: &str, results: &[T], expected: &[T]) {
    for (index, (result, expected)) in results.iter().zip(expected).enumerate() {
        assert!(
            bytes_of(result) == bytes_of(expected),
            "{source} gives {result:?} for element {index}, the host {expected:?}"
        );
    }
}
