//! How long the direct path keeps its address handles, as docs/limits.md gives it.

use madrigal_device::Address;
use madrigal_device::ring::AdapterRings;
use madrigal_sim::Simulator;
use madrigal_wire::Lid;

use super::*;

#[test]
fn an_address_handle_is_made_again_after_60_seconds() {
    let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
    let rings = AdapterRings::new().unwrap();
    let mut direct = DirectPath::open(&port, 0, &rings.memory, &rings.inbound, true).unwrap();
    let [first, in_time, late] = [0, 59_999, 60_000].map(|milliseconds| {
        direct.renew(0, milliseconds * 1_000_000);
        direct.handles.token(&Address::gsi(Lid(2)), 0).unwrap()
    });
    assert!(first == in_time && first != late);
}
