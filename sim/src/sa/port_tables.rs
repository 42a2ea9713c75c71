//! The records of the tables for virtual lanes and for multicast, as the nodes hold them.

use madrigal_topology::Port;
use madrigal_wire::{MulticastForwardingRecord, SlToVlRecord, VlArbitrationRecord};

use super::answer::{Found, Outcome};
use super::records::{end_ports, ports_of, switches_among, take_lid};
use crate::subnet::Subnet;

pub(super) fn lanes(subnet: &Subnet, found: &mut Found<SlToVlRecord>) -> Outcome {
    let named = take_lid(subnet, found, SlToVlRecord::LID, SlToVlRecord::lid);
    let mut record = SlToVlRecord::default();
    for port in end_ports(subnet, named).flat_map(|end| ports_of(subnet, end)) {
        record.set_lid(subnet.lid(port.id()));
        let number = |port: Port| port.number() * u8::from(port.node().is_switch());
        record.set_out_port(number(port));
        for input in ports_of(subnet, port.end_port().id()) {
            record.set_in_port(number(input));
            record.set_lanes(subnet.sl_to_vl(input.id(), port.id()));
            found.offer(&record)?;
        }
    }
    Ok(())
}

pub(super) fn arbitration(subnet: &Subnet, found: &mut Found<VlArbitrationRecord>) -> Outcome {
    type Record = VlArbitrationRecord;
    let named = take_lid(subnet, found, Record::LID, Record::lid);
    let mut record = Record::default();
    for port in end_ports(subnet, named).flat_map(|end| ports_of(subnet, end)) {
        record.set_lid(subnet.lid(port.id()));
        record.set_port(port.number());
        for (block, weights) in subnet.arbitration_blocks(port.id()) {
            record.set_block(block);
            record.set_weights(weights);
            found.offer(&record)?;
        }
    }
    Ok(())
}

pub(super) fn multicast(subnet: &Subnet, found: &mut Found<MulticastForwardingRecord>) -> Outcome {
    type Record = MulticastForwardingRecord;
    let named = take_lid(subnet, found, Record::LID, Record::lid);
    let mut record = Record::default();
    for port in switches_among(subnet, named) {
        record.set_lid(subnet.lid(port));
        for (position, block, ports) in subnet.multicast_blocks(subnet.node(port)) {
            record.set_position(position);
            record.set_block(block);
            record.set_ports(ports);
            found.offer(&record)?;
        }
    }
    Ok(())
}
