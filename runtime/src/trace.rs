//! The timeline that `WARPLEND_TRACE` asks for, in the JSON trace format that Perfetto opens.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use crate::backend::{Backend, RawEvent, RawStream};
use crate::order::{Mark, Site};
use crate::sync::lock;
use crate::{Error, Priority, Result};

const END: &str = "\n]\n";

/// The file, which is whole after every event, and the time that its clock starts from.
struct Output(Mutex<File>, Instant);

/// One device's part of the timeline.
pub struct Trace {
    output: &'static Output,
    /// Its row in the viewer. The host has row 0.
    process: usize,
    /// An event, and when it happened.
    origin: (RawEvent, f64),
    /// When each lane's last retired work ended.
    ends: HashMap<usize, f64>,
    arrows: usize,
}

pub struct Span {
    name: &'static str,
    events: [RawEvent; 2],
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
        OUTPUT
            .get_or_init(|| path().map(|path| open(path.into())).transpose())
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
        let (event, process) = (backend.new_event(true)?, DEVICES.fetch_add(1, Ordering::Relaxed));
        backend.record(event, backend.new_stream(Priority::Normal)?)?;
        backend.wait_for_event(event)?;
        let origin = (event, output.microseconds(Instant::now()));
        output.write(&title(process, &backend.info().name));
        Ok(Some(Self { output, process, origin, ends: HashMap::new(), arrows: 0 }))
    }

    #[cold]
    pub fn timed<T>(
        &mut self,
        backend: &dyn Backend,
        stream: RawStream,
        name: &'static str,
        submit: impl FnOnce() -> T,
    ) -> Result<(T, Box<Span>)> {
        let events = [backend.new_event(true)?, backend.new_event(true)?];
        backend.record(events[0], stream)?;
        let submitted = submit();
        // The work is queued, and must reach the log whatever happens to its event.
        let _ = backend.record(events[1], stream);
        Ok((submitted, Box::new(Span { name, events })))
    }

    #[cold]
    pub fn finish(
        &mut self,
        backend: &dyn Backend,
        Mark { lane, .. }: Mark,
        span: Span,
        waits: &[Mark],
    ) {
        let [start, end] = span.events.map(|event| {
            let since = backend.elapsed(self.origin.0, event).unwrap_or_default();
            // SAFETY: the span ends here.
            unsafe { backend.destroy_event(event) };
            self.origin.1 + since.as_secs_f64() * 1e6
        });
        let (process, name, duration) = (self.process, quoted(span.name), (end - start).max(0.0));
        if self.ends.insert(lane, end).is_none() {
            self.output.write(&format!(r#"{{"ph":"M","name":"thread_name","pid":{process},"tid":{lane},"args":{{"name":"stream {lane}"}}}}"#));
        }
        self.output.write(&format!(r#"{{"ph":"X","cat":"device","name":{name},"pid":{process},"tid":{lane},"ts":{start:.3},"dur":{duration:.3}}}"#));
        for earlier in waits {
            self.arrows += 1;
            let from = (self.ends.get(&earlier.lane).copied().unwrap_or(start) - 0.001).min(start);
            for (phase, lane, time) in [("s", earlier.lane, from), ("f", lane, start)] {
                let id = process << 32 | self.arrows;
                self.output.write(&format!(r#"{{"ph":"{phase}","bp":"e","cat":"order","name":"stream wait","id":{id},"pid":{process},"tid":{lane},"ts":{time:.3}}}"#));
            }
        }
    }

    #[cold]
    pub fn host_wait(&self, start: Instant, site: Site) {
        static THREADS: AtomicUsize = AtomicUsize::new(1);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let (name, thread) =
            (quoted(&format!("blocked at {}:{}", site.file(), site.line())), THREAD.with(|&it| it));
        let (duration, start) =
            (start.elapsed().as_secs_f64() * 1e6, self.output.microseconds(start));
        self.output.write(&format!(r#"{{"ph":"X","cat":"host","name":{name},"pid":0,"tid":{thread},"ts":{start:.3},"dur":{duration:.3}}}"#));
    }
}
