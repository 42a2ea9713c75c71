//! This host's own ports, as their drivers show them to any user.

use foldhash::HashSet;
use madrigal_classes::CounterReading;
use madrigal_device::{Device, DeviceError, LinkLayer, Port, PortAttributes};
use madrigal_probes::probes::{counters, firmware, link};
use madrigal_probes::{Facts, Type};
use madrigal_snapshot::Snapshot;
use madrigal_topology::{NodeSpec, TopologyBuilder};
use madrigal_wire::{
    CounterSet, Guid, MlnxExtPortInfo, PerfCapabilities, PortCapabilities, PortInfo, PortState,
};

/// Reads the InfiniBand ports of `devices`, for [`Check::run_local`](madrigal_health::Check::run_local). It sends no MAD, and
/// needs no rights. Each device is a node with no cables, described by the device's name.
///
/// # Errors
/// A device cannot be read, or none has an InfiniBand port.
pub fn local_ports(devices: &[Device]) -> Result<Snapshot, DeviceError> {
    let (mut builder, mut known, mut seen) =
        (TopologyBuilder::new(), Vec::new(), HashSet::default());
    for device in devices {
        let mut ports = Vec::new();
        for port in device.ports() {
            let now = port.query()?;
            // A port's planes have its GUID, and a virtual function that nobody has set up has none.
            if now.link_layer == LinkLayer::InfiniBand
                && now.guid != Guid(0)
                && seen.insert(now.guid)
            {
                ports.push((port, now));
            }
        }
        let Some((_, first)) = ports.first() else {
            continue;
        };
        let info = device.query()?;
        let is_taken = builder.topology().node_by_guid(info.node_guid).is_some();
        let guid = if is_taken { first.guid } else { info.node_guid };
        let mut spec = NodeSpec::new(info.node_type, guid, info.port_count.max(1));
        (spec.vendor_id, spec.device_id) = (info.vendor_id, info.device_id);
        let node = builder
            .add_node(spec)
            .map_err(|error| DeviceError::Unusable(format!("{}: {error}", info.name)))?;
        builder.set_description(node, info.name.as_bytes());
        let mut facts = Facts::default();
        if let Some(version) = Type::Firmware.parse(&info.firmware) {
            facts.set(&firmware::FIRMWARE, version);
        }
        known.push((node, None, facts));
        for (port, now) in ports {
            let Some(id) = builder
                .topology()
                .node(node)
                .port(port.number())
                .map(|it| it.id())
            else {
                continue;
            };
            builder.set_port_guid(id, now.guid);
            builder.set_lid(id, now.lid, now.lmc);
            if let Some((width, speed)) = now
                .width
                .zip(now.speed)
                .filter(|_| now.state != PortState::Down)
            {
                builder.set_rate(id, width, speed);
            }
            known.push((node, Some(id), port_facts(&port, &now)?));
        }
    }
    if known.is_empty() {
        return Err(DeviceError::Unusable(
            "no device has an InfiniBand port".into(),
        ));
    }
    let mut snapshot = Snapshot::new(builder.finish());
    snapshot.add(&[&link::PROBE, &counters::PROBE], |topology, record| {
        for (node, port, facts) in &known {
            record(
                port.map_or(topology.node(*node).into(), |it| topology.port(it).into()),
                facts,
            );
        }
        Ok::<_, DeviceError>(Vec::new())
    })?;
    Ok(snapshot)
}

fn port_facts(port: &Port, now: &PortAttributes) -> Result<Facts, DeviceError> {
    let (mut facts, mut info) = (Facts::default(), PortInfo::default());
    info.set_state(now.state);
    info.set_physical_state(now.physical_state);
    facts.set_link(link::Link::new(
        &info,
        PortCapabilities::default(),
        &MlnxExtPortInfo::default(),
    ));

    // As in Linux, only the counters of data and packets have 64 bits.
    let mut reading = CounterReading::zeros(PerfCapabilities::EXTENDED_NO_CASTS);
    let wanted = CounterSet::from_iter(reading.iter().map(|it| it.0));
    let values = port.counters(wanted)?;
    if values.len() == reading.iter().count() {
        for (counter, value) in values {
            reading.set(counter, value.min(reading.maximum(counter).unwrap_or(0)));
        }
        *facts.counters_mut() = reading;
    }
    Ok(facts)
}
