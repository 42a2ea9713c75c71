//! Running the binary.

use std::process::Command;

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_madrigal");

/// The binary, with no fabric chosen by the environment.
pub fn command() -> Command {
    let mut command = Command::new(BINARY);
    for name in [
        "MADRIGAL_SIM",
        "MADRIGAL_FABRIC",
        "MADRIGAL_NODE",
        "MADRIGAL_NODE_NAME_MAP",
        "CLICOLOR_FORCE",
        "MADRIGAL_DRIVER",
        "MADRIGAL_M_KEY",
        "MADRIGAL_KEY_DIR",
    ] {
        command.env_remove(name);
    }
    command
}

pub fn madrigal(args: &[&str]) -> Run {
    Run::of(command().args(args))
}

/// A program that has ended.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        let output = command.output().expect("the program should start");
        Run {
            status: output
                .status
                .code()
                .expect("no signal should end the program"),
            stdout: String::from_utf8(output.stdout).expect("the output should be UTF-8"),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Asserts that it succeeded.
    #[track_caller]
    pub fn done(self) -> Run {
        self.exited(0)
    }

    #[track_caller]
    pub fn exited(self, status: i32) -> Run {
        assert_eq!(self.status, status, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        self.stdout.lines().map(parse).collect()
    }
}

/// A small fabric with five speeds, a two-port adapter and a cable from a switch to itself.
pub const SITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/site.topo");

/// The records of `ibnetdiscover` output, sorted.
pub fn records(text: &str) -> Vec<&str> {
    let mut records: Vec<&str> = text
        .trim_end()
        .split("\n\n")
        .filter(|part| part.starts_with("vendid="))
        .collect();
    assert!(!records.is_empty(), "{text}");
    records.sort_unstable();
    records
}
