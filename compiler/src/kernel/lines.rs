//! The table by which the runtime finds the user's line of a panic.
//!
//! It is no part of the cache's key, so moving code compiles nothing. The cache holds each line as
//! its position in the source that made the key, and that source says where the line is today.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use crate::ptx;
use crate::reach::{Line, Source};

/// For each page: its name, the user's file and its lines. Each line has its position in the source
/// that made the key, if it is there, and its number.
type Stored = Vec<(String, String, Vec<(Option<usize>, u32)>)>;

fn all_lines(source: &Source) -> Vec<Line<'_>> {
    source.pages().flat_map(|page| page.lines()).collect()
}

pub fn stored(compiled: &Source, key: &Source) -> String {
    let positions: HashMap<_, _> =
        all_lines(key).into_iter().enumerate().map(|(at, line)| (line, at)).collect();
    let pages = compiled.pages().map(|page| {
        let lines = page.lines().map(|line| (positions.get(&line).copied(), line.number));
        (page.name.clone(), page.path.to_string_lossy().into_owned(), lines.collect())
    });
    serde_json::json!(pages.collect::<Stored>()).to_string()
}

/// PTX comments that give each page's name, the start of each run of lines in both numberings, and
/// the user's file.
pub fn table(stored: &str, key: &Source) -> Option<String> {
    let today = all_lines(key);
    let mut table = String::new();
    for (name, path, lines) in serde_json::from_str::<Stored>(stored).ok()? {
        let moved = |&(position, _): &(Option<usize>, u32)| today.get(position?);
        let path = lines.iter().find_map(moved).map_or(Path::new(&path), |line| line.path);
        let numbers: Vec<_> =
            lines.iter().map(|it| moved(it).map_or(it.1, |line| line.number)).collect();
        if !numbers.is_empty() {
            let _ = writeln!(
                table,
                "// lines {name} {} {}",
                runs(&numbers),
                ptx::ascii(&*path.to_string_lossy())
            );
        }
    }
    Some(table)
}

fn runs(numbers: &[u32]) -> String {
    let starts = (0..numbers.len()).filter(|&at| at == 0 || numbers[at] != numbers[at - 1] + 1);
    starts.map(|at| format!("{}:{}", at + 1, numbers[at])).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_run_ends_where_lines_jump_or_repeat() {
        assert_eq!(super::runs(&[3, 4, 5, 9, 9, 10, 2]), "1:3,4:9,5:9,7:2");
    }
}
