//! A temporary copy of a workspace in `projects/`, and what cargo says when it builds that.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::project::{Project, REPOSITORY};

const PROJECTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/builds/projects");

pub struct Workspace {
    pub project: Project,
    /// What every build of it passes to cargo.
    pub flags: Vec<&'static str>,
    pub cargo_home: Option<PathBuf>,
    target: PathBuf,
    /// Copies of one workspace make programs of the same names, so tests take turns.
    _turn: File,
}

/// One of rustc's errors.
pub struct Diagnostic {
    /// The cargo target that it was building.
    pub target: String,
    /// The message with its notes and labels, but with no quoted source.
    pub words: String,
    /// As the user sees it.
    pub rendered: String,
}

pub struct Build {
    /// The name of each target that was built, and its file.
    pub programs: Vec<(String, PathBuf)>,
    pub errors: Vec<Diagnostic>,
    /// What cargo itself said.
    pub log: String,
}

impl Workspace {
    pub fn copy_of(name: &str) -> Self {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name} target"));
        fs::create_dir_all(&target).unwrap();
        // The turn comes first, so that the files are newer than what the last turn built.
        let turn = File::create(target.join("turn")).unwrap();
        turn.lock().unwrap();

        let project = Project::new(&format!("{name} project"));
        project.write("Cargo.lock", include_str!("projects/Cargo.lock.in"));
        copy_into(&project, name, "");
        Self { project, flags: Vec::new(), cargo_home: None, target, _turn: turn }
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.folder.join(path)).unwrap()
    }

    pub fn cargo(&self) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.current_dir(&self.project.folder).env("CARGO_TARGET_DIR", &self.target);
        command.envs(self.cargo_home.iter().map(|home| ("CARGO_HOME", home)));
        command
    }

    /// Builds as many of `targets`, such as `--bin=x`, as can be built.
    pub fn build(&self, targets: impl Iterator<Item = String>) -> Build {
        // Selecting the whole workspace keeps the dependencies' features, and so their build.
        let output = self
            .cargo()
            .args(["build", "--quiet", "--workspace", "--keep-going", "--message-format=json"])
            .args(&self.flags)
            .args(targets)
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        let mut build = Build { programs: Vec::new(), errors: Vec::new(), log };
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            let Ok(event) = serde_json::from_str::<Value>(line) else { continue };
            let target = text_of(&event["target"]["name"]);
            let message = &event["message"];
            if let Some(path) = event["executable"].as_str() {
                build.programs.push((target, path.into()));
            } else if text_of(&message["level"]).starts_with("error")
                && !text_of(&message["message"]).starts_with("aborting due to")
            {
                let rendered = text_of(&message["rendered"]);
                build.errors.push(Diagnostic { target, words: words_of(message), rendered });
            }
        }
        build
    }
}

/// Copies a folder of `projects/` to the folder `place` of a project.
pub fn copy_into(project: &Project, name: &str, place: &str) {
    let repository = fs::canonicalize(REPOSITORY).unwrap();
    let source = Path::new(PROJECTS).join(name);
    for file in files_in(&source) {
        let path = Path::new(place).join(file.strip_prefix(&source).unwrap());
        let (path, text) = (path.to_str().unwrap(), fs::read_to_string(&file).unwrap());
        match path.strip_suffix(".in") {
            Some(manifest) => {
                project.write(manifest, &text.replace("REPOSITORY", repository.to_str().unwrap()));
            }
            None => project.write(path, &text),
        }
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn words_of(message: &Value) -> String {
    let all = |key: &str| message[key].as_array().into_iter().flatten();
    let mut parts = vec![text_of(&message["message"])];
    parts.extend(all("spans").map(|span| text_of(&span["label"])));
    parts.extend(all("children").map(words_of));
    parts.join("\n")
}

/// Every file below `folder`, in order.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|it| if it.is_dir() { files_in(&it) } else { vec![it] }).collect()
}
