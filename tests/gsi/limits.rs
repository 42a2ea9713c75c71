//! The dispatcher's limits in docs/limits.md, at their real values.

use std::time::{Duration, Instant};

use madrigal::Disposition::Completed;
use madrigal::{DeviceError, ErrorKind, Gsi, Method, Options, Request, Simulator};

use crate::far_end::{CLASS, FarEnd, PATIENCE, PEER, mad, record, tids};

#[test]
fn a_65536th_port_is_refused() {
    let simulator = Simulator::start("fat-tree:4").unwrap();
    let ports = vec![simulator.port().unwrap(); 65_536];
    // So many rings would take too many descriptors. The first port fails to open instead.
    simulator.control(&["remove", "1"]).unwrap();
    let refusal = |ports| Gsi::open_with(ports, Options::default()).err().unwrap();
    assert!(matches!(refusal(&ports[1..]), DeviceError::Removed));
    assert!(refusal(&ports).to_string().contains("1 to 65,535 ports"));
}

#[test]
fn past_a_full_ring_65536_datagrams_wait() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (client, _) = record(gsi.register(CLASS), Completed);
    let send = |tid| client.send(&Request::new(PEER, mad(CLASS, Method::SEND, tid)), 0);
    let fitting = 1024 + 65_536;
    (0..fitting).for_each(|tid| send(tid).unwrap());
    assert!(matches!(send(0).unwrap_err().kind(), ErrorKind::QueueFull));
    assert!((0..fitting).all(|tid| far.receive().mad.tid() == tid));
}

#[test]
fn past_65536_waiting_events_datagrams_are_dropped_and_counted() {
    let (mut far, port) = FarEnd::with_port();
    let gsi = Gsi::open_with(&[port], Options::default().manual_callbacks()).unwrap();
    let (_client, seen) = record(gsi.register(CLASS).traps(), Completed);
    for tid in 1..=65_537 {
        far.send(mad(CLASS, Method::TRAP, tid));
        let started = Instant::now();
        while (tid % 512 == 0 || tid == 65_537) && gsi.statistics().received < tid {
            assert!(started.elapsed() < PATIENCE, "nothing is received");
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    assert_eq!(gsi.statistics().overflowed, 1);
    gsi.run_callbacks();
    assert!(tids(&seen).into_iter().eq(1..=65_536));
}

#[test]
fn the_upper_halves_of_the_latest_65536_tids_are_restored() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let (client, seen) = record(gsi.register(CLASS), Completed);
    let mut lower_halves = Vec::new();
    // Just after the older half of the memory was dropped, the fewest are known.
    for round in (0..=2 * 65_536).collect::<Vec<u64>>().chunks(512) {
        for number in round {
            let request = Request::new(PEER, mad(CLASS, Method::GET, 7 << 32 | number << 8));
            client.send(&request, 0).unwrap();
        }
        lower_halves.extend(round.iter().map(|_| far.receive().mad.tid() as u32));
    }
    let restored = [65_535, 65_536].map(|number| {
        far.send(mad(CLASS, Method::GET_RESP, lower_halves[number].into()));
        seen.recv_timeout(PATIENCE).unwrap().mad().tid() >> 32
    });
    assert_eq!(restored, [0, 7]);
}

#[test]
fn a_request_waits_a_second_for_a_full_ring() {
    let (_far, gsi) = FarEnd::with_gsi();
    let (filler, _) = record(gsi.register(CLASS), Completed);
    let request = |method| Request::new(PEER, mad(CLASS, method, 0));
    (0..1024).for_each(|_| filler.send(&request(Method::SEND), 0).unwrap());
    let hasty = request(Method::GET).timeout(Duration::ZERO).retries(0);
    let start = Instant::now();
    let error = gsi.client().unwrap().request(&hasty).unwrap_err();
    assert!(error.is_silence(), "{error}");
    assert_eq!(start.elapsed().as_secs(), 1);
}
