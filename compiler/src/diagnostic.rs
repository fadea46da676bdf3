//! Messages of a child compiler, read from its JSON output.

use serde_json::Value;

use crate::Site;

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    /// Such as `E0425` or `unused_imports`.
    pub code: Option<String>,
    /// The primary span first, then the macro calls it was expanded from (innermost first), then
    /// other spans and those of the notes. They are places in the child's own files.
    pub sites: Vec<Site>,
    /// The unstable feature whose absence is the cause.
    pub feature: Option<String>,
}

impl Diagnostic {
    pub fn errors_in(log: &str) -> Vec<Self> {
        Self::all_in(log, |message| {
            let text = message["message"].as_str().unwrap_or_default();
            message["level"] == "error" && !text.starts_with("aborting due to")
        })
    }

    pub fn lints_in(log: &str, lint: &str) -> Vec<Self> {
        Self::all_in(log, |message| message["code"]["code"] == lint)
    }

    fn all_in(log: &str, is_wanted: impl Fn(&Value) -> bool) -> Vec<Self> {
        let mut found: Vec<Self> = Vec::new();
        for message in log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            // The place that instantiated a failed constant comes as a message of its own.
            if let Some(last) = found.last_mut().filter(|_| message["level"] == "note") {
                collect_sites(&message, &mut last.sites);
            } else if is_wanted(&message) {
                found.push(Self::new(&message));
            }
        }
        found
    }

    fn new(message: &Value) -> Self {
        let mut sites = Vec::new();
        collect_sites(message, &mut sites);
        let feature = children(message, "help").find_map(|help| {
            let advice = help["message"].as_str()?.strip_prefix("add `#![feature(")?;
            Some(advice.split_once(')')?.0.to_owned())
        });
        Self {
            message: message["message"].as_str().unwrap_or_default().to_owned(),
            code: message["code"]["code"].as_str().map(str::to_owned),
            sites,
            feature,
        }
    }
}

fn children<'a>(message: &'a Value, level: &'a str) -> impl Iterator<Item = &'a Value> {
    message["children"].as_array().into_iter().flatten().filter(move |it| it["level"] == level)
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
    children(message, "note").for_each(|note| collect_sites(note, sites));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_has_its_primary_place_first_and_names_its_feature() {
        let span = |line, is_primary| json!({"file_name": "f0.rs", "line_start": line, "column_start": 1, "is_primary": is_primary});
        let log = [
            json!({"level": "warning", "message": "unused", "code": {"code": "unused_imports"}}),
            json!({"level": "error", "message": "unstable", "code": {"code": "E0658"},
                "spans": [span(1, false), span(2, true)],
                "children": [{"level": "help", "message": "add `#![feature(coverage)]` to the crate"}]}),
            json!({"level": "note", "message": "while instantiating", "spans": [span(3, true)]}),
            json!({"level": "error", "message": "aborting due to 1 previous error"}),
        ];
        let log = log.map(|message| message.to_string()).join("\n");
        let [error] = &Diagnostic::errors_in(&log)[..] else { panic!("not one error") };
        assert_eq!(error.sites.iter().map(|it| it.line).collect::<Vec<_>>(), [2, 1, 3]);
        assert_eq!(error.feature.as_deref(), Some("coverage"));
        assert_eq!(Diagnostic::lints_in(&log, "unused_imports")[0].message, "unused");
    }
}
