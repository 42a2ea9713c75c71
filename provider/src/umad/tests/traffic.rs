//! MADs between the rings and the model kernel.

use madrigal_device::driver::{Listen, OpenRings};
use madrigal_device::{Address, DeviceError, Grh};
use madrigal_wire::{Class, Gid, Lid};
use nix::errno::Errno;

use super::rig::{Rig, TIMEOUT_MS, answer, low_tids, request, requests, response};

#[test]
fn mads_move_in_batches_and_keep_the_low_half_of_their_tids() {
    let mut rig = Rig::new();
    let sent = rig.send(&requests(200));
    assert!(
        sent.iter()
            .all(|packet| packet.timeout_ms() == 60_000 && packet.mad.tid() >> 32 != 0)
    );
    answer(&rig.kernel, &sent);
    let received = rig.receive();
    assert_eq!(low_tids(&received), Vec::from_iter(0..200));
    assert!(
        received
            .iter()
            .zip(&sent)
            .all(|(got, sent)| got.mad == response(sent).mad)
    );
    let state = rig.kernel.state();
    assert_eq!(
        (state.writes, state.reads),
        (4, 5),
        "64 a call, and one look at QP 0"
    );
    drop(state);
    assert!(!rig.is_readable_within(0));
}

#[test]
fn a_queue_pair_that_awaits_nothing_is_read_only_when_nothing_else_explains_a_wake_up() {
    let mut rig = Rig::new();
    rig.rings.driver.collect().unwrap();
    let sent = rig.send(&requests(3));
    answer(&rig.kernel, &sent);
    let before = rig.kernel.state().reads;
    assert_eq!(rig.receive().len(), 3);
    rig.rings.driver.collect().unwrap();
    assert_eq!(rig.kernel.state().reads - before, 1);

    rig.kernel.remove();
    rig.rings.driver.woken().unwrap();
    assert!(matches!(
        rig.rings.driver.collect(),
        Err(DeviceError::Removed)
    ));
}

#[test]
fn while_answers_trickle_one_read_after_each_write_is_spared() {
    let mut rig = Rig::new();
    let first = rig.send(&requests(1));
    answer(&rig.kernel, &first);
    rig.receive();
    for reads in [0, 1] {
        let before = rig.kernel.state().reads;
        let sent = rig.send(&requests(1));
        answer(&rig.kernel, &sent);
        rig.rings.driver.collect().unwrap();
        assert_eq!(rig.kernel.state().reads - before, reads);
    }
    assert_eq!(rig.rings.receive.refresh().unwrap(), 2);
}

#[test]
fn every_field_of_an_address_crosses_in_both_directions() {
    let mut grh = Grh::new(Gid(std::array::from_fn(|index| index as u8)));
    (
        grh.flow_label,
        grh.gid_index,
        grh.hop_limit,
        grh.traffic_class,
    ) = (0xa_bcde, 3, 64, 0x20);
    let mut address = Address::gsi(Lid(0x1234));
    (
        address.qp,
        address.pkey_index,
        address.sl,
        address.path_bits,
    ) = (0x01_0203, 7, 5, 2);
    address.grh = Some(grh);
    let mut rig = Rig::new();
    rig.send_to(address, &requests(1), 100).unwrap();
    let sent = rig.kernel.sent();
    let header = sent[0].header;
    assert_eq!(
        header[20..36],
        [0, 1, 2, 3, 0x80, 1, 0, 0, 0x12, 0x34, 5, 2, 1, 3, 64, 0x20]
    );
    assert_eq!(
        (&header[36..52], &header[52..56]),
        (&grh.gid.0[..], &[0, 0x0a, 0xbc, 0xde][..])
    );
    assert_eq!(header[56..58], 7u16.to_ne_bytes());
    answer(&rig.kernel, &sent);
    assert_eq!(rig.receive()[0].address, address);
}

#[test]
fn timeout_notices_are_not_datagrams_and_hide_nothing_behind_them() {
    let mut rig = Rig::new();
    let sent = rig.send(&requests(3));
    answer(&rig.kernel, &sent[..1]);
    rig.kernel.time_out();
    let later = rig.send(&[request(Class::PERFORMANCE, 7)]);
    answer(&rig.kernel, &later);
    assert_eq!(low_tids(&rig.receive()), [0, 7]);
    assert_eq!(rig.rings.receive.malformed(), 0);
}

