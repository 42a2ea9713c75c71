//! The limits of docs/limits.md, at their real values.

use super::*;

/// On a driver that takes as many responses at once as any does.
fn rig_with(options: &Options) -> Rig {
    let table = Transactions::new(
        options,
        madrigal_device::ring::SLOTS / 2,
        false,
        vec![0xffff],
    );
    Rig {
        table,
        ..Rig::new()
    }
}

#[test]
fn at_most_8192_requests_are_in_flight() {
    let mut rig = Rig::new();
    let hour = Duration::from_hours(1);
    (1..=8193).for_each(|lid| _ = rig.submit(&get(lid).timeout(hour)));
    // Requests that stay unanswered leave the window, which lets more out.
    let mut sent = rig.sent();
    while rig.table.deadline() < 1000 * TIMEOUT && rig.now < 100 * TIMEOUT {
        sent.extend(rig.wait());
    }
    assert_eq!(sent.len(), 8192);
    assert!(rig.receive(&answer(sent[0], Status::OK)));
    assert_eq!(rig.sent().len(), 1);
}

#[test]
fn the_default_windows_grow_to_their_limits() {
    let smp: fn(u16) -> Request = |lid| smp(Lid(lid));
    for (request, of_port, of_destination) in [(smp, 8, 4), (get, 512, 8)] {
        let mut rig = Rig::new();
        (0..=of_destination).for_each(|_| _ = rig.submit(&request(7)));
        assert_eq!(rig.sent().len(), of_destination);

        assert_eq!(widest(&Options::default(), request), of_port);
    }
}

#[test]
fn no_options_widen_the_windows_of_a_port() {
    let options = Options::default().smp_window(257, 4).window(513, 8);
    assert_eq!(widest(&options, |lid| smp(Lid(lid))), 256);
    assert_eq!(widest(&options, get), 512);
}

/// The most requests that are ever in flight, when each goes to another destination.
fn widest(options: &Options, request: fn(u16) -> Request) -> usize {
    let (mut rig, mut widest) = (rig_with(options), 0);
    (1..=4000).for_each(|lid| _ = rig.submit(&request(lid)));
    while rig.results.len() < 4000 {
        let sent = rig.sent();
        widest = widest.max(sent.len());
        assert!(!sent.is_empty());
        assert!(sent.iter().all(|it| rig.receive(&answer(*it, Status::OK))));
    }
    widest
}

#[test]
fn a_timeout_is_brought_into_its_range_and_255_retries_are_made() {
    let (shortest, longest) = (Duration::from_micros(1), Duration::from_hours(1));
    for (asked, used) in [
        (Duration::ZERO, shortest),
        (shortest, shortest),
        (longest, longest),
        (longest + shortest, longest),
        (Duration::MAX, longest),
    ] {
        let options = Options::default();
        for (options, request) in [
            (options.clone(), get(7).timeout(asked).retries(255)),
            (options.timeout(asked).retries(255), get(7)),
        ] {
            let mut rig = rig_with(&options);
            let mut tries = vec![rig.send(&request)];
            while rig.results.is_empty() {
                tries.extend(rig.wait());
            }
            let took = Duration::from_nanos(rig.now);
            assert_eq!((tries.len(), took), (256, 256 * used));
        }
    }
}

#[test]
fn after_eight_ignored_tries_queued_requests_fail_unsent() {
    for (tries, sent_and_unsent) in [(7, (1, 0)), (8, (0, 1))] {
        let mut rig = rig_with(&Options::default().window(512, 1));
        rig.send(&get(7).retries(tries - 1));
        rig.submit(&get(7));
        let mut sent = Vec::new();
        while rig.results.is_empty() {
            sent = rig.wait();
        }
        let errors = rig.results.iter().map(|it| it.1.as_ref().unwrap_err());
        let unsent = errors.filter(|it| matches!(it.kind(), ErrorKind::Unreachable));
        assert_eq!((sent.len(), unsent.count()), sent_and_unsent);
    }
}

#[test]
fn the_fourth_redirect_is_followed() {
    let mut rig = Rig::new();
    let mut request = rig.send(&get(7));
    for lid in 8..12 {
        rig.receive(&redirect(request, lid));
        request = rig.sent()[0];
    }
    assert!(rig.receive(&answer(request, Status::OK)) && rig.results[0].1.is_ok());
}

#[test]
fn redirects_are_learnt_again_past_the_limit() {
    let (mut redirects, target) = (Redirects::new(Vec::new()), Address::gsi(Lid(9)));
    let to = |qp| {
        let mut request = get(7);
        request.address.qp = qp;
        request
    };
    (0..262_144).for_each(|qp| redirects.remember(&to(qp), target));
    assert_eq!(redirects.recall(&to(0)), Some(target));
    redirects.remember(&to(262_144), target);
    let recalled = [0, 262_144].map(|qp| redirects.recall(&to(qp)));
    assert_eq!(recalled, [None, Some(target)]);
}

#[test]
fn at_most_112_lost_smps_wait_outside_the_window() {
    let mut rig = Rig::new();
    let mut unanswered = 0;
    for lid in 1..1000 {
        rig.submit(&smp(Lid(lid)).timeout(Duration::from_secs(3600)));
        unanswered += rig.sent().len();
        // The answer to a later one shows that it is lost.
        rig.submit(&smp(Lid(2000 + lid)));
        let Some(&later) = rig.sent().first() else {
            break;
        };
        assert!(rig.receive(&answer(later, Status::OK)));
        rig.wait();
    }
    assert_eq!(unanswered, 112 + 8);
}
