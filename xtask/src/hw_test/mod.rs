//! `cargo xtask hw-test`: builds the suite and its programs, and runs it here or in a guest.

mod image;
mod kernel;
mod kit;
#[allow(dead_code, reason = "the suite reads most of them")]
#[path = "../../../hw-tests/src/options.rs"]
mod options;
mod qemu;

pub use options::Options;

use std::{env, fs};

use anyhow::{Result, ensure};

use crate::workspace::target;
use kit::Kit;

pub fn run(options: &Options) -> Result<()> {
    let arguments: Vec<_> = env::args().skip(2).collect();
    let default = if options.bench { "release" } else { "dev" };
    let folder = target().join("hw-test");
    let mut kit = Kit::new(&folder, options.profile.as_deref().unwrap_or(default))?;
    if options.list {
        let status = kit.suite().args(arguments).status()?;
        ensure!(status.success(), "the suite ended with {status}");
        return Ok(());
    }
    kit.add_programs(&arguments)?;
    if options.sim {
        kit.add_replacements()?;
    }

    let junit = options.junit.clone().unwrap_or(folder.join("junit.xml"));
    // A run that breaks off must not leave the results of an earlier one.
    if junit.is_file() {
        fs::remove_file(&junit)?;
    }
    let has_passed = if options.guest {
        let kernel = kernel::Kernel::fetch()?;
        let image = image::build(&folder, &kit, &kernel, &guest_arguments(options))?;
        qemu::boot(&folder, &kernel, &image, &junit, options.time_limit)?
    } else {
        let mut suite = kit.suite();
        if options.junit.is_none() {
            suite.arg("--junit").arg(&junit);
        }
        suite.args(arguments).status()?.success()
    };
    ensure!(has_passed, "the suite has failed");
    Ok(())
}

fn guest_arguments(options: &Options) -> Vec<String> {
    let mut arguments = vec![format!("--time-limit={}", options.time_limit)];
    arguments.push(format!("--repeat={}", options.repeat));
    arguments.extend(options.bench.then(|| "--bench".into()));
    arguments.extend(options.verbose.then(|| "--verbose".into()));
    arguments.push("--".into());
    arguments.extend(options.filters.iter().cloned());
    arguments
}
