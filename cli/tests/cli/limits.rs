//! The limits of docs/limits.md that take a command or a daemon, at their real values.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use madrigal::verbs::{AddressVector, Capacity, SendRequest, Transport};
use madrigal::wire::Notice;
use madrigal::{Address, AttributeId, Class, Gsi, Lid, Mad, Method, Port, Provider, Request};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use crate::daemon::Daemon;
use crate::madrigal;

fn port(daemon: &Daemon) -> Port {
    Provider::simulator(&daemon.socket).default_port().unwrap()
}

fn stop(daemon: &Daemon) {
    daemon.signal(Signal::SIGSTOP);
    let pid = Pid::from_raw(daemon.child.id().cast_signed());
    waitpid(pid, Some(WaitPidFlag::WUNTRACED)).unwrap();
}

#[test]
fn a_commands_timeout_is_from_a_millisecond_to_an_hour_and_its_retries_255() {
    let status = |flag, value| madrigal(&["--sim", "fat-tree:4", flag, value, "devices"]).status;
    let timeouts = ["0", "1", "3600000", "3600001"].map(|it| status("--timeout", it));
    assert_eq!(timeouts, [2, 0, 0, 2]);
    assert_eq!(["255", "256"].map(|it| status("--retries", it)), [0, 2]);
}

#[test]
fn standard_error_gets_100_problems_and_the_number_of_the_rest() {
    // Each host on the last switch of the chain is a hop too far.
    let problems = |hosts| {
        let link = |at| format!("Switch 120 \"s{at}\"\n[1] \"s{}\"[2]\n\n", at - 1);
        let host = |at| format!("Hca 1 \"h{at}\"\n[1] \"s63\"[{}]\n\n", at + 2);
        let text = String::from_iter((1..=63).map(link).chain((1..=hosts).map(host)));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("Hca 2 \"s0\"\n\n{text}")).unwrap();
        let source = file.path().to_str().unwrap();
        let run = madrigal(&["--sim", source, "--port", "2", "discover"]).exited(3);
        let shown = run.stderr.lines().filter(|it| it.contains("63 hops"));
        (shown.count(), run.stderr.contains("and 1 more problems"))
    };
    assert_eq!([100, 101].map(problems), [(100, false), (100, true)]);
}

/// The writing and the reading end of a stream that is full of empty lines.
fn full_stream() -> (OwnedFd, UnixStream) {
    let (mut near, far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    while near.write(&[b'\n'; 1024]).is_ok() {}
    near.set_nonblocking(false).unwrap();
    (near.into(), far)
}

#[test]
fn past_65536_unprinted_traps_more_are_not_repressed() {
    let (daemon, (output, printed)) = (Daemon::start("fat-tree:4"), full_stream());
    let mut listener = (daemon.command().env("MADRIGAL_NODE", "2"))
        .args(["listen", "--class", "5", "--no-reports", "--count", "65538"])
        .stdout(output)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut notes = BufReader::new(listener.stderr.take().unwrap()).lines();
    assert!(notes.next().unwrap().unwrap().contains("listening"));

    let client = Gsi::open(&port(&daemon)).unwrap().client().unwrap();
    let mut mad = Mad::new(Class::BASEBOARD, Method::TRAP, AttributeId::NOTICE);
    *mad.data_as_mut() = Notice::generic(2, 1, 259, Lid(1));
    let trap =
        |seconds| (Request::new(Lid(2), mad).retries(0)).timeout(Duration::from_secs(seconds));
    // The first is being printed.
    let fitting = (0..1 + 65_536).map(|_| ((), trap(60)));
    client.stream(fitting, |(), repress| _ = repress.unwrap());
    assert!(client.request(&trap(1)).unwrap_err().is_silence());

    let lines = BufReader::new(printed).lines().map(Result::unwrap);
    let mut rows = lines.filter(|line| !line.is_empty());
    assert_eq!(rows.by_ref().take(65_537).count(), 65_537);
    client.request(&trap(60)).unwrap();
    assert_eq!(rows.count(), 1);
    assert!(listener.wait().unwrap().success());
}

#[test]
#[ignore = "waits 10 s"]
fn the_simulator_has_10_seconds_to_answer() {
    let daemon = Daemon::start("fat-tree:4");
    stop(&daemon);
    thread::scope(|scope| {
        let in_time = scope.spawn(|| {
            thread::sleep(Duration::from_secs(1));
            daemon.ctl(&["stats"]);
        });
        let start = Instant::now();
        let late = daemon.madrigal(&["sim", "ctl", "stats"]);
        daemon.signal(Signal::SIGCONT);
        assert_eq!(start.elapsed().as_secs(), 10);
        assert!(late.exited(1).stderr.contains("did not answer within 10s"));
        in_time.join().unwrap();
    });
}

#[test]
#[ignore = "waits 10 s"]
fn a_simulated_send_waits_10_seconds_for_room() {
    let daemon = Daemon::start("fat-tree:4");
    let context = port(&daemon).device().verbs().unwrap();
    let domain = context.protection_domain().unwrap();
    let (queue, room) = (
        context.completion_queue(1025).unwrap(),
        Capacity::new(1025, 1),
    );
    let pair = domain.queue_pair(Transport::Datagram, room, &queue, &queue);
    let pair = pair.unwrap();
    pair.activate_datagram(1, 0, 7).unwrap();
    let way = AddressVector::new(1, &Address::gsi(Lid(2)));
    let way = domain.address_handle(&way).unwrap();
    let send = || {
        let request = SendRequest::datagram(0, domain.buffer(8).unwrap(), &way, 0x500, 7);
        pair.post_send(request).map_err(|error| error.to_string())
    };

    stop(&daemon);
    let (fitting, start) = ((0..1024).try_for_each(|_| send()), Instant::now());
    let (refusal, waited) = (send(), start.elapsed());
    daemon.signal(Signal::SIGCONT);
    assert_eq!((fitting, waited.as_secs()), (Ok(()), 10));
    assert!(refusal.unwrap_err().contains("takes no datagrams"));
    send().unwrap();
}
