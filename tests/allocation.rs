//! In steady state an exchange allocates nothing, in the client or in the simulator.
//!
//! The count is of the whole process, so this file holds a single test.

use std::alloc::System;
use std::time::Duration;

use madrigal::wire::{NodeInfo, PortCounters};
use madrigal::{Destination, Gsi, Lid, Options, Request, Simulator};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const EXCHANGES: u16 = 5000;

/// Buffers grow until they have met their largest burst, and when that comes is up to the
/// scheduler. So a few rounds may allocate, but a cost for each exchange shows in all.
fn settles_to_no_allocation(mut round: impl FnMut()) -> bool {
    (0..10).any(|_| {
        let region = Region::new(ALLOCATOR);
        round();
        let change = region.change();
        change.allocations + change.reallocations == 0
    })
}

fn counters(number: u16) -> Request {
    let mut request = Request::get::<PortCounters>(Lid(number % 36 + 1)).echo(65..66);
    request
        .mad_mut()
        .attribute_mut::<PortCounters>()
        .set_port_select(1);
    request
}

fn node_info(number: u16) -> Request {
    Request::get::<NodeInfo>(Destination::directed(&[1, (number % 18) as u8 + 1]).unwrap())
}

#[test]
fn steady_exchanges_allocate_nothing() {
    let simulator = Simulator::start("fat-tree:36").unwrap();
    let options = Options::default().timeout(Duration::from_secs(60));
    let client = Gsi::open_with(&[simulator.port().unwrap()], options)
        .unwrap()
        .client()
        .unwrap();

    for request in [counters, node_info] {
        assert!(settles_to_no_allocation(|| {
            (0..EXCHANGES).for_each(|number| drop(client.request(&request(number)).unwrap()));
        }));
        let mut batch = client.batch().limit(64);
        assert!(settles_to_no_allocation(|| {
            let requests = (0..EXCHANGES).map(|number| ((), request(number)));
            batch.run(requests, |(), result| assert!(result.is_ok()));
        }));
    }

    let copies = || drop(client.request(&counters(0)).unwrap().into_data());
    assert!(
        !settles_to_no_allocation(copies),
        "the count must be able to see an allocation"
    );
}