#[test]
fn a_retry_ahead_of_the_kernels_timeout_goes_out_after_it_with_the_same_tid() {
    let mut rig = Rig::new();
    let first = rig.send(&requests(2)[1..]);
    let neighbours = rig.send(&requests(3));
    assert_eq!(neighbours.len(), 2, "the refusal holds up nothing else");
    answer(&rig.kernel, &neighbours);
    assert_eq!(low_tids(&rig.receive()), [0, 2]);
    rig.kernel.time_out();
    assert!(rig.receive().is_empty());
    let retry = rig.kernel.sent();
    assert_eq!((retry.len(), retry[0].mad), (1, first[0].mad));
    answer(&rig.kernel, &retry);
    assert_eq!(low_tids(&rig.receive()), [1]);
    assert!(!rig.is_readable_within(0), "the timer is off");
}

#[test]
fn all_smps_go_by_one_agent_so_that_the_kernels_limit_holds() {
    let mut rig = Rig::new();
    let smp = |sequence: u64| request(Class::SUBNET_DIRECTED, sequence << 8);
    let smps = Vec::from_iter((1000..2024).map(smp));
    let sent = rig.send(&smps);
    let mut awaited = std::collections::BTreeMap::new();
    for packet in &sent {
        *awaited.entry(packet.mad.tid() >> 32).or_insert(0) += 1;
    }
    assert_eq!(Vec::from_iter(awaited.into_values()), [1024]);

    assert!(rig.send(&smps[500..501]).is_empty());
    assert_eq!(rig.kernel.state().duplicates, 1, "a retry keeps its agent");
    answer(&rig.kernel, &sent);
    assert_eq!(rig.receive().len(), 1024);
}

#[test]
fn a_held_retry_is_dropped_once_answered_or_tried_anew() {
    let mut rig = Rig::new();
    let first = rig.send(&requests(2));
    assert!(rig.send(&requests(2)).is_empty() && rig.send(&requests(2)).is_empty());
    answer(&rig.kernel, &first[..1]);
    rig.kernel.time_out();
    assert_eq!(low_tids(&rig.receive()), [0]);
    assert_eq!(
        Vec::from_iter(rig.kernel.sent().iter().map(|sent| sent.mad)),
        [first[1].mad]
    );
    assert!(!rig.is_readable_within(0));
}

#[test]
fn a_send_that_is_refused_without_any_later_notice_is_tried_again() {
    let mut rig = Rig::new();
    rig.kernel.state().write_error = Some(Errno::ENOMEM);
    assert!(rig.send(&requests(1)).is_empty());
    rig.kernel.state().write_error = None;
    while rig.kernel.state().wire.is_empty() {
        rig.receive();
    }
    assert_eq!(rig.kernel.sent().len(), 1);
}

#[test]
fn a_send_that_is_always_refused_is_given_up_and_the_port_lives() {
    let mut rig = Rig::new();
    for errno in [Errno::EINVAL, Errno::ENETUNREACH] {
        rig.kernel.state().write_error = Some(errno);
        rig.send_to(Address::gsi(Lid(9)), &requests(1), 5).unwrap();
        while rig.is_readable_within(50) {
            rig.receive();
        }
    }
    rig.kernel.state().write_error = None;
    assert_eq!(rig.send(&requests(1)).len(), 1);
}

#[test]
fn rmpp_packets_pass_one_by_one_under_an_unchanging_tid() {
    let mut rig = Rig::new();
    let sent = rig.send(&[request(Class::SUBNET_ADMIN, 5)]);
    let mut segment = response(&sent[0]);
    segment.mad.bytes_mut()[24..27].copy_from_slice(&[1, 1, 1]);
    assert!((0..3).all(|_| rig.kernel.arrive(&segment)));
    assert_eq!(low_tids(&rig.receive()), [5; 3]);
    rig.listen(0x03, 1 << 6).unwrap();
    let mut ack = request(Class::SUBNET_ADMIN, 5);
    ack.bytes_mut()[24..27].copy_from_slice(&[1, 2, 1]);
    let acks = rig.send(&[ack, ack]);
    assert_eq!(
        Vec::from_iter(acks.iter().map(|ack| ack.mad.tid())),
        [segment.mad.tid(); 2]
    );
}

