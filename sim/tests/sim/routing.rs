//! Which way datagrams go.

use std::time::Duration;

use madrigal_device::Grh;
use madrigal_sim::Simulator;
use madrigal_wire::{
    AttributeId, Gid, Guid, Lid, LinearForwardingBlock, NodeDescription, NodeInfo, PKeyBlock,
    PortInfo, Status, SwitchInfo,
};

use crate::probe::*;

fn reroute(probe: &mut Probe, switch: To, lid: usize, port: u8) {
    let mut block: LinearForwardingBlock = probe.get(switch, 0);
    block.set(lid, port);
    probe.set(switch, 0, block);
}

#[test]
fn every_lid_answers_from_its_own_address_and_no_other_does() {
    let mut probe = Probe::on(&fabric(), 1);
    for lid in 1..=SPINE {
        let response = probe.ask(&numbered(counters(lid), lid.into())).unwrap();
        assert_eq!(
            (number(&response), response.address),
            (lid.into(), counters(lid).address)
        );
        assert_eq!(probe.get::<PortInfo>(To::Lid(lid), 0).lid(), Lid(lid));
    }
    for lid in [0, SPINE + 1, 0xc000, 0xffff] {
        assert!(!probe.reaches(lid), "{lid}");
    }
}

#[test]
fn a_directed_route_follows_the_cables_and_records_its_way_back() {
    let mut probe = Probe::on(&fabric(), 3);
    let response = probe
        .ask(&get::<NodeDescription>(To::Hops(&[1, 20, 36, 2]), 0))
        .unwrap();
    let route = response.mad.route();
    assert_eq!(
        response.mad.attribute::<NodeDescription>().text(),
        "host00020 HCA-1"
    );
    assert_eq!((route.returning(), route.hop_pointer()), (true, 0));
    assert_eq!(route.return_path()[1..=4], [3, 2, 36, 1]);
    assert_eq!(response.address.lid, Lid::PERMISSIVE);
}

#[test]
fn a_directed_route_ends_at_an_adapter_and_at_a_port_that_is_not_there() {
    let fabric = fabric();
    let mut probe = Probe::on(&fabric, 1);
    for hops in [&[2][..], &[0], &[1, 0], &[1, 37], &[1, 2, 1], &[1, 1, 1]] {
        assert!(
            probe.ask(&get::<NodeInfo>(To::Hops(hops), 0)).is_none(),
            "{hops:?}"
        );
    }
    assert_eq!(fabric.statistics().unwrap().unroutable, 6);
}

#[test]
fn a_route_may_begin_and_end_by_lid() {
    let mut probe = Probe::on(&fabric(), 1);
    let mut request = get::<NodeDescription>(To::Hops(&[5]), 0);
    request.address.lid = Lid(LEAF_2);
    request.mad.route_mut().set_dr_slid(Lid(1));
    let response = probe.ask(&request).unwrap();
    assert_eq!(
        response.mad.attribute::<NodeDescription>().text(),
        "host00023 HCA-1"
    );
    assert_eq!(response.address.lid, Lid(LEAF_2));

    let mut request = get::<NodeDescription>(To::Hops(&[1, 19]), 0);
    request.mad.route_mut().set_dr_dlid(Lid(30));
    assert_eq!(
        probe.fetch::<NodeDescription>(&request).text(),
        "host00030 HCA-1"
    );
}

#[test]
fn a_switch_tells_the_port_that_its_tables_brought_the_request_to() {
    let mut probe = Probe::on(&fabric(), 1);
    for port in [19, 25] {
        reroute(&mut probe, To::Lid(LEAF_1), SPINE.into(), port);
        assert_eq!(
            probe.get::<NodeInfo>(To::Lid(SPINE), 0).local_port(),
            port - 18
        );
    }
}

#[test]
fn requests_and_responses_both_follow_the_tables() {
    let fabric = fabric();
    let (mut probe, leaf_2) = (Probe::on(&fabric, 1), To::Hops(&[1, 19, 19]));
    // To nowhere, to the wrong host, and round in a circle.
    for (lid, bad, good) in [(20, 0xff, 2), (20, 3, 2), (20, 19, 2), (1, 0xff, 19)] {
        reroute(&mut probe, leaf_2, lid, bad);
        assert!(
            !probe.reaches(20) && probe.reaches(2),
            "LID {lid} by port {bad}"
        );
        reroute(&mut probe, leaf_2, lid, good);
        assert!(probe.reaches(20));
    }
    let mut info: SwitchInfo = probe.get(leaf_2, 0);
    info.set_linear_fdb_top(Lid(20));
    probe.set(leaf_2, 0, info);
    assert!(probe.reaches(20) && !probe.reaches(21));
}

#[test]
fn the_built_in_manager_routes_round_broken_links() {
    let fabric = fabric();
    let mut probe = Probe::on(&fabric, 1);
    for port in 19..36 {
        fabric.link_down(LEAF_1, port).unwrap();
    }
    assert!((1..=SPINE).all(|lid| probe.reaches(lid)));
    fabric.link_down(SPINE, 18).unwrap();
    assert!(probe.reaches(18) && !probe.reaches(19));
    fabric.link_up(SPINE, 1).unwrap();
    assert!(probe.reaches(19));
}

