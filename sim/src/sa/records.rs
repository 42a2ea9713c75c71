//! The records that describe the subnet, made from its live state when they are asked for.

use std::time::Duration;

use madrigal_topology::{Port, PortId};
use madrigal_wire::{
    ComponentMask, ForwardingRecord, GuidInfo, GuidInfoRecord, Lid, LinearForwardingBlock,
    LinkRecord, NodeRecord, PKeyBlock, PKeyRecord, PortInfoRecord, Record, SmInfoRecord,
    SwitchInfoRecord,
};

use super::answer::{Found, Outcome};
use crate::subnet::Subnet;

/// The end ports in service: all of them, or only the one that a query `named`, if that exists.
pub(super) fn end_ports(
    subnet: &Subnet,
    named: Option<Option<PortId>>,
) -> impl Iterator<Item = PortId> + Clone {
    let indices = match named {
        None => 0..subnet.topology().port_slots(),
        Some(Some(port)) => {
            let planes = subnet
                .topology()
                .port(port)
                .planes()
                .map(|it| it.id().index());
            planes.clone().min().unwrap_or(0)..planes.max().map_or(0, |last| last + 1)
        }
        Some(None) => 0..0,
    };
    let is_named = move |port| {
        named
            .flatten()
            .is_none_or(|it| subnet.share_address(it, port))
    };
    let ports = indices.map(PortId::from_index);
    ports.filter(move |&it| subnet.end_port(it) == it && subnet.in_service(it) && is_named(it))
}

/// Takes the LID `field` out of the query. If it was in, gives the port that has this LID among
/// its own, if any has.
pub(super) fn take_lid<R: Record>(
    subnet: &Subnet,
    found: &mut Found<R>,
    field: ComponentMask,
    lid: fn(&R) -> Lid,
) -> Option<Option<PortId>> {
    let is_named = found.query.mask().contains(field);
    found.query = found.query.without(field);
    is_named.then(|| subnet.port_by_lid(lid(found.query.record())))
}

/// The ports that go by the address of the end port `end`: all of a switch's, or else itself.
pub(super) fn ports_of(subnet: &Subnet, end: PortId) -> impl Iterator<Item = Port<'_>> {
    let port = subnet.topology().port(end);
    let external = port.node().is_switch().then(|| port.node().ports());
    std::iter::once(port).chain(external.into_iter().flatten())
}

pub(super) fn switches_among(
    subnet: &Subnet,
    named: Option<Option<PortId>>,
) -> impl Iterator<Item = PortId> {
    end_ports(subnet, named).filter(|&port| subnet.topology().port(port).node().is_switch())
}

pub(super) fn nodes(subnet: &Subnet, found: &mut Found<NodeRecord>) -> Outcome {
    let query = found.query;
    let named = take_lid(subnet, found, NodeRecord::LID, NodeRecord::lid).or_else(|| {
        let port = || {
            subnet
                .topology()
                .port_by_guid(query.record().port_guid())
                .map(Port::id)
        };
        query.mask().contains(NodeRecord::PORT_GUID).then(port)
    });
    let mut record = NodeRecord::default();
    end_ports(subnet, named).try_for_each(|port| {
        record.set_lid(subnet.lid(port));
        record.set_node_info(subnet.node_info(port));
        record.set_description(subnet.description(subnet.node(port)));
        found.offer(&record)
    })
}

pub(super) fn ports(subnet: &Subnet, modifier: u32, found: &mut Found<PortInfoRecord>) -> Outcome {
    let named = take_lid(subnet, found, PortInfoRecord::LID, PortInfoRecord::lid);
    found.query = found.query.without(PortInfoRecord::OPTIONS);
    let mut least_capabilities = 0;
    if modifier & PortInfoRecord::MODIFIER_ANY_MORE_CAPABILITIES != 0
        && found.query.mask().contains(PortInfoRecord::CAPABILITY_MASK)
    {
        least_capabilities = found.query.record().capability_mask();
        found.query = found.query.without(PortInfoRecord::CAPABILITY_MASK);
    }
    let mut record = PortInfoRecord::default();
    for port in end_ports(subnet, named).flat_map(|end| ports_of(subnet, end)) {
        let mut info = subnet.port_info(port.id());
        info.set_m_key(0);
        record.set_lid(subnet.lid(port.id()));
        record.set_port(port.number());
        record.set_port_info(info);
        if info.capability_mask() & least_capabilities == least_capabilities {
            found.offer(&record)?;
        }
    }
    Ok(())
}