#[test]
fn short_and_oversized_records_are_counted_and_do_not_block_the_queue() {
    let mut rig = Rig::new();
    let sent = rig.send(&requests(5));
    for (request, length) in sent.iter().zip([256, 100_000, 30, 2048, 120]) {
        assert!(rig.kernel.arrive_sized(&response(request), length));
    }
    let received = [rig.receive(), rig.receive()].concat();
    assert_eq!(
        (low_tids(&received), rig.rings.receive.malformed()),
        (vec![0, 4], 3)
    );
    assert_eq!(
        received[1].mad.bytes()[255],
        0,
        "padded as the kernel pads a short send"
    );
}

#[test]
fn what_does_not_fit_the_ring_waits_in_the_kernel() {
    let mut rig = Rig::new();
    rig.listen(0x09, 1 << 1).unwrap();
    assert!((0..1500).all(|_| rig.is_offered(0x09, 1)));
    assert_eq!([rig.receive().len(), rig.receive().len()], [1024, 476]);
}

#[test]
fn more_classes_than_a_descriptor_has_agents_can_send_and_listen() {
    let mut rig = Rig::new();
    let classes = || (0x03..=0x4f).chain([0x01, 0x81, 0x77]);
    let mads = Vec::from_iter(classes().map(|class| request(Class(class), class.into())));
    let sent = rig.send(&mads);
    answer(&rig.kernel, &sent);
    assert_eq!(rig.receive().len(), mads.len());
    for class in 0x08..=0x4f {
        rig.listen(class, 1 << 1).unwrap();
        if class != 0x21 {
            assert!(rig.is_offered(class, 1));
            assert_eq!(rig.receive()[0].mad.class(), Class(class));
        }
    }
    drop(rig.rings);
    assert_eq!(rig.kernel.state().open_files, 0);
}

#[test]
fn methods_change_without_cancelling_requests_or_taking_anothers() {
    let mut rig = Rig::new();
    let other = rig
        .machine
        .provider()
        .default_port()
        .unwrap()
        .open_rings()
        .unwrap();
    let traps = Listen {
        class: Class(0x09),
        version: 1,
        oui: 0,
        methods: 1 << 5,
        any_version: false,
    };
    other.driver.listen(traps).unwrap();
    rig.listen(0x09, 1 << 1).unwrap();
    let waiting = rig.send(&[request(Class(0x09), 1)]);
    let offered = |rig: &Rig| [1, 2, 100].map(|method| rig.is_offered(0x09, method));

    assert!(matches!(
        rig.listen(0x09, 1 << 2 | 1 << 5),
        Err(DeviceError::ClassTaken(Class(0x09)))
    ));
    assert_eq!(offered(&rig), [true, false, false]);
    rig.listen(0x09, 1 << 1 | 1 << 2 | 1 << 100).unwrap();
    assert_eq!(offered(&rig), [true, true, true]);
    rig.listen(0x09, 1 << 100).unwrap();
    assert_eq!(offered(&rig), [false, false, true]);
    rig.listen(0x09, 0).unwrap();
    assert_eq!(offered(&rig), [false; 3]);
    answer(&rig.kernel, &waiting);
    assert!(
        rig.listen(0x77, 2)
            .unwrap_err()
            .to_string()
            .contains("classes below 0x50")
    );
}

#[test]
fn a_split_adapter_sends_smps_through_its_smi_device_whichever_half_is_opened() {
    let mut planes = Vec::new();
    let mut rig = Rig::with(|machine, gsi| {
        gsi.state().lacks_qp = Some(0);
        machine.set_port("mlx5_0", 1, &[("cap_mask", "0xa751ec48")]);
        planes.extend([
            machine.add("smi0", 0x100),
            machine.add_port("smi0", 2, 0x101),
            machine.add("mlx5_1", 0x200),
        ]);
        planes[..2]
            .iter()
            .for_each(|plane| plane.state().lacks_qp = Some(1));
        machine.set_port("smi0", 1, &[("state", "1: DOWN")]);
    });
    for half in ["mlx5_0", "smi0"] {
        rig.rings = rig
            .machine
            .provider()
            .open_port(Some(half), None)
            .unwrap()
            .open_rings()
            .unwrap();
        let general = rig.send(&[
            request(Class::SUBNET_DIRECTED, 1),
            request(Class::PERFORMANCE, 2),
        ]);
        answer(&planes[1], &planes[1].sent());
        answer(&rig.kernel, &general);
        assert_eq!((general.len(), low_tids(&rig.receive())), (1, vec![1, 2]));
    }
}

