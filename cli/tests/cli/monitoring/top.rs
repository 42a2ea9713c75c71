//! `top`, in a real terminal: that of tmux.

use std::process::Command;

use madrigal_test_support::have_program;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::support::{HASTY, TAMED, TREE, hostile_fabric};
use crate::daemon::{Daemon, eventually};
use crate::support::BINARY;
use crate::{Run, madrigal};

/// Runs its arguments, and then tells how they ended and whether the terminal is as it was.
const WRAPPER: &str = r#"before=$(stty -g); sh -c 'echo $$ >pid; exec "$@"' sh "$@"; status=$?
[ "$before" = "$(stty -g)" ] && echo "restored, status $status"; read -r _"#;

/// A tmux server of the test's own.
struct Screen(TempDir);

impl Screen {
    fn running(options: &[&str]) -> Option<Screen> {
        have_program("tmux", "tmux").then(|| {
            let screen = Screen(tempfile::tempdir().unwrap());
            let session = [
                "new-session",
                "-d",
                "-x",
                "80",
                "-y",
                "24",
                "sh",
                "-c",
                WRAPPER,
                "sh",
            ];
            screen.tmux(
                &[
                    &session,
                    &[BINARY, "top", "--interval", "50ms"][..],
                    options,
                ]
                .concat(),
            );
            screen
        })
    }

    fn command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S", "socket"])
            .current_dir(&self.0);
        tmux
    }

    fn tmux(&self, words: &[&str]) -> String {
        Run::of(self.command().args(words)).done().stdout
    }

    fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    /// Waits for a screen that satisfies `holds`, with single spaces between its words.
    #[track_caller]
    fn until(&self, holds: impl Fn(&[String]) -> bool) {
        let squeeze = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        eventually(|| {
            holds(&Vec::from_iter(
                self.tmux(&["capture-pane", "-p"]).lines().map(squeeze),
            ))
        });
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        self.until(|lines| lines.iter().any(|line| line.contains(text)));
    }

    fn pid(&self) -> Pid {
        let pid = std::fs::read_to_string(self.0.path().join("pid")).unwrap();
        Pid::from_raw(pid.trim().parse().unwrap())
    }

    #[track_caller]
    fn is_restored(&self, status: u8) {
        self.shows(&format!("restored, status {status}"));
        let modes = self.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"]);
        assert_eq!(modes, "0 1\n");
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.command().args(["capture-pane", "-p"]).status();
        }
        let _ = self.command().arg("kill-server").output();
    }
}

#[test]
fn failing_links_come_first_and_can_be_sorted_filtered_and_opened() {
    let daemon = Daemon::start(TREE);
    let fabric = ["--fabric", daemon.socket.to_str().unwrap()];
    let Some(screen) = Screen::running(&[&fabric[..], &HASTY].concat()) else {
        return;
    };
    screen.shows("ok leaf001[9] host00009 HCA-1[1] 0 0 0%");
    daemon.ctl(&["set-counter", "9", "1", "SymbolErrorCounter", "12"]);
    daemon.ctl(&["silence", "30"]);
    daemon.ctl(&["link-down", "leaf001", "3"]);
    screen.until(|lines| {
        lines[0] == "72 links: 1 down 1 silent 1 with errors 69 ok"
            && lines[3].starts_with("down leaf001[3] host00003 HCA-1[1]")
            && lines[4].starts_with("silent leaf002[12] host00030 HCA-1[1]")
            && lines[5] == "errors leaf001[9] host00009 HCA-1[1] 0 0 0% 12"
    });
    screen.press("ss");
    screen.until(|lines| lines[1].starts_with("By errors") && lines[3].contains("host00009"));
    screen.press("/HOST00009");
    screen.until(|lines| lines[1].contains("1 match") && lines[4].is_empty());
    screen.press("Enter");
    screen.press("Enter");
    screen.shows("SymbolErrorCounter 0 12");
    screen.press("1");
    screen.shows("36 match");
    for (width, height) in [("1", "1"), ("20", "3"), ("200", "50")] {
        screen.tmux(&["resize-window", "-x", width, "-y", height]);
    }
    screen.shows("4x QDR");
    screen.press("q");
    screen.is_restored(0);
}

#[test]
fn the_terminal_is_given_back_however_it_ends() {
    let Some(screen) = Screen::running(&["--sim", TREE, "--node", "nobody"]) else {
        return;
    };
    screen.is_restored(1);
    screen.shows("nobody");
    for signal in [
        None,
        Some(Signal::SIGTERM),
        Some(Signal::SIGHUP),
        Some(Signal::SIGUSR1),
    ] {
        let screen = Screen::running(&["--sim", "fat-tree:2"]).unwrap();
        screen.shows("20 links");
        match signal {
            Some(signal) => kill(screen.pid(), signal).unwrap(),
            None => screen.press("C-c"),
        }
        screen.is_restored(0);
    }
}

#[test]
fn it_ends_when_its_terminal_is_gone() {
    let Some(screen) = Screen::running(&["--sim", "fat-tree:2"]) else {
        return;
    };
    screen.shows("20 links");
    let program = format!("/proc/{}/exe", screen.pid());
    drop(screen);
    eventually(|| std::fs::read_link(&program).is_err());
}

#[test]
fn a_hostile_description_stays_text() {
    let fabric = hostile_fabric();
    let Some(screen) = Screen::running(&["--sim", fabric.path().to_str().unwrap()]) else {
        return;
    };
    screen.shows(&TAMED[..10]);
    screen.press("/x1b");
    screen.press("Enter");
    screen.press("Enter");
    screen.shows(&format!("2 {TAMED} port 1"));
}

#[test]
fn without_a_terminal_it_names_what_to_use() {
    let run = madrigal(&["--sim", TREE, "top"]).exited(2);
    assert!(run.stdout.is_empty() && run.stderr.contains("counters --watch"));
}
