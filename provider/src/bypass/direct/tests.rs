//! How long the direct path keeps its address handles, as docs/limits.md gives it.

use madrigal_device::ring::AdapterRings;
use madrigal_device::{Address, Datagram};
use madrigal_sim::Simulator;
use madrigal_wire::{Lid, Mad};

use super::*;

#[test]
fn an_address_handle_is_made_again_after_60_seconds() {
    let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
    let mut rings = AdapterRings::new().unwrap();
    let mut direct = DirectPath::open(&port, 0, &rings.memory, &rings.inbound, true).unwrap();
    let [first, in_time, late] = [0, 59_999, 60_000].map(|milliseconds| {
        let datagram = Datagram::new(Address::gsi(Lid(2)), Mad::ZERO);
        assert!(rings.send.push(&datagram) && !rings.send.publish());
        let (position, probe) = (rings.outbound.take().unwrap().position, None);
        let (entry, now) = (
            Queued { position, probe },
            Duration::from_millis(milliseconds),
        );
        (direct.send(&mut rings.outbound, &mut vec![entry], now)).unwrap();
        direct.chain[0].handle
    });
    assert!(first == in_time && first != late);
}
