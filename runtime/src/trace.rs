//! The timeline that `WARPLEND_TRACE` asks for, in the JSON trace format that Perfetto opens.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::backend::{Backend, Holding, RawEvent, RawStream, StreamKind};
use crate::error::{Error, Result};
use crate::sync::lock;

/// Where the host blocks.
pub type Site = &'static Location<'static>;

/// The driver tells the time between two events as an `f32` of milliseconds. Up to this much, that
/// resolves half a microsecond.
const ANCHOR_LIFE: Duration = Duration::from_secs(4);

const END: &str = "\n]\n";

/// The file, which is whole after every event, and the time that its clock starts from.
struct Output(Mutex<File>, Instant);

/// One device's part of the timeline.
pub struct Trace {
    output: &'static Output,
    /// Its row in the viewer. The host has row 0.
    process: usize,
    /// It has no work, so an event on it happens at once.
    clock: RawStream,
    anchor: Mutex<Arc<Anchor>>,
    drawn: Mutex<Drawn>,
}

/// An event, and when it happened by the host's clock.
struct Anchor(RawEvent, Instant);

#[derive(Default)]
struct Drawn {
    /// When each lane's last retired work ended.
    ends: HashMap<usize, f64>,
    arrows: usize,
}

pub struct Span {
    name: &'static str,
    lane: usize,
    /// The lanes that it was made to wait for.
    awaited: Vec<usize>,
    anchor: Arc<Anchor>,
    events: [RawEvent; 2],
}

impl Anchor {
    fn now(backend: &dyn Backend, clock: RawStream) -> Result<Arc<Self>> {
        let event = backend.new_event(true)?;
        backend.record(event, clock)?;
        backend.wait_for_event(event)?;
        Ok(Arc::new(Self(event, Instant::now())))
    }

    fn let_go(self: Arc<Self>, backend: &dyn Backend) {
        if let Some(Self(event, _)) = Arc::into_inner(self) {
            // SAFETY: this was its last holder.
            unsafe { backend.destroy_event(event) };
        }
    }
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ")
    )
}

fn title(process: usize, name: &str) -> String {
    format!(
        r#"{{"ph":"M","name":"process_name","pid":{process},"args":{{"name":{}}}}}"#,
        quoted(name)
    )
}

impl Output {
    fn get() -> Result<Option<&'static Self>> {
        static OUTPUT: OnceLock<Result<Option<Output>>> = OnceLock::new();
        let open = |path: std::path::PathBuf| {
            let file = File::create(&path)
                .and_then(|mut file| write!(file, "[{}{END}", title(0, "host")).map(|()| file));
            let file = file.map_err(|cause| {
                Error::invalid(format!(
                    "cannot write the timeline to {}: {cause}; change WARPLEND_TRACE",
                    path.display()
                ))
            })?;
            Ok(Self(Mutex::new(file), Instant::now()))
        };
        let path = || std::env::var_os("WARPLEND_TRACE").filter(|path| !path.is_empty());
        let own = |path: OsString| match path.to_str() {
            Some(text) => text.replace("%p", &std::process::id().to_string()).into(),
            None => path.into(),
        };
        OUTPUT
            .get_or_init(|| path().map(own).map(open).transpose())
            .as_ref()
            .map(Option::as_ref)
            .map_err(Error::clone)
    }

    fn write(&self, event: &str) {
        let mut file = lock(&self.0);
        if let Err(cause) = file
            .seek(SeekFrom::End(-(END.len() as i64)))
            .and_then(|_| file.write_all(format!(",\n{event}{END}").as_bytes()))
        {
            eprintln!("warplend: cannot write the timeline: {cause}");
        }
    }

    fn microseconds(&self, time: Instant) -> f64 {
        time.saturating_duration_since(self.1).as_secs_f64() * 1e6
    }
}

impl Trace {
    pub fn start(backend: &dyn Backend) -> Result<Option<Self>> {
        static DEVICES: AtomicUsize = AtomicUsize::new(1);
        let Some(output) = Output::get()? else { return Ok(None) };
        let clock = backend.new_stream(StreamKind::Normal)?;
        let anchor = Mutex::new(Anchor::now(backend, clock)?);
        let process = DEVICES.fetch_add(1, Ordering::Relaxed);
        output.write(&title(process, &backend.info().name));
        Ok(Some(Self { output, process, clock, anchor, drawn: Mutex::default() }))
    }

