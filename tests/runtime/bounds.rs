//! Threads and memory stay bounded, however much work is pending, and are given back.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use warplend::prelude::*;
use warplend::runner::{Place, Runner, Settings, Task};
use warplend::{Result, Scope, raw, wait_all};
use warplend_tests::{alone, gpu, own_device, patient_stall, scaled};

use crate::asynchrony::block_on;
use crate::jam::{Jam, LEN};
use crate::kernels::{add_few, mix, payload};
use crate::usage::{
    MIB, cores, expect_to_settle, heap_bytes, resident_bytes, spare_threads, threads,
};

/// How many threads a backlog may add while it lasts.
fn busy_threads() -> usize {
    2 * cores() + 16
}

static UNSUBMITTED: AtomicUsize = AtomicUsize::new(0);
static RETRYING: AtomicUsize = AtomicUsize::new(0);
static MOST_RETRYING: AtomicUsize = AtomicUsize::new(0);

/// Finds its device full, and then lingers on the CPU while more tasks come.
struct Greedy;

impl Task for Greedy {
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()> {
        scope.scratch::<u8>(MIB)?;
        MOST_RETRYING.fetch_max(RETRYING.fetch_add(1, SeqCst) + 1, SeqCst);
        // Not for ever, since the runner may make the caller wait for it.
        for _ in (0..50).take_while(|_| UNSUBMITTED.load(SeqCst) > 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
        RETRYING.fetch_sub(1, SeqCst);
        Ok(())
    }
}

#[test]
fn a_runner_retries_on_few_threads() -> Result<()> {
    alone(|| {
        let device = own_device();
        device.set_memory_limit(MIB / 2);
        let runner = Runner::new(Settings::default().devices([device]).max_in_flight(2))?;
        runner.execute(Greedy).wait().result?;
        let before = threads();
        let tasks = 4 * spare_threads();
        let (sender, reports) = mpsc::channel();
        UNSUBMITTED.store(tasks, SeqCst);
        for sender in std::iter::repeat_n(sender, tasks) {
            while runner.stats(Place::Device(0)).in_flight >= 2 {
                std::thread::yield_now();
            }
            runner.execute_with(Greedy, move |it| _ = sender.send(it.result.map(|()| it.place)));
            UNSUBMITTED.fetch_sub(1, SeqCst);
        }
        assert_eq!(reports.iter().collect::<Result<Vec<_>>>()?, vec![Place::Cpu; tasks]);
        let most = MOST_RETRYING.load(SeqCst);
        assert!(most <= spare_threads(), "{most} of {tasks} tasks ran at once");
        expect_to_settle("threads", before + spare_threads(), threads);
        Ok(())
    })
}

/// Few enough to fit a GPU's queue.
const COPIES: usize = 100;

/// Queues large copies of owned memory behind a stall, up and down in turn, and checks their data.
/// Gives what `measure` says while all are pending.
fn with_pending_copies(
    stream: &Stream,
    copies: usize,
    len: usize,
    measure: impl FnOnce() -> usize,
) -> Result<usize> {
    let values = payload(1, len);
    let mut buffer = stream.scratch(len)?;
    let stall = patient_stall(stream);
    let round_trip = |round| {
        let mut marked = values.clone();
        marked[0] = round as u32;
        stream.upload(marked, &mut buffer)?;
        stream.read_vec(&buffer)
    };
    let reads = (0..copies / 2).map(round_trip).collect::<Result<Vec<_>>>()?;
    let measured = measure();
    assert!(stall.is_on(), "a background copy waited for its stream");
    drop(stall);
    for (round, read) in wait_all(reads).into_iter().enumerate() {
        let read = read?;
        assert_eq!(read[0], round as u32);
        assert!(read[1..] == values[1..]);
    }
    Ok(measured)
}

#[test]
fn pending_background_copies_take_few_threads() -> Result<()> {
    alone(|| {
        let stream = own_device().stream()?;
        let len = MIB / 4 + 1;
        with_pending_copies(&stream, 2, len, threads)?;
        let before = threads();
        let copies = scaled(10 * busy_threads(), COPIES);
        let added = with_pending_copies(&stream, copies, len, threads)?.saturating_sub(before);
        assert!(added <= busy_threads(), "{copies} copies took {added} threads");
        expect_to_settle("threads", before + spare_threads(), threads);
        Ok(())
    })
}

#[test]
fn pending_background_copies_take_little_staging() -> Result<()> {
    alone(|| {
        let device = own_device();
        let held = || device.stats().peak_pinned_bytes + device.stats().device_bytes;
        let mib = with_pending_copies(&device.stream()?, COPIES, MIB, held)? / MIB;
        assert!(mib <= 128, "{COPIES} copies of 4 MiB took {mib} MiB");
        Ok(())
    })
}

#[test]
fn blocked_cpu_streams_take_few_threads() -> Result<()> {
    alone(|| {
        let device = Device::cpu().separate()?;
        let mut jam = Jam::prepare(&device)?;
        let before = threads();
        jam.stall();
        let client = |_| {
            let stream = jam.stream.fork()?;
            let mut y = stream.zeros(LEN)?;
            mix(&stream, LEN, 1, &*jam.ones, &mut y)?;
            Ok((stream, y))
        };
        let clients = (0..10 * busy_threads()).map(client).collect::<Result<Vec<_>>>()?;
        // The blocked streams must leave a thread for one that can run, though nobody waits for it.
        let free = device.stream()?;
        block_on(free.fill(&mut free.scratch(LEN)?, 1u32)?)?;
        let added = threads().saturating_sub(before);
        jam.expect_on("an unrelated stream");
        assert!(added <= busy_threads(), "{} streams took {added} threads", clients.len());
        jam.clear()?;
        for (stream, y) in clients {
            assert_eq!(stream.to_vec(&y)?, [1; LEN]);
        }
        expect_to_settle("threads", before + spare_threads(), threads);
        Ok(())
    })
}

#[test]
fn a_cpu_stream_pushes_back_on_its_caller() -> Result<()> {
    alone(|| {
        let mut jam = Jam::prepare(&Device::cpu().separate()?)?;
        jam.stall();
        jam.fill();
        jam.clear()
    })
}

#[test]
fn a_cpu_stream_gives_back_the_memory_of_its_backlog() -> Result<()> {
    alone(|| {
        let device = Device::cpu().separate()?;
        let mut jam = Jam::prepare(&device)?;
        let mut y = jam.stream.zeros(LEN)?;
        jam.stall();
        let before = heap_bytes();
        (0..20_000).try_for_each(|_| add_few(&jam.stream, &jam.ones, &mut y).map(drop))?;
        jam.expect_on("a backlog that fits the queue");
        jam.clear()?;
        assert_eq!(y.to_vec()?, [20_000; LEN]);
        device.trim();
        expect_to_settle("bytes on the heap", before + MIB, heap_bytes);
        Ok(())
    })
}

const LIMIT: usize = 256 * MIB;
const LIVE: usize = LIMIT / 10 * 7;

/// Between 64 KiB and 2 MiB, with as many in each power of two.
fn mixed_size(random: &mut fastrand::Rng) -> usize {
    (16.0 + 5.0 * random.f64()).exp2() as usize
}

/// Repeats `round`, which tells how many buffers it allocated, and gives the share of them that
/// missed the cache once that was warm.
fn share_of_misses(mut round: impl FnMut(&Stream) -> Result<usize>) -> Result<f64> {
    let device = own_device();
    device.set_memory_limit(LIMIT);
    let stream = device.stream()?;
    (0..5).try_for_each(|_| round(&stream).map(drop))?;
    let warm = device.stats().driver_allocations;
    let buffers = (0..10).map(|_| round(&stream)).sum::<Result<usize>>()?;
    Ok((device.stats().driver_allocations - warm) as f64 / buffers as f64)
}

#[test]
fn events_that_each_take_most_of_the_limit_hit_the_cache() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut sizes = Vec::new();
    while sizes.iter().sum::<usize>() < LIVE {
        sizes.push(mixed_size(&mut random));
    }
    let mut odd_size = 2 * MIB;
    let misses = share_of_misses(|stream| {
        // One buffer of each event has a size that none had before.
        odd_size += odd_size / 7;
        random.shuffle(&mut sizes);
        let buffers =
            [odd_size].into_iter().chain(sizes.clone()).map(|it| stream.scratch::<u8>(it));
        Ok(buffers.collect::<Result<Vec<_>>>()?.len())
    })?;
    assert!(misses < 0.25, "{misses:.2} of the allocations missed");
    Ok(())
}

