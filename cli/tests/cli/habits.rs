//! What the commands have in common: names, filters, CSV, colour, deadlines and questions.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use madrigal_test_support::{Ibsim, OpenSm, have_program};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use crate::daemon::{Daemon, eventually};
use crate::support::BINARY;
use crate::{Run, command, madrigal};

const HOST_2: &str = "0x0200000100000020";
/// Longer than any test runs.
const NEVER: [&str; 2] = ["--timeout", "3600000"];

pub fn file(text: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_ref()).unwrap();
    file
}

fn small(line: &str) -> Command {
    let mut command = command();
    command.args(["--sim", "fat-tree:4"]).args(line.split(' '));
    command
}

fn lids(run: &Run) -> Vec<u64> {
    let lid = |row: &serde_json::Value| row["lid"].as_u64().unwrap();
    run.json_lines().iter().map(lid).collect()
}

/// Runs a shell's `line` on a terminal, where `$M` is the binary, and gives what that shows.
fn on_terminal(mut script: Command, line: &str, typed: &str) -> Run {
    let typed = file(typed);
    script
        .args(["-qec", line, "/dev/null"])
        .stdin(typed.reopen().unwrap());
    script.envs([("M", BINARY), ("TERM", "xterm"), ("SHELL", "/bin/sh")]);
    Run::of(script.env_remove("NO_COLOR").env_remove("CI"))
}

#[test]
fn a_mapped_name_is_shown_and_names_its_node() {
    let map = file(format!("\u{feff}{HOST_2}\t\"oak\"\r\n"));
    let run = |line| Run::of(small(line).arg("--node-name-map").arg(map.path())).done();
    for line in [
        "inventory --json --node oak",
        "inventory --json --match ^oak$",
        "sa nodes oak --json",
    ] {
        let run = run(line);
        assert_eq!(lids(&run), [2], "{line}");
        assert_eq!(run.json_lines()[0]["description"], "oak");
    }
    assert_eq!(lids(&run("cr read oak 0xf0014 --json")), [2]);
    assert_eq!(run("sa path oak --json").json_lines()[0]["dlid"], 2);

    let daemon = Daemon::start("fat-tree:4");
    let mut ctl = daemon.command();
    ctl.args([
        "sim",
        "ctl",
        "set-counter",
        "oak",
        "1",
        "PortRcvErrors",
        "9",
    ]);
    Run::of(ctl.env("MADRIGAL_NODE_NAME_MAP", map.path())).done();
    assert!(
        daemon
            .madrigal(&["counters"])
            .stdout
            .contains("PortRcvErrors=9")
    );

    let bad = Run::of(small("inventory --node-name-map").arg(file("\noak 1").path()));
    assert!(
        bad.exited(1)
            .stderr
            .contains(":2: `oak 1` does not start with a GUID")
    );
}