    fn recent_anchor(&self, backend: &dyn Backend) -> Result<Arc<Anchor>> {
        let anchor = lock(&self.anchor);
        if anchor.1.elapsed() <= ANCHOR_LIFE {
            return Ok(Arc::clone(&anchor));
        }
        drop(anchor);
        let new = Anchor::now(backend, self.clock)?;
        let old = std::mem::replace(&mut *lock(&self.anchor), Arc::clone(&new));
        old.let_go(backend);
        Ok(new)
    }

    #[cold]
    pub fn timed<T>(
        &self,
        backend: &Holding,
        (stream, lane): (RawStream, usize),
        name: &'static str,
        awaited: &[usize],
        submit: impl FnOnce() -> T,
    ) -> Result<(T, Span)> {
        let anchor = self.recent_anchor(&**backend)?;
        let events = [backend.new_event(true)?, backend.new_event(true)?];
        backend.record(events[0], stream)?;
        let submitted = submit();
        // The work is queued, and must be reported so, whatever happens to its event.
        let _ = backend.record(events[1], stream);
        Ok((submitted, Span { name, lane, awaited: awaited.to_vec(), anchor, events }))
    }

    /// Draws finished work. Once it returns, so is all that another thread took before.
    #[cold]
    pub fn finish(&self, backend: &dyn Backend, take: impl FnOnce() -> Vec<Span>) {
        let mut drawn = lock(&self.drawn);
        take().into_iter().for_each(|span| self.draw(backend, &mut drawn, span));
    }

    fn draw(&self, backend: &dyn Backend, drawn: &mut Drawn, span: Span) {
        let Span { name, lane, awaited, anchor, events } = span;
        let between = |from, to| backend.elapsed(from, to).unwrap_or_default().as_secs_f64() * 1e6;
        let start = self.output.microseconds(anchor.1) + between(anchor.0, events[0]);
        let duration = between(events[0], events[1]);
        // SAFETY: the span ends here.
        events.into_iter().for_each(|event| unsafe { backend.destroy_event(event) });
        anchor.let_go(backend);
        let process = self.process;
        let name = quoted(name);
        if drawn.ends.insert(lane, start + duration).is_none() {
            self.output.write(&format!(r#"{{"ph":"M","name":"thread_name","pid":{process},"tid":{lane},"args":{{"name":"stream {lane}"}}}}"#));
        }
        self.output.write(&format!(r#"{{"ph":"X","cat":"device","name":{name},"pid":{process},"tid":{lane},"ts":{start:.3},"dur":{duration:.3}}}"#));
        for earlier in awaited {
            drawn.arrows += 1;
            let from = (drawn.ends.get(&earlier).copied().unwrap_or(start) - 0.001).min(start);
            for (phase, lane, time) in [("s", earlier, from), ("f", lane, start)] {
                let id = process << 32 | drawn.arrows;
                self.output.write(&format!(r#"{{"ph":"{phase}","bp":"e","cat":"order","name":"stream wait","id":{id},"pid":{process},"tid":{lane},"ts":{time:.3}}}"#));
            }
        }
    }

    #[cold]
    pub fn host_wait(&self, start: Instant, site: Site) {
        static THREADS: AtomicUsize = AtomicUsize::new(1);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let name = quoted(&format!("blocked at {}:{}", site.file(), site.line()));
        let thread = THREAD.with(|&it| it);
        let duration = start.elapsed().as_secs_f64() * 1e6;
        let start = self.output.microseconds(start);
        self.output.write(&format!(r#"{{"ph":"X","cat":"host","name":{name},"pid":0,"tid":{thread},"ts":{start:.3},"dur":{duration:.3}}}"#));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cpu::Cpu;
    use crate::sync::modelled::in_model;

    #[test]
    fn work_is_never_timed_from_an_old_anchor() {
        in_model(|| {
            let backend = Holding::new(Box::new(Cpu::new(false)));
            let file = tempfile::tempfile().unwrap();
            let output = Box::leak(Box::new(Output(Mutex::new(file), Instant::now())));
            let clock = backend.new_stream(StreamKind::Normal).unwrap();
            let old = Anchor(backend.new_event(true).unwrap(), Instant::now() - 2 * ANCHOR_LIFE);
            let anchor = Mutex::new(Arc::new(old));
            let drawn = Mutex::default();
            let trace = Trace { output, process: 1, clock, anchor, drawn };
            let before = Instant::now();
            let ((), span) = trace.timed(&backend, (clock, 0), "test", &[], || {}).unwrap();
            assert!(span.anchor.1 >= before);
            backend.wait_for_stream(clock).unwrap();
        });
    }
}