pub(super) fn links(subnet: &Subnet, found: &mut Found<LinkRecord>) -> Outcome {
    let from = take_lid(subnet, found, LinkRecord::FROM_LID, LinkRecord::from_lid);
    let to = take_lid(subnet, found, LinkRecord::TO_LID, LinkRecord::to_lid);
    let mut record = LinkRecord::default();
    for port in end_ports(subnet, from).flat_map(|end| ports_of(subnet, end)) {
        if let Some(peer) = subnet.live_peer(port.id())
            && to.is_none_or(|to| to == Some(subnet.end_port(peer)))
        {
            record.set_from_lid(subnet.lid(port.id()));
            record.set_from_port(port.number());
            record.set_to_port(subnet.topology().port(peer).number());
            record.set_to_lid(subnet.lid(peer));
            found.offer(&record)?;
        }
    }
    Ok(())
}

pub(super) fn switches(subnet: &Subnet, found: &mut Found<SwitchInfoRecord>) -> Outcome {
    let named = take_lid(subnet, found, SwitchInfoRecord::LID, SwitchInfoRecord::lid);
    let mut record = SwitchInfoRecord::default();
    switches_among(subnet, named).try_for_each(|port| {
        record.set_lid(subnet.lid(port));
        record.set_switch_info(subnet.switch_info(subnet.node(port)));
        found.offer(&record)
    })
}

pub(super) fn managers(subnet: &Subnet, now: Duration, found: &mut Found<SmInfoRecord>) -> Outcome {
    let named = take_lid(subnet, found, SmInfoRecord::LID, SmInfoRecord::lid);
    let Some(port) = end_ports(subnet, named).find(|&port| Some(port) == subnet.manager()) else {
        return Ok(());
    };
    let mut record = SmInfoRecord::default();
    record.set_lid(subnet.lid(port));
    record.set_sm_info(subnet.sm_info(port, now));
    found.offer(&record)
}

pub(super) fn forwarding(subnet: &Subnet, found: &mut Found<ForwardingRecord>) -> Outcome {
    let named = take_lid(subnet, found, ForwardingRecord::LID, ForwardingRecord::lid);
    let mut record = ForwardingRecord::default();
    for port in switches_among(subnet, named) {
        let switch = subnet.node(port);
        let (last, _) = LinearForwardingBlock::locate(subnet.switch_info(switch).linear_fdb_top());
        record.set_lid(subnet.lid(port));
        for block in 0..=last {
            record.set_block(block as u16);
            record.set_ports(subnet.linear_block(switch, block as usize));
            found.offer(&record)?;
        }
    }
    Ok(())
}

pub(super) fn partitions(subnet: &Subnet, found: &mut Found<PKeyRecord>) -> Outcome {
    let named = take_lid(subnet, found, PKeyRecord::LID, PKeyRecord::lid);
    let mut record = PKeyRecord::default();
    for port in end_ports(subnet, named).flat_map(|end| ports_of(subnet, end)) {
        record.set_lid(subnet.lid(port.id()));
        record.set_port(port.number());
        let blocks = subnet
            .pkey_cap(port.id())
            .div_ceil(PKeyBlock::ENTRIES as u16);
        for number in 0..blocks {
            record.set_block(number);
            record.set_p_keys(subnet.pkey_block(port.id(), number));
            found.offer(&record)?;
        }
    }
    Ok(())
}

pub(super) fn guids(subnet: &Subnet, found: &mut Found<GuidInfoRecord>) -> Outcome {
    let named = take_lid(subnet, found, GuidInfoRecord::LID, GuidInfoRecord::lid);
    let mut record = GuidInfoRecord::default();
    for port in end_ports(subnet, named) {
        record.set_lid(subnet.lid(port));
        for number in 0..subnet.gids(port).len() / GuidInfo::ENTRIES {
            record.set_block(number as _);
            record.set_guids(subnet.guid_block(port, number));
            found.offer(&record)?;
        }
    }
    Ok(())
}
