//! Outside crates, built with plain cargo. These need Rust, and no GPU.

mod cases;
mod generated;
mod generics;
mod project;
mod projects;
mod refusals;
mod tool;
mod tutorial;
mod workspace;

use std::process::Command;

use project::{Project, REPOSITORY, stderr_of, stdout_of};

/// The crates that users depend on, besides `warplend` and `warplend-mpi`.
const LIBRARIES: [&str; 3] = ["warplend-algorithms", "warplend-kernels", "warplend-random"];
const OTHERS_PUBLISHED: [&str; 5] =
    ["warplend", "warplend-compiler", "warplend-device", "warplend-macros", "cargo-warplend"];

/// A workspace that knows warplend as `gpu`, and has two crates with kernels of one name.
fn outside(name: &str, source: &str, patches: &str) -> Project {
    let project = Project::new(name);
    let dependencies = format!("gpu = {{ package = \"warplend\", {source} }}");
    let libraries = LIBRARIES.map(|name| format!("{name} = {{ {source}, optional = true }}\n"));
    let package = |name| {
        format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n[dependencies]\ngpu.workspace = true\n"
        )
    };
    let kernel = "use gpu::prelude::*;\nmod helper;\n#[kernel]\npub fn mark(y: Cells<u32>) { y.set(0, helper::value()); }\n";
    project.write("Cargo.toml", &format!("[workspace]\nresolver = \"3\"\nmembers = [\"app\", \"one\", \"two\"]\n[workspace.dependencies]\n{dependencies}\n[profile.dev]\npanic = \"abort\"\ndebug = false\n{patches}"));
    project.write(
        "app/Cargo.toml",
        &(package("app") + &libraries.concat() + "one.path = \"../one\"\ntwo.path = \"../two\"\n"),
    );
    project.write("app/src/main.rs", include_str!("app.rs.in"));
    for (name, value) in [("one", "1"), ("two", "if cfg!(feature = \"more\") { 20 } else { 2 }")] {
        project.write(&format!("{name}/Cargo.toml"), &(package(name) + "[features]\nmore = []\n"));
        project.write(&format!("{name}/src/lib.rs"), kernel);
        project.write(
            &format!("{name}/src/helper.rs"),
            &format!("pub fn value() -> u32 {{ {value} }}"),
        );
    }
    project
}

#[test]
fn an_outside_workspace_builds_from_git_and_keeps_its_kernels_current() {
    let repository = Project::new("repository");
    for file in stdout_of(
        Command::new("git")
            .args(["ls-files", "--cached", "--others", "--exclude-standard"])
            .current_dir(REPOSITORY),
    )
    .lines()
    {
        repository.copy(file);
    }
    let project = outside("from git", &format!("git = {:?}", repository.commit()), "");
    stdout_of(&mut project.cargo("fetch"));
    // Its features exclude each other, so any that we chose would break a user's own.
    assert!(!stdout_of(&mut project.cargo("tree --offline --all-features")).contains("cudarc"));
    assert!(stdout_of(&mut project.cargo("run --offline")).starts_with("5 1 2\n"));
    // The new value comes from outside the workspace, with and without a macro around it.
    project.write("../five", "12345");
    let helper = r#"
        macro_rules! len { ($bytes:expr) => { $bytes.len() } }
        const FIVE: &str = include_str!("../../../five");
        pub fn value() -> u32 { (FIVE.len() + len!(include_bytes!("../../../five"))) as u32 }
    "#;
    project.write("one/src/helper.rs", helper);
    assert!(
        stdout_of(&mut project.cargo("run --offline --features two/more")).starts_with("5 10 20\n")
    );

    drivers_that_cannot_work_give_the_cpu(&project);
    // The project has `panic = "abort"`, so a waiting thread can be neither unwound nor forgotten.
    let errors = stderr_of(
        Command::new(Project::built("debug/app")).arg("deadlock").env("WARPLEND_DEVICE", "cpu"),
    );
    assert!(errors.contains("deadlock: ") && errors.contains("cannot be unwound"), "{errors}");

    project.write("one/src/helper.rs", "pub fn value() -> u32 { 11 }");
    let mut without_sources = project.cargo("build --offline --features two/more");
    without_sources
        .env("WARPLEND_CACHE", project.folder.join("cache"))
        .env("WARPLEND_RUST_SRC", &project.folder);
    assert!(stderr_of(&mut without_sources).contains("point it at the `library` folder"));
}

