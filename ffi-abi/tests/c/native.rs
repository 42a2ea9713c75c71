//! `madrigal.h`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Command;

use madrigal::wire::PortCountersExtended;
use madrigal::{Class, Counter, Mad, Simulator, Status, Verdict};
use madrigal_link::MADRIGAL;
use madrigal_test_support::{have_program, skip};
use nix::sys::statvfs::{FsFlags, statvfs};

use crate::harness::{Mode, Program, pkg_config, prefix, stdout_of};

const HEADER: &str = include_str!("../../include/madrigal/madrigal.h");

fn run(source: &str) {
    if let Some(program) = Program::build("madrigal", source) {
        program.run_on("fat-tree:36", &[]);
    }
}

#[test]
fn devices_handles_and_struct_sizes() {
    run("native/devices.c");
}

#[test]
fn requests_batches_and_pools() {
    run("native/requests.c");
}

#[test]
fn registrations_callbacks_and_an_event_loop() {
    run("native/callbacks.c");
}

#[test]
fn vpd_cr_space_counters_and_the_administrator() {
    run("native/classes.c");
}

#[test]
fn discovery_and_sweeps() {
    run("native/sweeps.c");
}

#[test]
fn keys_partitions_and_the_managers_view() {
    run("native/access.c");
}

#[test]
fn snapshots_verdicts_and_a_monitor() {
    run("native/health.c");
}

#[test]
fn the_health_agent_tells_of_a_fault_and_of_the_change() {
    let Some(program) = Program::build("madrigal", "../../../../examples/health_agent.c") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("fabric");
    let fabric = Simulator::builder().socket(&socket).start("fat-tree:4");
    let fabric = fabric.unwrap();
    // Every reading of the port finds more errors, however fast or slow the program is.
    let mut errors = 0;
    fabric
        .add_agent("leaf001", Class::PERFORMANCE, move |mad: &mut Mad| {
            let counters = mad.attribute_mut::<PortCountersExtended>();
            if counters.port_select() != 3 {
                return Verdict::Pass;
            }
            errors += 4;
            counters.set_symbol_errors(errors);
            mad.make_response(Status::OK);
            Verdict::Reply
        })
        .unwrap();
    let printed = stdout_of(program.command(Mode::Plain).env("MADRIGAL_FABRIC", socket));
    assert!(
        printed.starts_with("healthy: yes, changes: 0\n"),
        "{printed}"
    );
    assert!(
        printed.contains("SymbolErrorCounter is 8, over 5"),
        "{printed}"
    );
    assert!(
        printed.contains("SymbolErrorCounter grew by 4, to 12"),
        "{printed}"
    );
    assert!(printed.ends_with("healthy: no, changes: 1\n"), "{printed}");
}

#[test]
fn the_static_library_needs_no_shared_one() {
    let flags = || {
        let flags = pkg_config(&["--static", "--cflags", "--libs", "madrigal"]).into_iter();
        flags
            .map(|flag| flag.replace("-lmadrigal", "-l:libmadrigal.a"))
            .collect()
    };
    let Some(program) = Program::build_with("native/devices.c", flags) else {
        return;
    };
    let dynamic = stdout_of(Command::new("readelf").arg("-d").arg(program.path()));
    assert!(!dynamic.contains("libmadrigal"), "{dynamic}");
    stdout_of(
        program
            .command(Mode::Plain)
            .env("MADRIGAL_SIM", "fat-tree:4"),
    );
}

