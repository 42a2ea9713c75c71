//! Clients that ask without end, and never read.

use madrigal_device::driver::OpenRings;
use std::sync::atomic::{AtomicBool, Ordering};

use madrigal::wire::NodeRecord;
use madrigal::{Address, Datagram, Method};

use crate::socket::{ATTACH, dial, say};
use crate::*;

/// Others attach and are served while two threads repeat `abuse`.
fn others_go_on_during(abuse: impl Fn(&Neighbourhood) + Sync) {
    let (place, is_over) = (Neighbourhood::new(), AtomicBool::new(false));
    let served = std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    abuse(&place);
                }
            });
        }
        let others =
            || (0..3).for_each(|_| assert_served(&attach(&place.socket, patient()).unwrap()));
        let served = scope.spawn(others).join();
        is_over.store(true, Ordering::Relaxed);
        served
    });
    served.unwrap();
    place.assert_unharmed();
}

#[test]
fn a_flood_of_connections_starves_nobody() {
    others_go_on_during(|place| drop(dial(&place.socket)));
}

#[test]
fn a_flood_of_control_requests_starves_nobody() {
    others_go_on_during(|place| {
        let connection = dial(&place.socket);
        while say(&connection, ATTACH, &[]).is_ok() {}
    });
}

#[test]
fn a_flood_of_table_queries_and_doorbells_starves_nobody() {
    others_go_on_during(|place| {
        let mut rings = place.fabric.port().unwrap().open_rings().unwrap();
        let mut query = NodeRecord::query().to_mad(Method::GET_TABLE);
        while rings.send.push(&Datagram::new(Address::gsi(Lid(1)), query)) {
            query.set_tid(query.tid() + 1);
            let _ = rings.send.publish();
            rings.driver.transmit(true).unwrap();
            if query.tid() == 500 {
                break;
            }
        }
    });
}
