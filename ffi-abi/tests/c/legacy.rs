//! What the tests of IbAccess and IBIS share.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use madrigal::Simulator;
use tempfile::TempDir;

use crate::harness::{Mode, Program, pkg_config, prefix, stdout_of};

/// A simulator that other processes can reach.
pub struct Served {
    pub simulator: Simulator,
    folder: TempDir,
}

impl Served {
    pub fn start(source: impl AsRef<std::ffi::OsStr>) -> Served {
        let folder = TempDir::new().unwrap();
        let builder = Simulator::builder().socket(folder.path().join("socket"));
        let simulator = builder.start(source).unwrap();
        Served { simulator, folder }
    }

    pub fn command(&self, program: &Program, mode: Mode) -> Command {
        let mut command = program.command(mode);
        command.env("MADRIGAL_FABRIC", self.folder.path().join("socket"));
        command
    }
}

/// Runs a program's cases in each mode, on a fresh fabric.
#[track_caller]
pub fn run_cases(package: &str, source: &str, fabric: impl Fn() -> Served) {
    let Some(program) = Program::build(package, source) else {
        return;
    };
    for mode in Mode::all() {
        let fabric = fabric();
        let mut command = fabric.command(&program, mode);
        let output = command
            .env("VALGRIND_OPTS", "--show-leak-kinds=all")
            .output()
            .unwrap();
        let [cases, errors] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(
            output.status.success(),
            "{mode:?}: {}\n{cases}{errors}",
            output.status
        );
        // Once a program has released everything, only Rust's handle of its main thread is left.
        assert!(errors.matches("still reachable").count() <= 1, "{errors}");
    }
}

/// The installed headers of a package.
pub fn headers(package: &str) -> Vec<PathBuf> {
    fn under(path: &Path) -> Vec<PathBuf> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|it| under(&it.unwrap().path())).collect(),
            Err(_) => vec![path.to_owned()],
        }
    }
    under(&prefix().join("include").join(package))
}

/// C that prints each of the package's numeric macros, if it is defined.
fn constants(package: &str) -> String {
    let mut code = String::new();
    for header in headers(package) {
        for line in fs::read_to_string(header).unwrap().lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            if let ["#define", name, value, ..] = words[..]
                && !name.contains('(')
                && (value.starts_with(|it: char| it.is_ascii_digit())
                    || value.starts_with("CL_HTON"))
            {
                writeln!(code, "#ifdef {name}\nVALUE({name})\n#endif").unwrap();
            }
        }
    }
    code
}

/// Builds `source` against our headers and the original ones, and checks that ours print every
/// line that those do. Of those lines, at least `constant_count` must be the values of constants.
#[track_caller]
pub fn compare_layouts(package: &str, source: &str, original: &[&str], constant_count: usize) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("constants.inc"), constants(package)).unwrap();
    let printed = |mut flags: Vec<String>| {
        flags.push(format!("-I{}", folder.path().display()));
        let program = Program::build_with(source, || flags)?;
        Some(stdout_of(&mut program.command(Mode::Plain)))
    };
    let theirs = printed(original.iter().map(|flag| flag.to_string()).collect());
    let Some((theirs, ours)) =
        theirs.and_then(|it| Some((it, printed(pkg_config(&["--cflags", package]))?)))
    else {
        return;
    };
    let ours: BTreeSet<_> = ours.lines().collect();
    let differing: Vec<_> = theirs.lines().filter(|line| !ours.contains(line)).collect();
    assert!(differing.is_empty(), "the originals have {differing:#?}");
    let compared = theirs.lines().filter(|line| line.contains(" = ")).count();
    assert!(compared >= constant_count, "only {compared} constants");
}

#[test]
fn each_header_compiles_alone_as_c99_and_as_cpp() {
    if !madrigal_test_support::have_program("c++", "g++") {
        return;
    }
    let headers = [headers("madrigal-iba"), headers("madrigal-ibis")].concat();
    for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
        let strict = ["-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Werror"];
        stdout_of(
            Command::new("cc")
                .args(language)
                .args(strict)
                .args(&headers),
        );
    }
}
