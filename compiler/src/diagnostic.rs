//! Errors of the child compiler, read from its JSON output.

use serde_json::Value;

use crate::Site;

/// One error of the device build.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    /// The primary span first, then the macro calls it was expanded from (innermost first), then
    /// other spans and those of the notes. They are places in the child's own files.
    pub sites: Vec<Site>,
}

impl Diagnostic {
    pub fn all_in(log: &str) -> Vec<Self> {
        let messages = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut errors: Vec<Self> = Vec::new();
        for message in messages {
            let text = message["message"].as_str().unwrap_or_default();
            // The place that instantiated a failed constant comes as a message of its own.
            if let Some(last) = errors.last_mut().filter(|_| message["level"] == "note") {
                collect_sites(&message, &mut last.sites);
            } else if message["level"] == "error" && !text.starts_with("aborting due to") {
                let mut sites = Vec::new();
                collect_sites(&message, &mut sites);
                errors.push(Self { message: text.to_owned(), sites });
            }
        }
        errors
    }
}

fn collect_sites(message: &Value, sites: &mut Vec<Site>) {
    let mut spans: Vec<_> = message["spans"].as_array().into_iter().flatten().collect();
    spans.sort_by_key(|span| span["is_primary"] != true);
    for mut span in spans {
        while let Some(file) = span["file_name"].as_str() {
            let number = |name: &str| span[name].as_u64().unwrap_or(0) as u32;
            sites.push(Site {
                file: file.into(),
                line: number("line_start"),
                column: number("column_start"),
            });
            span = &span["expansion"]["span"];
        }
    }
    let notes = message["children"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|child| child["level"] == "note");
    notes.for_each(|note| collect_sites(note, sites));
}
