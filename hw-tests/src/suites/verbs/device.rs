//! Attributes, states, events and the lifetimes of objects.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context as _, Result};
use madrigal::Provider;
use madrigal::verbs::{
    Access, Event, Events, PortEvent, QueuePairAttributes, QueuePairState, Transport, VerbsError,
};

use super::side::{PATIENCE, QKEY, Side, assert_says, is_readable};
use crate::{Holdings, Lab, Suite, output, skip, tests};

pub const SUITE: Suite = Suite {
    name: "verbs",
    tests: tests![
        attributes_agree_with_ibv_devinfo: [Verbs, Stock("ibv_devinfo")],
        a_refused_change_of_state_names_the_attribute: [Verbs],
        children_keep_their_parents_and_leave_nothing: [Verbs],
        an_unprivileged_user_has_verbs_within_limits: [Kernel, Verbs, Root],
        a_device_without_a_umad_node_has_verbs: [Kernel, Removal],
        port_events_reach_every_subscriber: [Kernel, Removal, Stock("ip"), Stock("rdma")],
    ],
    roles: &[],
    rows: &[],
};

fn attributes_agree_with_ibv_devinfo(lab: &Lab) -> Result<()> {
    let end = lab.local();
    let mut command = lab.program("ibv_devinfo");
    let text = output(command.args(["-v", "-d", &end.device, "-i", &end.port.to_string()]))?;
    let mut theirs = HashMap::new();
    for (name, value) in text.lines().filter_map(|line| line.split_once(':')) {
        theirs.entry(name.trim()).or_insert(value.trim());
    }
    // `0x1f`, `4096 (5)`, `PORT_ACTIVE (4)`, or a GUID with colons.
    let number = |name: &str| -> Option<u64> {
        let value = theirs.get(name)?;
        if let Some(hex) = value
            .strip_prefix("0x")
            .or(value.contains(':').then_some(value))
        {
            return u64::from_str_radix(&hex.replace(':', ""), 16).ok();
        }
        let mut words = value.split([' ', '(', ')']);
        words.find_map(|word| word.parse().ok())
    };

    let device = lab.provider().open_device(end.node_guid())?;
    let (info, now) = (device.query()?, device.port(end.port)?.query()?);
    let context = device.verbs()?;
    let (limits, port) = (context.limits()?, context.port_limits(end.port)?);
    macro_rules! compare {
        ($($name:ident = $ours:expr),* $(,)?) => {
            let all = [$((stringify!($name), u64::from($ours))),*];
            let differs = |(name, ours): &(&str, u64)| number(name) != Some(*ours);
            let wrong: Vec<_> = all.into_iter().filter(differs).collect();
            assert!(wrong.is_empty(), "we say {wrong:?}, and ibv_devinfo\n{text}");
        };
    }
    compare! {
        node_guid = info.node_guid.0, sys_image_guid = info.system_image_guid.0,
        vendor_id = info.vendor_id, vendor_part_id = info.device_id,
        hw_ver = info.hardware_revision, phys_port_cnt = info.port_count,
        device_cap_flags = limits.capability_flags, atomic_cap = limits.atomicity as u8,
        page_size_cap = limits.page_sizes, max_mr_size = limits.max_region_bytes,
        max_mr = limits.max_regions, max_mw = limits.max_windows, max_pd = limits.max_domains,
        max_ah = limits.max_address_handles, max_qp = limits.max_queue_pairs,
        max_qp_wr = limits.max_requests, max_sge = limits.max_segments,
        max_cq = limits.max_completion_queues, max_cqe = limits.max_completions,
        max_srq = limits.max_shared_queues, max_srq_wr = limits.max_shared_requests,
        max_srq_sge = limits.max_shared_segments, max_qp_rd_atom = limits.max_responder_resources,
        max_res_rd_atom = limits.max_total_responder_resources,
        max_qp_init_rd_atom = limits.max_initiator_depth,
        max_mcast_grp = limits.max_multicast_groups, max_mcast_qp_attach = limits.max_group_members,
        max_total_mcast_qp_attach = limits.max_total_group_members, max_pkeys = limits.max_pkeys,
        local_ca_ack_delay = limits.ack_delay,
        state = u8::from(now.state), phys_state = u8::from(now.physical_state),
        port_lid = now.lid.0, sm_lid = now.sm_lid.0, port_lmc = now.lmc,
        port_cap_flags = now.capability_mask, max_mtu = port.max_mtu, active_mtu = port.active_mtu,
        max_msg_sz = port.max_message_bytes, gid_tbl_len = port.gid_table_length,
        pkey_tbl_len = port.pkey_table_length, bad_pkey_cntr = port.pkey_violations,
        qkey_viol_cntr = port.qkey_violations, subnet_timeout = port.subnet_timeout,
        init_type_reply = port.init_type_reply,
    }
    Ok(())
}

