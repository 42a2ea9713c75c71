//! No command loses a file, or leaves a key where others can read it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use madrigal::{Gsi, Simulator};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, geteuid};
use tempfile::TempDir;

use crate::Run;
use crate::daemon::eventually;
use crate::support::{BINARY, SITE};

/// Each way to write `out`.
const WRITERS: [&str; 4] = [
    "snapshot out",
    "export --once --textfile out",
    "export --textfile out",
    "inventory --pcap out",
];

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str, mode: u32) {
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().mode() & 0o777
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }

    /// A shell in this folder, where `$M` is the binary.
    fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        shell.args(["-ec", line]).env("M", BINARY);
        shell.current_dir(&self.0);
        shell
    }

    fn run(&self, line: &str) -> Run {
        Run::of(&mut self.shell(line))
    }
}

#[test]
fn a_name_for_an_open_descriptor_is_written_through() {
    let folder = Folder::new();
    symlink("/dev/stdout", folder.path("link")).unwrap();
    for (command, written) in [
        ("snapshot", "\"taken\""),
        ("export --once --textfile", "madrigal_up 1"),
    ] {
        let madrigal = format!("$M --sim fat-tree:4 {command}");
        for line in [
            format!("echo before >log; {madrigal} /dev/stdout >>log; echo after >>log"),
            format!("echo before >log; {madrigal} /dev/fd/3 3>>log; echo after >>log"),
            format!("echo before >log; {madrigal} /dev/stderr 2>>log; echo after >>log"),
            format!("(echo before; {madrigal} link; echo after) >log"),
            format!("(echo before; {madrigal} /dev/stdout; echo after) | cat >log"),
        ] {
            folder.run(&line).done();
            let log = folder.read("log");
            assert!(
                log.starts_with("before\n") && log.ends_with("after\n"),
                "{line}"
            );
            assert!(log.contains(written), "{line}");
        }
    }
    folder
        .run("echo before >log; $M --sim fat-tree:4 inventory --pcap /dev/fd/3 3>>log")
        .done();
    assert!(
        fs::read(folder.path("log"))
            .unwrap()
            .starts_with(b"before\n\x4d\x3c\xb2\xa1")
    );
    assert_eq!(folder.names(), ["link", "log"]);
}

#[test]
fn a_named_pipe_is_written_through() {
    let line = "mkfifo pipe; cat pipe & $M --sim fat-tree:4 snapshot pipe; wait; test -p pipe";
    assert!(Folder::new().run(line).done().stdout.contains("\"taken\""));
}

#[test]
fn a_read_only_file_is_refused_to_root_and_to_others() {
    const NOBODY: u32 = 65534;
    let folder = Folder::new();
    let assert_refused = |prepare: &dyn Fn(&mut Command)| {
        for writer in WRITERS {
            let mut shell = folder.shell(&format!("$M --sim fat-tree:4 {writer}"));
            prepare(&mut shell);
            let run = Run::of(&mut shell).exited(1);
            assert!(run.stderr.contains("out: the file is read-only"), "{run:?}");
            assert_eq!(folder.read("out"), "kept");
        }
    };
    folder.write("out", "kept", 0o444);
    assert_refused(&|_| {});
    if geteuid().is_root() {
        // The build folder may be closed to others.
        folder.run("cp $M madrigal; chmod 777 . madrigal").done();
        let as_nobody =
            |shell: &mut Command| _ = shell.uid(NOBODY).gid(NOBODY).env("M", "./madrigal");
        folder.write("out", "kept", 0o644);
        assert_refused(&as_nobody);
        folder.write("out", "kept", 0o444);
        chown(folder.path("out"), Some(NOBODY), None).unwrap();
        assert_refused(&as_nobody);
    }
}

#[test]
fn a_file_that_the_command_reads_is_refused_under_any_name() {
    let folder = Folder::new();
    let topology = fs::read_to_string(SITE).unwrap();
    folder.write("outer", "include \"in\"\n", 0o644);
    for (text, reader) in [
        (&*topology, "$M --sim in"),
        (&*topology, "MADRIGAL_SIM=in $M"),
        (&*topology, "$M --sim outer"),
        (&*topology, "<in $M --sim /dev/stdin"),
        ("text", "<in $M --sim fat-tree:4"),
        ("1h heal\n", "$M --sim fat-tree:4 --scenario in"),
        ("0x10 \"oak\"\n", "$M --sim fat-tree:4 --node-name-map in"),
        (
            "0x10 \"oak\"\n",
            "MADRIGAL_NODE_NAME_MAP=in $M --sim fat-tree:4",
        ),
    ] {
        folder.write("in", text, 0o644);
        for link in ["ln -f in out", "ln -sf in out"] {
            for writer in WRITERS {
                let run = folder
                    .run(&format!("rm -f out; {link}; {reader} {writer}"))
                    .exited(1);
                assert!(
                    run.stderr.contains("also reads it"),
                    "{reader} {writer}: {run:?}"
                );
                assert_eq!(folder.read("in"), text);
            }
        }
    }
    folder.write("in", &topology, 0o644);
    for line in [
        "$M --sim in inventory --pcap in",
        "$M --sim in discover >>in",
        "$M --sim fat-tree:4 diff in --pcap in",
        "$M --sim fat-tree:4 diff outer --pcap in",
        "$M --sim fat-tree:4 snapshot in --pcap in",
        "$M --sim fat-tree:4 snapshot new --pcap ./new",
    ] {
        assert!(folder.run(line).exited(1).stderr.contains("also"), "{line}");
        assert_eq!(folder.read("in"), topology);
    }
    folder
        .run("$M --sim in snapshot /dev/null --pcap /dev/null </dev/null")
        .done();
}

