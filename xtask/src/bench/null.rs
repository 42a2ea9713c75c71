//! Verbs and the bypass driver on the null adapter, beside C on the same one.

use std::path::PathBuf;

use anyhow::Result;

use super::commands::linked_with_madrigal;
use super::lab::On::Ibsim;
use super::lab::{Lab, TREE, TREE_HOSTS};
use super::load::Load;
use super::row::Rows;
use super::row::Unit::PerSecond;

pub fn add(rows: &mut Rows) {
    let works: [(_, _, &[&str], _); 3] = [
        (
            "null-one",
            "Writes, posted and polled one by one",
            &["writes", "1"],
            16_000_000,
        ),
        (
            "null-chains",
            "Writes in chains of 32",
            &["writes", "32"],
            48_000_000,
        ),
        (
            "null-empty",
            "Polls of an empty queue",
            &["empty-polls"],
            48_000_000,
        ),
    ];
    for (name, title, work, count) in works {
        let load = |program| load(program, work.into(), count);
        rows.add(name, PerSecond, title)
            .with_load("safe Rust", load(in_rust))
            .with_load("C on libibverbs", load(in_c))
            .target(0.9)
            .with_load(
                "safe Rust, a queue of two threads",
                self::load(in_rust, [work, &["--shared"]].concat(), count),
            );
        rows.add(&format!("{name}-c"), PerSecond, title)
            .with_load("madrigal.h", load(through_header))
            .with_load("C on libibverbs", load(in_c))
            .target(0.8);
    }
    for (window, count) in [("1", 1_600_000), ("64", 6_400_000)] {
        let load = |program| load(program, vec!["mads", TREE_HOSTS, window], count);
        let title = format!("PortCounters round trips by bypass, {window} in flight");
        rows.add(&format!("null-mads-{window}"), PerSecond, &title)
            .with_load("a batch, on the default driver", load(in_rust))
            .with_load("C that posts, polls and compares", load(in_c))
            .target(0.7);
    }
}

type Program = fn(&Lab) -> Result<PathBuf>;

fn adapter(lab: &Lab) -> Result<PathBuf> {
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libibverbs.so.1"];
    lab.c_file("null/adapter", "libibverbs.so.1", &flags)
}

fn in_rust(lab: &Lab) -> Result<PathBuf> {
    Ok(lab.built.join("madrigal-bench"))
}

fn in_c(lab: &Lab) -> Result<PathBuf> {
    let adapter = adapter(lab)?.display().to_string();
    lab.c_program("null/libibverbs-load", &[&adapter])
}

fn through_header(lab: &Lab) -> Result<PathBuf> {
    linked_with_madrigal(lab, "null/madrigal-load", "madrigal")
}

/// ibsim's library gives the program sysfs and umad, as the kernel would.
fn load(program: Program, work: Vec<&'static str>, count: u32) -> Load {
    Load::new(count, move |lab| {
        let mut command = lab.simulator(TREE, Ibsim)?.command(program(lab)?);
        let folder = adapter(lab)?.with_file_name("");
        command.args(&work).env("LD_LIBRARY_PATH", folder);
        command.env_remove("MADRIGAL_DRIVER");
        Ok(command)
    })
}
