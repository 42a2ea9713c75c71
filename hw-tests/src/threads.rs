//! What the threads of a test that has hung are doing.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use nix::unistd::{Pid, getpgid};

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// Each thread of a process group, with its state, its system call and, for root, its stack in the kernel.
pub fn of_group(group: Pid) -> String {
    let is_member = |process: &PathBuf| {
        let id = process.file_name().and_then(|it| it.to_str()?.parse().ok());
        id.is_some_and(|id| getpgid(Some(Pid::from_raw(id))) == Ok(group))
    };
    let processes = entries("/proc").filter(is_member);
    let mut text = String::new();
    for thread in processes.flat_map(|process| entries(process.join("task"))) {
        let read = |name| fs::read_to_string(thread.join(name)).unwrap_or_default();
        let (status, call) = (read("status"), read("syscall"));
        let state = status.lines().find(|line| line.starts_with("State:"));
        let (place, name, state) = (thread.display(), read("comm"), state.unwrap_or_default());
        _ = writeln!(
            text,
            "{place} {}, {state}, system call {}",
            name.trim(),
            call.trim()
        );
        text += &read("stack");
    }
    text
}

#[test]
fn a_group_shows_its_own_threads_alone() {
    use std::os::unix::process::CommandExt;

    let sleep = std::process::Command::new("sleep")
        .arg("60")
        .process_group(0)
        .spawn();
    let mut sleep = sleep.unwrap();
    let text = of_group(Pid::from_raw(sleep.id().cast_signed()));
    sleep.kill().and_then(|()| sleep.wait()).unwrap();
    assert_eq!(text.matches("State:").count(), 1, "{text}");
    assert!(text.starts_with(&format!("/proc/{0}/task/{0} ", sleep.id())));
}
