//! The JSON records that cargo keeps of each crate that it builds.
//!
//! They are the only account of the features that this very build turned on. Cargo has two layouts:
//!
//! | | A crate's record | Its library | Its build script's output |
//! |---|---|---|---|
//! | flat | `.fingerprint/PACKAGE-HASH/` | `deps/` | `build/PACKAGE-HASH/output` |
//! | by package | `build/PACKAGE/HASH/fingerprint/` | `build/PACKAGE/HASH/out/` | `build/PACKAGE/HASH/run/stdout` |

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

use super::{Artifact, Invocation};
use crate::Error;

/// Cargo starts a library as soon as its dependencies have their metadata, but writes their
/// records only when their code is done as well.
const LONGEST_WAIT: Duration = Duration::from_secs(900);

pub struct Record {
    pub package: String,
    /// The name of the profile's folder.
    pub profile: String,
    pub features: Vec<String>,
    pub rustflags: Vec<String>,
    pub externs: Vec<(String, Artifact)>,
    pub build_script: Option<BuildScript>,
}

pub struct BuildScript {
    pub out_dir: PathBuf,
    output: String,
}

impl BuildScript {
    /// The values of the lines `cargo::NAME=VALUE`.
    pub fn instructions(&self, name: &str) -> impl Iterator<Item = &str> {
        self.output.lines().filter_map(move |line| {
            let line = line.trim().strip_prefix("cargo:")?.trim_start_matches(':');
            line.strip_prefix(name)?.strip_prefix('=')
        })
    }
}

/// Where cargo keeps what belongs to one unit of its work.
struct Slot {
    package: String,
    hash: String,
    profile: PathBuf,
    records: PathBuf,
    libraries: PathBuf,
    script_output: PathBuf,
    script_out_dir: PathBuf,
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// All the slots of the profiles that hold `library_folders`.
fn slots(library_folders: &BTreeSet<PathBuf>) -> Vec<Slot> {
    let above = |steps| library_folders.iter().filter_map(move |it| it.ancestors().nth(steps));
    let mut slots = Vec::new();
    for profile in above(1).collect::<BTreeSet<_>>() {
        for name in names_in(&profile.join(".fingerprint")) {
            let Some((package, hash)) = name.rsplit_once('-') else { continue };
            slots.push(Slot {
                package: package.to_owned(),
                hash: hash.to_owned(),
                profile: profile.to_owned(),
                records: profile.join(".fingerprint").join(&name),
                libraries: profile.join("deps"),
                script_output: profile.join("build").join(&name).join("output"),
                script_out_dir: profile.join("build").join(&name).join("out"),
            });
        }
    }
    let by_package = library_folders.iter().filter(|it| it.ends_with("out"));
    for build in by_package.filter_map(|it| it.ancestors().nth(3)).collect::<BTreeSet<_>>() {
        for package in names_in(build) {
            for hash in names_in(&build.join(&package)) {
                let folder = build.join(&package).join(&hash);
                slots.push(Slot {
                    package: package.clone(),
                    hash,
                    profile: build.parent().unwrap_or(build).to_owned(),
                    records: folder.join("fingerprint"),
                    libraries: folder.join("out"),
                    script_output: folder.join("run/stdout"),
                    script_out_dir: folder.join("out"),
                });
            }
        }
    }
    slots
}

impl Slot {
    fn holds(&self, artifact: Artifact) -> bool {
        self.libraries == artifact.folder()
            && match artifact.hash() {
                Some(hash) => self.hash == hash,
                // Cargo starts no user of a library without a hash before that is finished, so its
                // record is there.
                None => self.records.join(format!("lib-{}", artifact.name())).exists(),
            }
    }

    /// The name of the record here whose fingerprint is `wanted`.
    fn record_with(&self, wanted: &str, prefix: &str) -> Option<String> {
        let mut names =
            names_in(&self.records).filter(|it| it.starts_with(prefix) && !it.contains('.'));
        names.find(|name| fs::read_to_string(self.records.join(name)).is_ok_and(|it| it == wanted))
    }

    fn artifact(&self, name: &str) -> Option<Artifact> {
        let dynamic = [env::consts::DLL_PREFIX, env::consts::DLL_EXTENSION];
        let labels = [format!("{name}-{}", self.hash), name.to_owned()];
        let files = labels.iter().flat_map(|label| {
            [["lib", "rlib"], dynamic, ["lib", "rmeta"]].map(|[prefix, extension]| {
                self.libraries.join(format!("{prefix}{label}.{extension}"))
            })
        });
        files.into_iter().find(|file| file.exists()).map(Artifact::new)
    }
}

impl Record {
    pub fn of(artifact: Artifact, invocation: &Invocation) -> Result<Self, Error> {
        static SLOTS: OnceLock<Vec<Slot>> = OnceLock::new();
        Self::among(SLOTS.get_or_init(|| slots(&invocation.library_folders)), artifact)
    }

