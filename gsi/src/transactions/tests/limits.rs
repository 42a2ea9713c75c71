//! The limits of docs/limits.md, at their real values.

use super::*;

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
    for (request, of_port, of_destination) in [(smp, 256, 4), (get, 512, 8)] {
        let mut rig = Rig::new();
        (0..=of_destination).for_each(|_| _ = rig.submit(&request(7)));
        assert_eq!(rig.sent().len(), of_destination);

        let mut rig = Rig::new();
        rig.table = Transactions::new(&Options::default(), 4096, false, vec![0xffff]);
        (1..=4000).for_each(|lid| _ = rig.submit(&request(lid)));
        let mut widest = 0;
        while rig.results.len() < 4000 {
            let sent = rig.sent();
            widest = widest.max(sent.len());
            assert!(!sent.is_empty());
            assert!(sent.iter().all(|it| rig.receive(&answer(*it, Status::OK))));
        }
        assert_eq!(widest, of_port);
    }
}

#[test]
fn a_timeout_is_brought_into_its_range_and_255_retries_are_made() {
    let (shortest, longest) = (Duration::from_micros(1), Duration::from_hours(1));
    for (asked, used) in [
        (Duration::ZERO, shortest),
        (shortest, shortest),
        (longest, longest),
        (longest + shortest, longest),
    ] {
        let mut rig = Rig::new();
        let mut tries = vec![rig.send(&get(7).timeout(asked).retries(255))];
        while rig.results.is_empty() {
            tries.extend(rig.wait());
        }
        assert_eq!(
            (tries.len(), Duration::from_nanos(rig.now)),
            (256, 256 * used)
        );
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