fn drivers_that_cannot_work_give_the_cpu(project: &Project) {
    for (status, version, devices, reason) in [
        (34, 0, 0, "stub"),
        (0, 11080, 1, "CUDA 11.8"),
        (100, 13000, 0, "no GPU"),
        (0, 13000, 0, "no GPU"),
    ] {
        let answer = |name, value| {
            format!(
                "#[no_mangle] extern \"C\" fn {name}(out: &mut i32) -> i32 {{ *out = {value}; 0 }}\n"
            )
        };
        let init = format!("#[no_mangle] extern \"C\" fn cuInit(_: u32) -> i32 {{ {status} }}\n");
        project.write(
            "driver/cuda.rs",
            &(init + &answer("cuDriverGetVersion", version) + &answer("cuDeviceGetCount", devices)),
        );
        stdout_of(
            Command::new("rustc")
                .args(["--crate-type=cdylib", "cuda.rs"])
                .current_dir(project.folder.join("driver")),
        );
        let output = Command::new(Project::built("debug/app"))
            .env("LD_LIBRARY_PATH", project.folder.join("driver"))
            .env_remove("WARPLEND_DEVICE")
            .output()
            .unwrap();
        assert!(
            output.status.success()
                && output.stderr.is_empty()
                && String::from_utf8_lossy(&output.stdout).contains(reason),
            "{output:?}"
        );
    }
}

#[test]
fn an_outside_workspace_builds_from_the_packages() {
    let packages = Project::new("packages");
    let mut package = Command::new(env!("CARGO"));
    package
        .args(["package", "--no-verify", "--allow-dirty", "--target-dir"])
        .arg(&packages.folder)
        .current_dir(REPOSITORY);
    let published = [&LIBRARIES[..], &OTHERS_PUBLISHED].concat();
    stdout_of(package.args(published.iter().map(|name| format!("--package={name}"))));
    let mut patches = "[patch.crates-io]\n".to_owned();
    for name in published {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        stdout_of(
            Command::new("tar")
                .args(["-xmzf", &format!("package/{folder}.crate")])
                .current_dir(&packages.folder),
        );
        let folder = packages.folder.join(folder);
        for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
            assert!(folder.join(file).exists(), "{name} lacks {file}");
        }
        patches += &format!("{name}.path = {folder:?}\n");
    }
    let project = outside(
        "from packages",
        concat!("version = \"", env!("CARGO_PKG_VERSION"), "\""),
        &patches,
    );
    // Cargo's own lock must be enough for two builds at once.
    let runs = [(); 2]
        .map(|()| project.cargo("run"))
        .map(|mut run| std::thread::spawn(move || stdout_of(&mut run)));
    assert!(runs.into_iter().all(|run| run.join().unwrap().starts_with("5 1 2\n")));

    // docs.rs has no rust-src, and no place for a cache.
    let nowhere = project.folder.join("nowhere");
    let mut doc = project.cargo("doc --no-deps --all-features --package=app --package=warplend");
    doc.args(LIBRARIES.map(|name| format!("--package={name}")));
    stdout_of(doc.env("WARPLEND_RUST_SRC", &nowhere).env("WARPLEND_CACHE", &nowhere));
    assert!(Project::built("doc/warplend_kernels/struct.Vector.html").exists());
    assert!(!nowhere.exists());
}