    fn among(slots: &[Slot], artifact: Artifact) -> Result<Self, Error> {
        // A library that is also a `cdylib` has no hash in its name, so the last build owns it.
        let started = |slot: &&Slot| {
            fs::metadata(slot.records.join("invoked.timestamp")).and_then(|it| it.modified()).ok()
        };
        let slot = slots.iter().filter(|slot| slot.holds(artifact)).max_by_key(started);
        let slot = slot.ok_or_else(|| Error::new("cargo's record of it is in no known place"))?;
        let json = finished(&slot.records.join(format!("lib-{}", artifact.name())))?;
        let unknown =
            |field: &str| Error::new(format!("cargo's record of its {field} has changed"));

        let features = json["features"].as_str().and_then(|list| serde_json::from_str(list).ok());
        let rustflags = serde_json::from_value(json["rustflags"].clone());
        let mut record = Self {
            package: slot.package.clone(),
            profile: slot.profile.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            features: features.ok_or_else(|| unknown("features"))?,
            rustflags: rustflags.map_err(|_| unknown("flags"))?,
            externs: Vec::new(),
            build_script: None,
        };
        for dependency in json["deps"].as_array().ok_or_else(|| unknown("dependencies"))? {
            let known = dependency[1].as_str().zip(dependency[3].as_u64());
            let (name, fingerprint) = known.ok_or_else(|| unknown("dependencies"))?;
            let wanted = format!("{:016x}", fingerprint.swap_bytes());
            let lost =
                || Error::new(format!("cargo's record of its dependency `{name}` is missing"));
            if name.starts_with("build_script_") {
                let mut own = slots.iter().filter(|it| it.package == slot.package);
                let run =
                    own.find(|it| it.record_with(&wanted, "run-").is_some()).ok_or_else(lost)?;
                let output =
                    fs::read(&run.script_output).map_err(Error::io("read", &run.script_output))?;
                let output = String::from_utf8_lossy(&output).into_owned();
                record.build_script =
                    Some(BuildScript { out_dir: run.script_out_dir.clone(), output });
            } else {
                // Most crates have their package's name, which spares reading all the records.
                let likely = slots.iter().filter(|it| it.package.replace('-', "_") == name);
                let found = likely.chain(slots).find_map(|slot| {
                    slot.artifact(slot.record_with(&wanted, "lib-")?.strip_prefix("lib-")?)
                });
                record.externs.push((name.to_owned(), found.ok_or_else(lost)?));
            }
        }
        Ok(record)
    }
}

/// Reads a record. The fingerprint beside it is empty or absent while its crate is being compiled.
fn finished(fingerprint: &Path) -> Result<Value, Error> {
    let path = fingerprint.with_added_extension("json");
    let modified = |path: &Path| fs::metadata(path).and_then(|data| data.modified()).ok();
    let start = Instant::now();
    while start.elapsed() < LONGEST_WAIT {
        if fs::metadata(fingerprint).is_ok_and(|data| data.len() > 0) {
            let json = fs::read(&path).ok().and_then(|text| serde_json::from_slice(&text).ok());
            // The record is written just after the fingerprint.
            match json {
                Some(json) if modified(&path) >= modified(fingerprint) => return Ok(json),
                Some(json) if start.elapsed() > Duration::from_secs(1) => return Ok(json),
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Err(Error::new(format!("cargo has not written {}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: &str = r#"{"features": "[\"3d\"]", "rustflags": ["--cfg=x"],
        "deps": [[1, "renamed", false, 258], [2, "build_script_build", false, 3]]}"#;

    /// `places` gives the folders of a unit's records and libraries, and its script's output.
    fn read_layout(places: fn(&str, &str) -> [String; 3]) {
        let folder = tempfile::tempdir().unwrap();
        let profile = folder.path().join("release");
        let write = |folder: &str, name: &str, text: &str| {
            let path = profile.join(folder).join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            path
        };
        let [records, libraries, _] = places("my-physics", "aa");
        write(&records, "lib-physics", "ff");
        write(&records, "lib-physics.json", RECORD);
        let physics = Artifact::new(write(&libraries, "libphysics-aa.rlib", ""));
        let mut units = Vec::new();
        for (hash, fingerprint) in [("b1", "0100000000000000"), ("b2", "0201000000000000")] {
            let [records, libraries, _] = places("units", hash);
            write(&records, "lib-units", fingerprint);
            units.push(Artifact::new(write(&libraries, &format!("libunits-{hash}.rlib"), "")));
        }
        let [records, _, output] = places("my-physics", "cc");
        write(&records, "run-build-script-build-script-build", "0300000000000000");
        write("", &output, "cargo:rustc-cfg=old\ncargo::rustc-cfg=new\ncargo::warning=no");

        let record = Record::among(&slots(&[physics.folder().to_owned()].into()), physics).unwrap();
        assert_eq!((&*record.package, &*record.profile), ("my-physics", "release"));
        assert_eq!(record.features, ["3d"]);
        assert_eq!(record.rustflags, ["--cfg=x"]);
        assert_eq!(record.externs, [("renamed".to_owned(), units[1])]);
        let script = record.build_script.unwrap();
        assert_eq!(script.instructions("rustc-cfg").collect::<Vec<_>>(), ["old", "new"]);
    }

    #[test]
    fn the_flat_layout_is_read() {
        read_layout(|package, hash| {
            let unit = format!("{package}-{hash}");
            [format!(".fingerprint/{unit}"), "deps".to_owned(), format!("build/{unit}/output")]
        });
    }

    #[test]
    fn the_layout_by_package_is_read() {
        read_layout(|package, hash| {
            ["fingerprint", "out", "run/stdout"]
                .map(|part| format!("build/{package}/{hash}/{part}"))
        });
    }
}