/// Whether process `id` has a file in `folder` open, into which it has written something.
fn is_writing(id: Pid, folder: &Path) -> Option<u64> {
    fs::read_dir(format!("/proc/{id}/fd"))
        .ok()?
        .find_map(|entry| {
            let link = entry.ok()?.path();
            let is_inside = fs::read_link(&link).ok()?.starts_with(folder);
            let size = fs::metadata(link).ok().filter(|file| file.is_file())?.len();
            is_inside.then_some(size)
        })
}

#[test]
fn a_signal_during_the_write_keeps_the_old_file_and_leaves_no_other() {
    let folder = Folder::new();
    let place = folder.0.path().canonicalize().unwrap();
    for (writer, signal) in [
        ("snapshot out", Signal::SIGINT),
        ("snapshot out", Signal::SIGTERM),
        ("export --once --textfile out", Signal::SIGINT),
        ("export --textfile out", Signal::SIGTERM),
    ] {
        // This is about a quarter of the file.
        let early_bytes = if writer.starts_with("snapshot") {
            200_000
        } else {
            1_500_000
        };
        // It is tried again until the command is caught early in its write.
        eventually(|| {
            folder.write("out", "kept", 0o644);
            let line = format!(
                "exec env --default-signal=INT $M --sim fat-tree:648 --timeout 60000 {writer}"
            );
            let mut child = folder.shell(&line).stderr(Stdio::null()).spawn().unwrap();
            let id = Pid::from_raw(child.id().cast_signed());
            while is_writing(id, &place).is_none() && folder.read("out") == "kept" {
                assert_eq!(child.try_wait().unwrap().filter(|it| !it.success()), None);
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
            let is_stopped = kill(id, Signal::SIGSTOP).is_ok()
                && waitpid(id, Some(WaitPidFlag::WUNTRACED)).is_ok();
            let is_early = is_stopped
                && is_writing(id, &place).is_some_and(|size| size < early_bytes)
                && folder.read("out") == "kept";
            let _ = (kill(id, signal), kill(id, Signal::SIGCONT));
            let status = child.wait();
            if is_early {
                assert!(folder.read("out") == "kept", "{writer} {signal}");
                assert_eq!(folder.names(), ["out"]);
                let ended_by = status.unwrap().signal();
                assert_eq!(
                    ended_by,
                    writer.starts_with("snapshot").then_some(signal as i32)
                );
            }
            is_early
        });
    }
}

#[test]
fn a_snapshot_with_gaps_and_under_nine_tenths_of_the_nodes_goes_beside_the_old() {
    let folder = Folder::new();
    let snapshot = |source: &str, silent: &str, to: &str| {
        folder.write("faults", &format!("0s silence {silent}\n"), 0o644);
        folder.run(&format!(
            "$M --sim {source} --scenario faults --timeout 300 snapshot {to}"
        ))
    };
    // These fabrics have a leaf and a spine besides their hosts.
    folder.run("$M --sim fat-tree:8 snapshot base.json").done();
    let whole = folder.read("base.json");
    for (source, silent) in [("fat-tree:8", "leaf001"), ("fat-tree:7", "3")] {
        let run = snapshot(source, silent, "base.json").exited(3);
        assert!(
            run.stderr.contains("the snapshot is in base.json.partial"),
            "{run:?}"
        );
        assert_eq!(folder.read("base.json"), whole);
        folder
            .run("$M --sim base.json.partial devices; rm base.json.partial")
            .done();
    }
    fs::copy(folder.path("base.json"), folder.path("log")).unwrap();
    snapshot("fat-tree:7", "3", "/dev/stdout >>log").exited(3);
    assert!(folder.read("log").len() > whole.len());

    // Nine of ten are enough, and so is any number without gaps.
    snapshot("fat-tree:8", "3", "base.json").exited(3);
    assert!(folder.read("base.json").contains("host00008") && folder.read("base.json") != whole);
    folder.run("$M --sim fat-tree:2 snapshot base.json").done();
    assert!(!folder.read("base.json").contains("host00008"));
    assert_eq!(folder.names(), ["base.json", "faults", "log"]);
}

#[test]
fn a_capture_is_private_to_its_owner() {
    let folder = Folder::new();
    folder.write("old", "", 0o644);
    for name in ["new", "old"] {
        let read = "vpd read 2 --offset 0 --length 4 --key 0x1234";
        folder
            .run(&format!(
                "umask 0; $M --sim fat-tree:4 {read} --pcap {name}"
            ))
            .done();
        assert_eq!(folder.mode(name), 0o600);
    }
    folder.write("rust", "", 0o644);
    let fabric = Simulator::start("fat-tree:4").unwrap();
    let gsi = Gsi::open(&fabric.port().unwrap()).unwrap();
    gsi.start_capture(fs::File::create(folder.path("rust")).unwrap())
        .unwrap();
    assert_eq!(folder.mode("rust"), 0o600);
}