#[test]
fn a_port_without_qp_zero_still_carries_general_services() {
    let mut rig = Rig::with(|_, kernel| kernel.state().lacks_qp = Some(0));
    assert_eq!(
        rig.send(&[request(Class::SUBNET, 1), request(Class::PERFORMANCE, 2)])
            .len(),
        1
    );
    assert!(
        rig.listen(0x01, 1 << 5)
            .unwrap_err()
            .to_string()
            .contains("no QP 0")
    );
}

#[test]
fn removal_wakes_a_sleeper_and_fails_everything() {
    let mut rig = Rig::new();
    rig.kernel.remove();
    assert!(rig.is_readable_within(TIMEOUT_MS));
    let errors = [
        rig.rings.driver.collect(),
        rig.listen(0x09, 2),
        rig.send_to(Address::gsi(Lid(9)), &requests(1), 5),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error, Err(DeviceError::Removed)))
    );
}

#[test]
fn removal_is_noticed_on_kernels_that_only_refuse_writes() {
    let mut rig = Rig::new();
    rig.kernel.state().write_error = Some(Errno::EINVAL);
    rig.machine.delete("infiniband_mad/umad0");
    assert!(matches!(
        rig.send_to(Address::gsi(Lid(9)), &requests(1), 5),
        Err(DeviceError::Removed)
    ));
}

#[test]
fn a_descriptor_with_only_the_oldest_calls_works_and_is_never_flooded() {
    let mut rig = Rig::with(|_, kernel| kernel.state().is_minimal = true);
    rig.rings.driver.collect().unwrap();
    let mut sent = rig.send(&requests(1000));
    let mut received = Vec::new();
    while received.len() < 1000 {
        assert!(sent.len() <= 128);
        answer(&rig.kernel, &sent);
        received.extend(rig.receive());
        sent = rig.kernel.sent();
    }
    assert_eq!(low_tids(&received), Vec::from_iter(0..1000));
    rig.listen(0x30, 1 << 100).unwrap();
    assert!(rig.is_offered(0x30, 100));

    let mut partition = Address::gsi(Lid(9));
    partition.pkey_index = 1;
    rig.send_to(partition, &requests(1), 5).unwrap();
    assert!(
        rig.kernel.sent().is_empty(),
        "it would leave in the wrong partition"
    );
}

#[test]
fn a_directed_route_leaves_by_the_plane_that_it_names() {
    let mut planes = Vec::new();
    let mut rig = Rig::with(|machine, gsi| {
        gsi.state().lacks_qp = Some(0);
        machine.set_port("mlx5_0", 1, &[("cap_mask", "0xa751ec48")]);
        planes.extend([
            machine.add("smi0", 0x100),
            machine.add_port("smi0", 2, 0x101),
        ]);
        planes
            .iter()
            .for_each(|plane| plane.state().lacks_qp = Some(1));
    });
    let port = rig
        .machine
        .provider()
        .open_port(Some("mlx5_0"), None)
        .unwrap();
    assert_eq!(
        (port.planes().unwrap(), port.query().unwrap().has_qp0),
        (vec![1, 2], true)
    );
    let smps = [(1, 2), (2, 1), (3, 2)].map(|(tid, plane)| {
        let mut mad = request(Class::SUBNET_DIRECTED, tid);
        mad.route_mut().set_hop_count(1);
        mad.route_mut().initial_path_mut()[1] = plane;
        mad
    });
    rig.send(&smps);
    let sent = Vec::from_iter(planes.iter().map(|plane| plane.sent()));
    assert_eq!([sent[0].len(), sent[1].len()], [1, 2]);
    planes
        .iter()
        .zip(&sent)
        .for_each(|(plane, sent)| answer(plane, sent));
    assert_eq!(rig.receive().len(), 3);
}

#[test]
fn a_port_with_no_qp_zero_is_passed_over_or_explained() {
    let rig = Rig::with(|machine, _| {
        machine.set_port("mlx5_0", 1, &[("cap_mask", "0xa751ec48")]);
        machine.add("mlx5_1", 0x200);
    });
    let provider = rig.machine.provider();
    assert_eq!(provider.default_port().unwrap().device().name(), "mlx5_1");
    let refusal = provider
        .open_port(Some("mlx5_0"), None)
        .unwrap()
        .check_directed();
    assert!(refusal.unwrap_err().to_string().contains("has no QP 0"));
}
