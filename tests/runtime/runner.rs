//! The runner. Without a GPU, a CPU device stands in as the place to offload to.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use warplend::prelude::*;
use warplend::runner::{Place, Policy, Runner, Settings, Task};
use warplend::{ErrorKind, Result, Scope};
use warplend_tests::{expect_error, own_device, scaled, stall};

use crate::asynchrony::block_on;
use crate::kernels::{fail, mix, payload};

#[derive(Clone, Copy, PartialEq)]
enum Twist {
    None,
    KernelPanic,
    Panic,
    Greedy,
}

struct Triple {
    twist: Twist,
    x: Vec<u32>,
    y: Vec<u32>,
}

fn triple(seed: usize, twist: Twist) -> Triple {
    Triple { twist, x: payload(seed, 40), y: vec![0; 40] }
}

impl Task for Triple {
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()> {
        let mut buffer = scope.scratch(self.x.len())?;
        scope.upload(&self.x, &mut buffer)?;
        mix(scope, self.x.len(), 2, &self.x, &mut buffer)?;
        match self.twist {
            Twist::None => {}
            Twist::KernelPanic => drop(fail(scope, 1, &mut buffer)?),
            Twist::Panic => std::panic::resume_unwind(Box::new("planted")),
            Twist::Greedy => drop(scope.scratch::<u8>(2 << 20)?),
        }
        scope.download(&buffer, &mut self.y).map(drop)
    }
}

impl Triple {
    fn is_right(&self) -> bool {
        self.x.iter().zip(&self.y).all(|(x, y)| x.wrapping_mul(3) == *y)
    }
}

fn runner(limit: usize, policy: Policy) -> Result<Runner> {
    let device = own_device();
    device.set_memory_limit(1 << 20);
    Runner::new(Settings::default().devices([device]).max_in_flight(limit).policy(policy))
}

#[test]
fn soak_of_tasks_with_failures_from_sixteen_threads_reports_each_once() -> Result<()> {
    let (runner, count) = (runner(3, Policy::GpuIfRoom)?, scaled(20_000, 100_000));
    let reports: Arc<Vec<_>> = Arc::new((0..count).map(|_| AtomicU8::new(0)).collect());
    let submit = |seed: usize| {
        let (reports, twist) = (
            Arc::clone(&reports),
            *[Twist::KernelPanic, Twist::Panic, Twist::Greedy]
                .get(seed % 50)
                .unwrap_or(&Twist::None),
        );
        runner.execute_with(triple(seed, twist), move |outcome| {
            let is_expected = match outcome.result.map_err(|error| error.kind()) {
                Ok(()) => {
                    outcome.task.is_right()
                        && (twist == Twist::None
                            || twist == Twist::Greedy && outcome.place == Place::Cpu)
                }
                Err(kind) => [
                    (Twist::KernelPanic, ErrorKind::KernelPanic),
                    (Twist::Panic, ErrorKind::TaskPanic),
                ]
                .contains(&(twist, kind)),
            };
            reports[seed].fetch_add(if is_expected { 1 } else { 100 }, Relaxed);
        });
    };
    rayon::ThreadPoolBuilder::new()
        .num_threads(16)
        .build()
        .unwrap()
        .install(|| (0..count).into_par_iter().for_each(submit));
    let (device, cpu) = (runner.stats(Place::Device(0)), runner.stats(Place::Cpu));
    drop(runner);
    assert!(device.tasks > 0, "{device:?} {cpu:?}");
    assert!(cpu.tasks > 0, "{device:?} {cpu:?}");
    assert_eq!(device.peak_in_flight, 3, "{device:?} {cpu:?}");
    assert_eq!(reports.iter().position(|reports| reports.load(Relaxed) != 1), None);
    Ok(())
}

#[test]
fn tasks_that_share_a_stream_get_their_own_failures() -> Result<()> {
    struct OnShared {
        shared: Stream,
        slow: Option<Stream>,
        failures: usize,
    }
    impl Task for OnShared {
        fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()> {
            self.slow.iter().for_each(|slow| drop(scope.on(slow)));
            let on = scope.on(&self.shared);
            (0..self.failures).try_for_each(|_| fail(&on, 1, &mut on.zeros(4)?).map(drop))
        }
    }
    let runner = runner(2, Policy::GpuIfRoom)?;
    let device = runner.devices().next().unwrap();
    let (shared, slow) = (device.stream()?, device.stream()?);
    let start =
        |failures, slow| runner.execute(OnShared { shared: shared.clone(), slow, failures });
    let expect_planted = |result| expect_error(result, ErrorKind::KernelPanic, &["planted"]);

    // A task reports one failure, and its second is not the next task's.
    expect_planted(start(2, None).wait().result);
    start(0, None).wait().result?;
    expect_planted(device.synchronize());

    let held = stall(&slow);
    let failing = start(1, Some(slow));
    start(0, None).wait().result?;
    drop(held);
    expect_planted(failing.wait().result);
    device.synchronize()
}