#[test]
fn buffers_that_come_and_go_near_the_limit_hit_the_cache() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let mut live = Vec::<DeviceBuffer<u8>>::new();
    let mut live_bytes = 0;
    let misses = share_of_misses(|stream| {
        for _ in 0..300 {
            let size = mixed_size(&mut random);
            live_bytes += size;
            while live_bytes > LIVE {
                live_bytes -= live.swap_remove(random.usize(..live.len())).len();
            }
            live.push(stream.scratch(size)?);
        }
        Ok(300)
    })?;
    assert!(misses < 0.5, "{misses:.2} of the allocations missed");
    Ok(())
}

/// Makes devices, has each load kernels and start its threads, and drops them.
fn use_and_drop_devices(count: usize) -> Result<()> {
    for _ in 0..count {
        let stream = own_device().stream()?;
        let ones = stream.buffer_from(&[1; LEN])?;
        let mut y = stream.zeros(LEN)?;
        stream.replay(&stream.record(|r| mix(r, LEN, 1, &ones, &mut y).map(drop))?)?;
        let (sender, called) = mpsc::channel();
        mix(&stream, LEN, 1, &ones, &mut y)?.on_done(move |outcome| _ = sender.send(outcome));
        called.recv().unwrap()?;
        let one = stream.scalar(1u32)?;
        assert_eq!((&one + 1).eval(&stream)?.get()?, 2);
        assert_eq!(stream.to_vec(&y)?, [2; LEN]);
    }
    Ok(())
}