#[test]
fn hostile_text_stays_text() {
    let map = file([HOST_2.as_bytes(), b" =cmd|' /c\"\x1b[2J\xff,a;@b"].concat());
    let daemon = Daemon::start("fat-tree:4");
    let serial = "2b311b5b324a0a2200";
    daemon
        .madrigal(&["vpd", "write", "2", "--offset", "0x3e", "--hex", serial])
        .done();
    let run = |line: &str| {
        let mut command = daemon.command();
        command
            .args(line.split(' '))
            .arg("--node-name-map")
            .arg(map.path());
        let run = Run::of(&mut command).done();
        assert!(!run.stdout.contains('\x1b'), "{line}");
        run
    };
    let name = r#""'=cmd|' /c""\x1b[2J\xff,a;'@b""#;
    assert_eq!(
        run("inventory --node 2 --csv").stdout,
        format!(
            "guid,lid,description,serial,firmware,device_id,error,part_number,psid\n\
             {HOST_2},2,{name},\"'+1\\x1b[2J\\x0a\"\"\",2.9.100,26428,,,MADRIGAL\n"
        )
    );
    assert!(run("sa nodes 2 --csv").stdout.contains(name));
    let row = &run("inventory --node 2 --json").json_lines()[0];
    assert_eq!(row["description"], r#"=cmd|' /c"\x1b[2J\xff,a;@b"#);
    for line in ["inventory --node 2", "sa nodes 2"] {
        assert_eq!(run(line).stdout.lines().count(), 1);
    }
    let saved = file(run("discover").stdout);
    let again = Run::of(
        command()
            .args(["inventory", "--json", "--node", "2", "--sim"])
            .arg(saved.path()),
    );
    assert_eq!(
        again.done().json_lines()[0]["description"],
        row["description"]
    );
}

#[test]
fn csv_has_the_fields_of_json() {
    for line in ["sa nodes", "sa ports", "sa links", "sa path 3"] {
        let json = Run::of(small(line).arg("--json")).done().json_lines();
        let csv = Run::of(small(line).arg("--csv")).done().stdout;
        let mut headings: Vec<_> = csv.lines().next().unwrap().split(',').collect();
        headings.sort_unstable();
        assert!(json[0].as_object().unwrap().keys().eq(headings), "{line}");
        assert_eq!(csv.lines().count(), 1 + json.len());
    }
    Run::of(&mut small("inventory --csv --json")).exited(2);
}

#[test]
fn each_kind_of_filter_narrows_a_sweep() {
    for (filter, expected) in [
        ("--type switch", &[5, 6][..]),
        ("--node 3 --node leaf001", &[5, 3]),
        ("--match 0[24].HCA --match ^spine", &[2, 4, 6]),
        ("--type ca,router --match 1", &[1, 2, 3, 4]),
    ] {
        let run = Run::of(&mut small(&format!("inventory --json {filter}")));
        assert_eq!(lids(&run.done()), expected, "{filter}");
    }
    for (filter, status, cause) in [
        ("--type router", 1, "none of the 6 nodes"),
        ("--node 1 --node elm", 1, "\"elm\""),
        ("--match (", 2, "--match"),
    ] {
        let run = Run::of(&mut small(&format!("inventory {filter}"))).exited(status);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn a_fault_outside_the_named_nodes_does_not_count() {
    let daemon = Daemon::start("fat-tree:4");
    daemon.ctl(&["silence", "3"]);
    daemon
        .madrigal(&["inventory", "--retries", "1", "--node", "2"])
        .done();
    daemon
        .madrigal(&["inventory", "--retries", "1", "--type", "ca"])
        .exited(3);
}

#[track_caller]
fn assert_only_node_is_cancelled(stdout: &str, named_by: &str) {
    let (failed, read): (Vec<_>, Vec<_>) = stdout.lines().partition(|row| row.contains("error"));
    assert_eq!((failed.len(), read.len()), (1, 5), "{stdout}");
    assert!(
        failed[0].contains(named_by) && failed[0].contains("cancelled"),
        "{stdout}"
    );
}

#[test]
fn a_deadline_in_discovery_leaves_time_to_sweep_the_rest() {
    let daemon = Daemon::start("fat-tree:4");
    daemon.ctl(&["silence", "3"]);
    let run = Run::of(
        daemon
            .command()
            .args(["inventory", "--deadline", "4"])
            .args(NEVER),
    )
    .exited(3);
    assert_only_node_is_cancelled(&run.stdout, "port 3");
    assert!(
        run.stderr
            .ends_with("deadline of 4s, so the results are partial\n")
    );
    assert_eq!(
        Run::of(&mut small("inventory --deadline 1h")).done().stderr,
        ""
    );
    Run::of(&mut small("inventory --deadline 0")).exited(2);
}

#[test]
fn ctrl_c_prints_what_is_known_and_ends_by_the_signal() {
    let daemon = Daemon::start("fat-tree:4");
    daemon.ctl(&["silence-services", "3"]);
    // The tests of a background job inherit an ignored SIGINT, which the command respects.
    let mut inventory = Command::new("env");
    inventory
        .args(["--default-signal=INT", crate::support::BINARY, "--fabric"])
        .arg(&daemon.socket)
        .arg("inventory")
        .args(NEVER)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = inventory.spawn().unwrap();
    eventually(|| !daemon.ctl(&["stats"]).stdout.contains("silenced=0"));
    // The other nodes' answers are in the ring by now, and taken once the command sleeps.
    let state = format!("/proc/{}/stat", child.id());
    eventually(|| std::fs::read_to_string(&state).unwrap().contains(") S "));
    std::thread::sleep(std::time::Duration::from_millis(200));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(Signal::SIGINT as i32));
    assert_only_node_is_cancelled(&String::from_utf8_lossy(&output.stdout), "host00003");
    assert!(
        output
            .stderr
            .ends_with(b"interrupted, so the results are partial\n")
    );
}

#[test]
fn listening_ends_at_the_deadline() {
    let run = Run::of(&mut small("listen --deadline 10ms --csv")).done();
    assert!(run.stdout.starts_with("time,kind,") && run.stdout.lines().count() == 1);
    let run = Run::of(&mut small("listen --deadline 10ms --count 2")).exited(3);
    assert!(run.stderr.contains("only 0 of 2"));
}

#[test]
fn a_terminal_gets_colour_and_a_progress_bar() {
    if !have_program("script", "bsdutils") {
        return;
    }
    let daemon = Daemon::start("fat-tree:4");
    daemon.ctl(&["silence-services", "3"]);
    let shown = |variable: &str, tail: &str| {
        let line = format!(
            "{variable} $M --fabric {} inventory {tail}",
            daemon.socket.display()
        );
        on_terminal(Command::new("script"), &line, "")
            .exited(3)
            .stdout
    };
    let screen = shown("", "");
    assert!(screen.contains("\x1b[31merror:"), "{screen:?}");
    let (bars, results) = screen.rsplit_once("\r\x1b[2K").unwrap();
    assert!(
        bars.contains("Reading the inventory [#") && results.starts_with("GUID"),
        "{screen:?}"
    );
    assert!(!shown("NO_COLOR=1", "--retries 0").contains("\x1b[31m"));
    assert!(!shown("TERM=dumb", "--retries 1").contains('\x1b'));
}

#[test]
fn a_write_to_a_physical_fabric_asks_only_on_a_terminal() {
    if !have_program("script", "bsdutils") {
        return;
    }
    let topology = madrigal(&["--sim", "fat-tree:4", "discover"]).done().stdout;
    let Some(ibsim) = Ibsim::start_or_skip(topology, OpenSm::Once) else {
        return;
    };
    let errors = || {
        let line = "PerformanceSet \"H-0200000100000020\"[1] PortCounters.SymbolErrorCounter=7";
        ibsim.console(line).unwrap();
    };
    let is_reset = || {
        !Run::of(ibsim.command(BINARY).arg("counters"))
            .stdout
            .contains("SymbolErrorCounter=7")
    };
    let reset = "$M counters reset 2 1 SymbolErrorCounter";
    let question = "Reset SymbolErrorCounter of LID 2 port 1 on the physical fabric? [y/N]";
    for (tail, typed, is_asked, is_done) in [
        ("", "\n", true, false),
        ("", "Yes\n", true, true),
        ("2>&1 | cat", "y\n", true, true),
        (">/dev/null 2>&1", "n\n", true, false),
        ("</dev/tty >/dev/null 2>&1", "n\n", true, false),
        ("--yes", "", false, true),
        ("</dev/null", "", false, true),
    ] {
        errors();
        let run = on_terminal(ibsim.command("script"), &format!("{reset} {tail}"), typed);
        assert_eq!(run.stdout.contains(question), is_asked, "{run:?}");
        assert_eq!((run.status == 0, is_reset()), (is_done, is_done), "{run:?}");
    }
    for write in ["$M cr write 2 0x10 1", "$M vpd write 2 --offset 0 --hex 00"] {
        let run = on_terminal(ibsim.command("script"), write, "n\n").exited(1);
        assert!(run.stdout.contains("nothing was written"), "{run:?}");
    }
    let simulated = format!("{reset} --sim fat-tree:4");
    on_terminal(Command::new("script"), &simulated, "").done();
}

#[test]
fn a_write_to_a_name_that_two_nodes_claim_is_refused() {
    const HOST_10: &str = "0x02000001000000a0";
    let writes = [
        "cr write NODE 0x10120 1",
        "vpd write NODE --offset 0x200 --hex 01",
        "counters reset NODE 1 SymbolErrorCounter",
    ];
    for (fault, claimed, cause) in [
        (format!("set-guid 9 {HOST_10}"), HOST_10, "two nodes claim"),
        // This is the GUID of host 10's port.
        (
            "set-guid 9 0x02000001000000a1".into(),
            "0x02000001000000a1",
            "two nodes claim",
        ),
        ("set-lid 9 1 10".into(), HOST_10, "share a LID"),
        ("set-lid 9 1 10".into(), "10", "share a LID"),
    ] {
        let daemon = Daemon::start("fat-tree:36");
        daemon.ctl(&Vec::from_iter(fault.split(' ')));
        let write = |line: &str, node| {
            Run::of(
                daemon
                    .command()
                    .args(line.replace("NODE", node).split(' '))
                    .arg("--yes"),
            )
        };
        for line in writes {
            let run = write(line, claimed).exited(1);
            assert!(run.stderr.contains(cause), "{fault}: {run:?}");
            write(line, "11").done();
        }
        if claimed != "10" && cause != "share a LID" {
            for lid in ["9", "10"] {
                let read = daemon.madrigal(&["cr", "read", lid, "0x10120"]);
                assert_eq!(read.done().stdout, "0x00000000\n");
                write(writes[0], lid).done();
            }
        }
    }
}

#[test]
fn columns_line_up_by_width_on_the_screen() {
    let daemon = Daemon::start("fat-tree:4");
    let serial = "e7af80e782b900";
    daemon
        .madrigal(&["vpd", "write", "2", "--offset", "0x3e", "--hex", serial])
        .done();
    let table = daemon
        .madrigal(&["inventory", "--type", "ca"])
        .done()
        .stdout;
    assert!(table.contains("節点"), "{table}");
    let start = |line: &str| line.replace("節点", "wide").find("host0");
    let first = start(&table);
    assert!(
        first.is_some() && table.lines().all(|line| start(line) == first),
        "{table}"
    );
}

#[test]
fn a_pipe_gets_colour_only_when_that_is_forced() {
    let daemon = Daemon::start("fat-tree:4");
    daemon.ctl(&["set-counter", "2", "1", "PortRcvErrors", "9"]);
    for (value, has_colour) in [("1", true), ("0", false), ("", false)] {
        let mut counters = daemon.command();
        counters
            .arg("counters")
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", value);
        assert_eq!(Run::of(&mut counters).stdout.contains('\x1b'), has_colour);
    }
}