#[test]
fn a_port_answers_to_every_lid_of_its_lmc() {
    let mut probe = Probe::on(&fabric(), 1);
    let status = probe.change_port(To::Hops(&[1, 2]), 1, |info| {
        info.set_lid(Lid(40));
        info.set_lmc(2);
    });
    assert_eq!(status, Some(Status::OK));
    let mut info: SwitchInfo = probe.get(To::Lid(LEAF_1), 0);
    info.set_linear_fdb_top(Lid(63));
    probe.set(To::Lid(LEAF_1), 0, info);
    (40..=44).for_each(|lid| reroute(&mut probe, To::Lid(LEAF_1), lid, 2));
    assert_eq!(probe.ask(&counters(43)).unwrap().address.lid, Lid(43));
    assert!(probe.reaches(40) && !probe.reaches(44) && !probe.reaches(2));
}

#[test]
fn a_port_hears_only_its_partitions_and_no_limited_member_hears_another() {
    let mut probe = Probe::on(&fabric(), 1);
    for (lid, pkeys) in [
        (1, [0xffff, 0x0005]),
        (2, [0x8005, 0]),
        (3, [0x0005, 0x7fff]),
    ] {
        let mut block = PKeyBlock::default();
        (0..2).for_each(|index| block.set(index, pkeys[index]));
        probe.set(To::Lid(lid), 0, block);
    }
    let mut index_of_answer = |lid, index| {
        let mut request = counters(lid);
        request.address.pkey_index = index;
        probe
            .ask(&request)
            .map(|response| response.address.pkey_index)
    };
    assert_eq!(
        [index_of_answer(2, 0), index_of_answer(2, 1)],
        [None, Some(1)]
    );
    assert_eq!(
        [index_of_answer(3, 0), index_of_answer(3, 1)],
        [Some(0), None]
    );
    assert_eq!(index_of_answer(4, 2), None);
    assert_eq!(probe.get::<PortInfo>(To::Lid(2), 1).p_key_violations(), 1);
}

#[test]
fn a_global_route_must_name_the_port_and_is_answered_in_kind() {
    let fabric = fabric();
    let mut probe = Probe::on(&fabric, 1);
    let gid = fabric.port_on(9).unwrap().gid(0).unwrap();
    let mut request = counters(9);
    request.address.grh = Some(Grh::new(gid));
    request.address.sl = 3;
    assert_eq!(probe.ask(&request).unwrap().address, request.address);
    request.address.grh = Some(Grh::new(Gid::new(gid.prefix(), Guid(5))));
    assert!(probe.ask(&request).is_none());
}

#[test]
fn a_loopback_plug_brings_a_packet_back_in() {
    let text =
        b"Switch 4 \"top\"\n[1] \"elm\"[1]\n[3] \"top\"[3]\n\nHca 1 \"elm\"\n[1] \"top\"[1]\n";
    let topology = madrigal_topology::parse("plug", text).unwrap().topology;
    let fabric = Simulator::builder()
        .virtual_time()
        .start_topology(topology)
        .unwrap();
    let (mut probe, through) = (Probe::on(&fabric, "elm"), To::Hops(&[1, 3]));
    assert_eq!(probe.get::<NodeInfo>(through, 0).local_port(), 3);
    assert!(probe.ask(&get::<NodeInfo>(To::Hops(&[1, 2]), 0)).is_none());
    fabric.link_down("top", 3).unwrap();
    assert!(probe.ask(&get::<NodeInfo>(through, 0)).is_none());
}

/// A service time turns off the fast path that plain Gets take, and changes nothing else.
#[test]
fn the_short_cut_answers_exactly_as_the_long_way_does() {
    let run = |service_time| {
        let fabric = fabric();
        fabric
            .set_processor(Duration::from_micros(service_time), 1)
            .unwrap();
        let (mut probe, mut random) = (Probe::on(&fabric, 1), fastrand::Rng::with_seed(2));
        let mut answers = Vec::new();
        for stage in 0..4 {
            match stage {
                1 => [
                    "silence 3",
                    "redirect 4",
                    "make-busy 5 2",
                    "set-counter 6 1 PortRcvData 9",
                ]
                .iter()
                .for_each(|words| control(&fabric, words)),
                2 => {
                    probe.change_port(To::Lid(7), 1, |info| {
                        info.set_m_key(1);
                        info.set_m_key_protect_bits(2);
                    });
                    reroute(&mut probe, To::Hops(&[1, 19, 19]), 1, 0xff);
                }
                3 => drop(probe.set(To::Lid(8), 0, PKeyBlock::from_bytes([0x80; 64]))),
                _ => {}
            }
            for _ in 0..1000 {
                let hops = [1, random.u8(0..38), random.u8(0..38)];
                let mut request = match random.bool() {
                    true => counters(random.u16(0..41)),
                    false => get::<NodeInfo>(To::Hops(&hops[..random.usize(0..=3)]), 0),
                };
                request.mad.set_attribute_id(AttributeId(
                    random.choice([0x11, 0x12, 0x15, 0x1d, 0x20]).unwrap(),
                ));
                request.mad.set_tid(random.u64(..));
                match random.u8(..12) {
                    0 => request.address.qp = 5,
                    1 => request.address.qkey = 5,
                    2 => request.address.pkey_index = 1,
                    3 => request.address.path_bits = 1,
                    4 => request.address.sl = 1,
                    5 => request.mad.bytes_mut()[random.usize(..8)] ^= 0x80,
                    _ => {}
                }
                answers.push(probe.ask(&request));
            }
        }
        answers
    };
    let (short, long) = (run(0), run(1));
    assert!(short.iter().flatten().count() > 2000);
    short
        .iter()
        .zip(&long)
        .for_each(|(short, long)| assert_eq!(short, long));
}