#[test]
fn dropped_devices_leave_nothing_on_the_host() -> Result<()> {
    alone(|| {
        use_and_drop_devices(10)?;
        let most_threads = threads() + spare_threads();
        let most_heap = heap_bytes() + MIB / 16;
        let most_resident = resident_bytes() + 16 * MIB;
        use_and_drop_devices(100)?;
        expect_to_settle("threads", most_threads, threads);
        expect_to_settle("bytes on the heap", most_heap, heap_bytes);
        expect_to_settle("resident bytes", most_resident, resident_bytes);
        Ok(())
    })
}

/// What the driver says is in use, modules included.
fn used_gpu_bytes(stream: &Stream) -> usize {
    type MemGetInfo = unsafe extern "C" fn(free: &mut usize, total: &mut usize) -> i32;
    let [mut free, mut total] = [0; 2];
    // SAFETY: the driver is loaded already, and that is the function's type. It queues no work, and
    // `with_cuda` makes the context current.
    unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let ask = driver.get::<MemGetInfo>("cuMemGetInfo_v2").unwrap();
        let asked = raw::with_cuda(stream, &[], |_| {
            assert_eq!(ask(&mut free, &mut total), 0);
            Ok(())
        });
        asked.unwrap();
    }
    total - free
}

#[test]
#[ignore = "needs a GPU"]
fn dropped_devices_leave_nothing_on_the_gpu() -> Result<()> {
    alone(|| {
        let stream = gpu();
        // The driver's own use grows by some 80 MiB over the first hundreds of devices, ever more
        // slowly. A leak of a device's smallest part, its 64 KiB of launch states, would not stop.
        let mut growths = Vec::new();
        while growths.last().is_none_or(|&last| last > 4 * MIB) {
            assert!(growths.len() < 5, "each 100 devices have left these bytes: {growths:?}");
            let before = used_gpu_bytes(&stream);
            use_and_drop_devices(100)?;
            growths.push(used_gpu_bytes(&stream).saturating_sub(before));
            println!("{growths:?}");
        }
        Ok(())
    })
}
