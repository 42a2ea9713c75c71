//! IBIS's own clients, unmodified, from Debian's source package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use madrigal::Counter;
use madrigal_test_support::{have_program, repository, skip};

use crate::harness::{Mode, Program, pkg_config, stdout_of};

const CLIENTS: [&str; 5] = ["ibbbm", "ibcr", "ibpm", "ibvs", "ibsm"];

fn sources() -> Option<PathBuf> {
    let package = std::env::var_os("MADRIGAL_IBUTILS").map(PathBuf::from);
    let package = package.unwrap_or_else(|| repository().join("target/ibutils"));
    if !package.exists() {
        let place = package.display();
        skip(&format!("run `.ci/fetch-source ibutils {place}` first"));
        return None;
    }
    have_program("cc", "gcc").then(|| package.join("ibis/src"))
}

/// Compiles the clients that lie in `folder` with only pkg-config's flags, and runs them.
fn build_and_run(folder: &Path) {
    let objects = tempfile::tempdir().unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-c", "-Werror"]).current_dir(&objects);
    cc.args(CLIENTS.map(|client| folder.join(client).with_extension("c")));
    stdout_of(cc.args(pkg_config(&["--cflags", "madrigal-ibis"])));

    let mut flags = vec![format!("-I{}", folder.display())];
    flags.extend(CLIENTS.map(|client| format!("{}/{client}.o", objects.path().display())));
    flags.extend(pkg_config(&["--cflags", "--libs", "madrigal-ibis"]));
    let Some(program) = Program::build_with("ibis/ibutils.c", || flags) else {
        return;
    };
    for mode in Mode::all() {
        let fabric = crate::ibis::fabric();
        let simulator = &fabric.simulator;
        for command in ["set-fact 2 0 serial SN-0042", "set-firmware 17 7.8.9"] {
            let words = Vec::from_iter(command.split(' '));
            simulator.control(&words).unwrap();
        }
        let set = |counter, value| simulator.set_counter(17, 5, counter, value).unwrap();
        set(Counter::SymbolErrorCounter, 321);
        set(Counter::PortXmitData, 5_000_000_000);
        let cases = stdout_of(&mut fabric.command(&program, mode));
        assert_eq!(cases.lines().count(), 6, "{cases}");
    }
}

#[test]
fn the_five_clients_work_with_our_core_headers() {
    let Some(sources) = sources() else { return };
    let folder = tempfile::tempdir().unwrap();
    for name in CLIENTS.map(|it| [".c", ".h", "_base.h"].map(|end| [it, end].concat())) {
        for name in name.iter().filter(|name| *name != "ibsm_base.h") {
            fs::copy(sources.join(name), folder.path().join(name)).unwrap();
        }
    }
    build_and_run(folder.path());
}

#[test]
fn the_five_clients_work_where_they_lie() {
    if let Some(sources) = sources() {
        build_and_run(&sources);
    }
}

/// C allows a second declaration of a function only with the same type.
#[test]
fn our_clients_have_the_prototypes_of_the_originals() {
    let Some(sources) = sources() else { return };
    let folder = tempfile::tempdir().unwrap();
    for (client, count) in [("ibbbm", 6), ("ibcr", 8)] {
        let mut cc = Command::new("cc");
        cc.args(["-E", "-P", "-fpreprocessed", "-w"]);
        let theirs = stdout_of(cc.arg(sources.join(client).with_extension("h")));
        let declarations = theirs.rsplit_once(&format!("}} {client}_t;")).unwrap().1;
        let declarations = declarations.replace("#endif", "");
        assert_eq!(declarations.matches(';').count(), count);
        let both = folder.path().join("both.c");
        fs::write(&both, format!("#include <{client}.h>\n{declarations}")).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-Werror"]).arg(both);
        stdout_of(cc.args(pkg_config(&["--cflags", "madrigal-ibis"])));
    }
}
