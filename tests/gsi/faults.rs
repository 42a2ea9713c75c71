//! Requests and transfers over a fabric that loses, repeats and reorders.

use std::time::Duration;

use madrigal::{
    Class, Disposition, ErrorKind, Gsi, Lid, Method, Options, Request, Simulator, Status,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::callers::{HOSTS, add_adders, check_sum, sum};
use crate::far_end::mad;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn unreliable(simulator: &Simulator, loss: f64, longest_delay: Duration) {
    simulator.set_loss(loss).unwrap();
    simulator.set_duplication(0.1).unwrap();
    simulator.set_reordering(0.2, longest_delay).unwrap();
}

/// Runs 1,000 requests that differ only in their data. Each gives its tries, if it failed.
fn run_requests(seed: u64, loss: f64, retries: u8) -> Vec<(u64, Option<u32>)> {
    let simulator = Simulator::builder()
        .seed(seed)
        .virtual_time()
        .start(format!("fat-tree:{HOSTS}"))
        .unwrap();
    add_adders(&simulator);
    // Some answers come after their request has ended.
    unreliable(&simulator, loss, Duration::from_millis(30));
    simulator.set_busy(0.05).unwrap();
    let options = Options::default()
        .timeout(Duration::from_millis(10))
        .retries(retries);
    let client = Gsi::open_with(&[simulator.port().unwrap()], options)
        .unwrap()
        .client()
        .unwrap();
    let mut ends = Vec::new();
    client.stream((0..1000).map(|n| (n, sum(n))), |n, result| {
        match &result {
            Ok(response) => check_sum(n, response),
            Err(error) => assert!(
                error.is_silence() || error.status() == Some(Status::BUSY),
                "{error}"
            ),
        }
        ends.push((n, result.err().map(|error| error.tries())));
    });
    ends
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn each_request_ends_once_with_its_own_answer_or_a_typed_error(seed: u64, loss in 0.0..0.3, retries in 0..5u8) {
        let mut ends = run_requests(seed, loss, retries);
        prop_assert!(ends.iter().filter(|(_, failure)| failure.is_none()).count() > 100);
        ends.sort_unstable();
        prop_assert!(ends.iter().map(|(n, _)| *n).eq(0..1000));
    }
}

#[test]
fn a_seeded_run_on_virtual_time_repeats_exactly() {
    assert_eq!(run_requests(7, 0.2, 1), run_requests(7, 0.2, 1));
    assert_ne!(run_requests(7, 0.2, 1), run_requests(8, 0.2, 1));
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn each_double_sided_transfer_ends_once_with_its_own_data_or_a_typed_error(seed: u64, loss in 0.0..0.05) {
        const VENDOR: Class = Class(0x31);
        let simulator = Simulator::builder().seed(seed).start("fat-tree:4").unwrap();
        let server = Gsi::open(&simulator.port_on(Lid(3)).unwrap()).unwrap();
        let _reverser = server.register(VENDOR).oui(1).responder().rmpp().on_receive(|incoming| {
            incoming.mad_mut().make_response(Status::OK);
            incoming.reply_with(incoming.data().iter().rev().copied().collect()).unwrap();
            Disposition::Completed
        });
        unreliable(&simulator, loss, Duration::from_millis(2));

        let mut random = fastrand::Rng::with_seed(seed);
        let messages: Vec<Vec<u8>> = (0..8).map(|n| (0..n * n * 300).map(|_| random.u8(..)).collect()).collect();
        let mut headers = mad(VENDOR, Method::SET, 0);
        headers.set_oui(1);
        let request = Request::new(Lid(3), headers).timeout(Duration::from_millis(50)).retries(100);
        let requests: Vec<_> = messages.iter().map(|data| request.clone().payload(data.clone())).collect();
        let results = Gsi::open(&simulator.port().unwrap()).unwrap().client().unwrap().request_all(&requests);
        prop_assert!(results.len() == 8 && results.iter().any(Result::is_ok));
        for (message, result) in messages.iter().zip(results) {
            match result {
                Ok(response) => prop_assert!(response.data().iter().eq(message.iter().rev())),
                Err(error) => prop_assert!(matches!(error.kind(), ErrorKind::Rmpp(_) | ErrorKind::TimedOut)),
            }
        }
    }
}

#[test]
fn a_bounded_wait_ends_on_time_and_leaves_the_request_in_flight() {
    let simulator = Simulator::builder()
        .virtual_time()
        .start("fat-tree:4")
        .unwrap();
    let client = Gsi::open(&simulator.port().unwrap())
        .unwrap()
        .client()
        .unwrap();
    simulator.set_delay(Duration::from_millis(300)).unwrap();
    let mut batch = client.batch();
    assert!(!batch.wait_for_result(Duration::MAX));

    batch.push((), &madrigal::PerfClient::capabilities_request(Lid(2)));
    let start = simulator.elapsed().unwrap();
    assert!(!batch.wait_for_result(Duration::from_millis(100)));
    assert_eq!((simulator.elapsed().unwrap() - start).as_millis(), 100);
    assert!(batch.wait_for_result(Duration::MAX));
    assert_eq!((simulator.elapsed().unwrap() - start).as_millis(), 300);
    assert!(batch.next_result().unwrap().1.is_ok());
}