fn a_refused_change_of_state_names_the_attribute(lab: &Lab) -> Result<()> {
    let side = Side::open(lab)?;
    let (pair, to) = (side.pair(Transport::Datagram)?, QueuePairAttributes::to);
    let init = to(QueuePairState::Init).port(side.end.port).pkey_index(0);
    assert_says(pair.modify(&init), "from Reset to Init without qkey");
    assert_says(pair.modify(&init.qkey(QKEY).retries(1)), "and set retries");
    assert_says(pair.modify(&init.qkey(QKEY).port(200)), "has no port 200");
    assert_says(
        pair.modify(&to(QueuePairState::ReadyToSend)),
        "the order is",
    );
    assert_eq!(pair.state()?, QueuePairState::Reset);

    pair.modify(&init.qkey(QKEY))?;
    pair.modify(&to(QueuePairState::ReadyToReceive))?;
    assert_says(
        pair.modify(&to(QueuePairState::ReadyToSend)),
        "without send_psn",
    );
    pair.modify(&to(QueuePairState::ReadyToSend).send_psn(5))?;
    assert_eq!(pair.state()?, QueuePairState::ReadyToSend);
    Ok(())
}

fn children_keep_their_parents_and_leave_nothing(lab: &Lab) -> Result<()> {
    let before = Holdings::now()?;
    let side = Side::open(lab)?;
    let (pair, buffer) = (side.pair(Transport::Datagram)?, side.domain.buffer(64)?);
    drop(side);
    pair.activate_datagram(lab.local().port, 0, QKEY)?;
    pair.post_receive(1, buffer)?;
    assert_ne!(Holdings::now()?, before);
    drop(pair);
    before.check_restored()
}

fn an_unprivileged_user_has_verbs_within_limits(lab: &Lab) -> Result<()> {
    use nix::sys::resource::{Resource, setrlimit};
    setrlimit(Resource::RLIMIT_MEMLOCK, 8 << 20, 8 << 20)?;
    lab.become_nobody()?;
    let side = match Side::open(lab) {
        Err(why) if !lab.is_guest() => return Err(skip(why)),
        side => side?,
    };
    side.datagram()?;
    assert_says(
        side.domain.region(16 << 20, Access::NONE),
        "`ulimit -l` allows 8192 KiB",
    );
    let privileged = side
        .pair(Transport::Datagram)?
        .activate_datagram(side.end.port, 0, 1 << 31);
    assert_says(privileged, "CAP_NET_RAW");
    Ok(())
}

fn a_device_without_a_umad_node_has_verbs(lab: &Lab) -> Result<()> {
    anyhow::ensure!(lab.is_guest(), "this would unload a kernel module");
    let shell = |line: &str| output(lab.program("sh").args(["-c", line]));
    shell("rmmod ib_umad")?;
    let by_guid = Provider::local().open_device(lab.local().node_guid());
    let (mads, pair) = (lab.gsi(), Side::open(lab).and_then(|side| side.datagram()));
    shell("insmod /modules/*ib_umad*")?;
    assert_says(mads, "modprobe ib_umad");
    by_guid?.verbs()?;
    pair.map(drop)
}

/// Reads events up to `wanted`.
fn hear(events: &Events, wanted: PortEvent) -> Result<()> {
    let next = || {
        events
            .wait(PATIENCE)
            .with_context(|| format!("no {wanted:?} came"))
    };
    while next()? != Event::Port(1, wanted) {}
    Ok(())
}

/// On a device of its own, so that the other tests' link stays up.
fn port_events_reach_every_subscriber(lab: &Lab) -> Result<()> {
    anyhow::ensure!(lab.is_guest(), "this would rearrange the network");
    let run = |program: &str, line: &str| output(lab.program(program).args(line.split(' ')));
    run("ip", "link add spare0 type veth peer name spare1")?;
    run("ip", "link set spare1 up")?;
    run("rdma", "link add spare type rxe netdev spare0")?;
    let context = Provider::local().open_named("spare")?.verbs()?;
    let [first, second] = [context.events()?, context.events()?];
    while first.wait(Duration::ZERO).is_ok() {}

    run("ip", "link set spare0 up")?;
    assert!(is_readable(&first, PATIENCE)?);
    hear(&first, PortEvent::Active)?;
    hear(&second, PortEvent::Active)?;
    run("ip", "address add 198.51.100.1/24 dev spare0")?;
    hear(&first, PortEvent::GidsChanged)?;
    run("ip", "link set spare0 down")?;
    hear(&first, PortEvent::Down)?;

    // The device goes with its interface.
    let removal =
        crate::Process::start("ip", lab.program("ip").args(["link", "delete", "spare0"]))?;
    let end = std::iter::repeat_with(|| first.wait(PATIENCE)).find_map(|event| event.err());
    assert!(matches!(end, Some(VerbsError::Removed)), "{end:?}");
    drop((first, second, context));
    removal.finish().map(drop)
}