#[test]
fn the_failure_of_a_task_that_nobody_waits_for_goes_to_its_device() -> Result<()> {
    for (twist, kind) in
        [(Twist::KernelPanic, ErrorKind::KernelPanic), (Twist::Panic, ErrorKind::TaskPanic)]
    {
        let runner = runner(2, Policy::GpuIfRoom)?;
        let device = runner.devices().next().unwrap().clone();
        runner.execute(triple(1, twist));
        let dropped_later = runner.execute(triple(2, twist));
        drop(runner);
        expect_error(device.synchronize(), kind, &["planted"]);
        device.synchronize()?;
        drop(dropped_later);
        expect_error(device.synchronize(), kind, &["planted"]);
        device.synchronize()?;
    }
    Ok(())
}

#[test]
fn waiting_for_an_outcome_that_poll_has_given_panics() -> Result<()> {
    let runner = runner(1, Policy::GpuIfRoom)?;
    let mut pending = runner.execute(triple(1, Twist::None));
    block_on(&mut pending).result?;
    let panic = catch_unwind(|| drop(pending.wait())).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("had given its outcome"));
    Ok(())
}

#[test]
fn a_task_that_finds_no_memory_moves_to_the_cpu() -> Result<()> {
    let runner = runner(1, Policy::GpuIfRoom)?;
    let pending = runner.execute(triple(1, Twist::Greedy));
    assert_eq!(pending.place(), Place::Device(0));
    let outcome = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(pending);
    assert_eq!(outcome.place, Place::Cpu);
    assert!(outcome.task.is_right());
    outcome.result
}

#[test]
fn the_callback_of_a_moved_task_may_drop_the_runner() -> Result<()> {
    let runner = Arc::new(runner(1, Policy::GpuIfRoom)?);
    let ((give, last_reference), (sender, ended)) = (mpsc::channel(), mpsc::channel());
    runner.execute_with(triple(1, Twist::Greedy), move |outcome| {
        drop::<Arc<Runner>>(last_reference.recv().unwrap());
        sender.send(outcome.place).unwrap();
    });
    give.send(runner).unwrap();
    assert_eq!(ended.recv_timeout(Duration::from_secs(60)), Ok(Place::Cpu));
    Ok(())
}

#[test]
fn with_no_room_a_task_runs_on_the_callers_thread() -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let report = move |outcome: warplend::runner::Outcome<Triple>| {
        sender.send((outcome.task.is_right(), std::thread::current().id())).unwrap()
    };
    assert_eq!(
        runner(0, Policy::GpuIfRoom)?.execute_with(triple(1, Twist::None), report),
        Place::Cpu
    );
    assert_eq!(receiver.try_recv(), Ok((true, std::thread::current().id())));
    Ok(())
}

#[test]
fn after_a_fault_new_tasks_go_to_the_cpu() -> Result<()> {
    let runner = runner(2, Policy::GpuIfRoom)?;
    warplend::testing::inject_fault(runner.devices().next().unwrap());
    expect_error(runner.execute(triple(1, Twist::None)).wait().result, ErrorKind::Fault, &[]);
    let outcome = block_on(runner.execute(triple(2, Twist::None)));
    assert_eq!(outcome.place, Place::Cpu);
    assert!(outcome.task.is_right());
    Ok(())
}

#[test]
fn the_learning_policy_sends_each_kind_to_its_faster_side() -> Result<()> {
    struct SlowOnCpu(bool);
    impl Task for SlowOnCpu {
        fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()> {
            let is_slow = (*scope.device() == Device::cpu()) == self.0;
            std::thread::sleep(std::time::Duration::from_millis(if is_slow { 300 } else { 0 }));
            Ok(())
        }

        fn kind(&self) -> &'static str {
            if self.0 { "slow on the CPU" } else { "slow elsewhere" }
        }
    }
    let runner = runner(2, Policy::EarliestFinish)?;
    for (is_slow_on_cpu, place) in [(true, Place::Device(0)), (false, Place::Cpu)] {
        let places: Vec<_> =
            (0..4).map(|_| runner.execute(SlowOnCpu(is_slow_on_cpu)).wait().place).collect();
        assert_eq!(places, [Place::Device(0), Place::Cpu, place, place]);
    }
    Ok(())
}
