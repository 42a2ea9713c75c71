//! The generator of four-plane XDR fabrics.

use madrigal_wire::{LinkSpeed, LinkWidth};

use super::{Generator, Hardware};
use crate::limits::MAX_XDR_HOSTS;
use crate::{NodeId, Topology};

const PLANES: u8 = 4;

/// The ports of a Quantum-3 chip, one for each of its switch's.
const RADIX: usize = 144;

/// Four like trees of 1xXDR links, which meet only at the hosts. Port `p` of each host is in tree
/// `p`, and all four have one port GUID and one LID.
pub(crate) fn xdr(hosts: usize) -> Result<Topology, String> {
    if !(1..=MAX_XDR_HOSTS).contains(&hosts) {
        return Err(format!("an XDR fabric has 1 to {MAX_XDR_HOSTS} hosts"));
    }
    let (half, planes) = (RADIX / 2, usize::from(PLANES));
    let mut fabric = Generator::new(
        Hardware::XDR,
        RADIX,
        hosts,
        2 * planes * hosts.div_ceil(half),
    );
    let hosts = fabric.add_hosts(hosts);
    for plane in 1..=planes {
        fabric.suffix = format!("/U{plane}");
        let leaves: Vec<NodeId> = (hosts.chunks(half).zip(1..))
            .map(|(rack, i)| fabric.add_switch(&format!("leaf{i:03}"), rack, plane, 1))
            .collect();
        fabric.join_leaves(&leaves);
    }
    Ok(fabric.builder.finish())
}

impl Hardware {
    /// Quantum-3 and ConnectX-8.
    const XDR: Hardware = Hardware {
        speed: LinkSpeed::Xdr,
        width: LinkWidth::X1,
        switch_device_id: 0xd2f4,
        host_device_id: 0x1023,
        planes: PLANES,
    };
}

#[test]
fn the_largest_xdr_fabric_has_10368_hosts() {
    let largest = xdr(10_368).unwrap();
    assert!(largest.max_lid().is_unicast() && largest.lid_clashes().next().is_none());
    assert_eq!(largest.link_count(), 2 * 4 * 10_368);
    assert!(xdr(10_369).is_err());
}