#[test]
fn the_environment_chooses_the_fabric() {
    let Some(program) = Program::build("madrigal", "native/chosen.cpp") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("fabric");
    let _served = Simulator::builder()
        .socket(&socket)
        .start("fat-tree:8")
        .unwrap();
    let (served, private) = (
        ("MADRIGAL_FABRIC", socket.to_str().unwrap()),
        ("MADRIGAL_SIM", "fat-tree:4"),
    );
    let chosen = |set: &[_]| stdout_of(program.command(Mode::Plain).envs(set.iter().copied()));
    assert_eq!(chosen(&[private]), "LID 1");
    assert_eq!(chosen(&[served, ("MADRIGAL_NODE", "7")]), "LID 7");
    assert!(chosen(&[served, private]).contains("two fabrics"));
    assert!(chosen(&[("MADRIGAL_SIM", "absent.topo")]).contains("absent.topo"));
    assert!(chosen(&[("MADRIGAL_SIM", "")]).starts_with("neither"));
}

#[test]
fn a_program_with_a_changed_id_ignores_the_environment() {
    const NOGROUP: u32 = 65534;
    let Some(program) = Program::build("madrigal", "native/chosen.cpp") else {
        return;
    };
    let path = program.path();
    let is_barred = statvfs(&path).unwrap().flags().contains(FsFlags::ST_NOSUID)
        || nix::sys::prctl::get_no_new_privs().unwrap();
    if is_barred
        || path.metadata().unwrap().gid() == NOGROUP
        || chown(&path, None, Some(NOGROUP)).is_err()
    {
        return skip("a set-gid program cannot be made here");
    }
    fs::set_permissions(&path, fs::Permissions::from_mode(0o2750)).unwrap();
    let printed = stdout_of(
        program
            .command(Mode::Plain)
            .env("MADRIGAL_SIM", "fat-tree:4"),
    );
    assert!(printed.starts_with("neither"), "{printed}");
}

#[test]
fn the_headers_are_strict_c99_and_cpp11() {
    if !have_program("c++", "g++") {
        return;
    }
    for header in ["madrigal/madrigal.h", "madrigal-winverbs/winverbs.h"] {
        for (language, standard) in [("c", "-std=c99"), ("c++", "-std=c++11")] {
            let mut cc = Command::new("cc");
            cc.args([
                "-fsyntax-only",
                "-pedantic",
                "-Wall",
                "-Wextra",
                "-Werror",
                standard,
            ]);
            stdout_of(
                cc.args(["-x", language])
                    .arg(prefix().join("include").join(header)),
            );
        }
    }
}

#[test]
fn the_header_declares_each_function_with_its_ownership_and_threading() {
    let symbols = MADRIGAL.symbols().unwrap();
    let names = symbols.iter().filter_map(|symbol| symbol.split('@').next());
    for name in names.filter(|name| name.starts_with("mdg_")) {
        let found = [' ', '*'].map(|before| HEADER.rfind(&format!("{before}{name}(")));
        let declared = found.into_iter().max().flatten();
        let before = &HEADER[..declared.unwrap_or_else(|| panic!("{name} is not declared"))];
        let comment = before.rsplit("/**").next().unwrap();
        assert!(
            comment.contains("Ownership:") && comment.contains("Threads:"),
            "{name}"
        );
    }
}

#[test]
fn the_header_numbers_the_counters_as_the_library_does() {
    let (_, rest) = HEADER.split_once("enum mdg_counter\n").unwrap();
    let lines = rest.lines().take_while(|line| !line.starts_with('}'));
    let lines = lines.filter_map(|line| line.trim().strip_prefix("MDG_"));
    let declared = Vec::from_iter(lines.map(|line| line.replace('_', "")));
    let line = |it: &Counter| format!("{} = {},", it.name().to_uppercase(), it.index());
    assert_eq!(declared, Vec::from_iter(Counter::ALL.iter().map(line)));
}

#[test]
fn the_manuals_example() {
    let manual = include_str!("../../../docs/c.md");
    assert!(manual.contains(include_str!("programs/native/inventory.c")));
    let Some(program) = Program::build("madrigal", "native/inventory.c") else {
        return;
    };
    let printed = stdout_of(
        program
            .command(Mode::Plain)
            .env("MADRIGAL_SIM", "fat-tree:4"),
    );
    assert!(printed.contains("3\thost00003 HCA-1\t"), "{printed}");
}
