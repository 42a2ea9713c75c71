//! Literal bytes, for setters and for the layouts that no installed header has.

use madrigal_wire::*;

fn mad_with(runs: &[(usize, &[u8])]) -> Mad {
    let mut mad = Mad::ZERO;
    for (offset, bytes) in runs {
        mad.bytes_mut()[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    mad
}

#[test]
fn a_setter_changes_its_own_bits_alone() {
    let mut port = PortInfo::from_bytes([0xff; 64]);
    port.set_lmc(2);
    port.set_link_round_trip_latency(0x01_0203);
    let mut expected = [0xff; 64];
    expected[34] = 0xfa;
    expected[57..60].copy_from_slice(&[1, 2, 3]);
    assert_eq!(port.bytes(), &expected);

    let mut info = ClassPortInfo::default();
    info.set_redirect_flow_label(u32::MAX);
    assert_eq!(info.bytes()[24..29], [0, 0x0f, 0xff, 0xff, 0]);
}

#[test]
fn an_impossible_hop_count_gives_no_hops() {
    let mut mad = mad_with(&[(7, &[2]), (128, &[0, 1, 17, 9])]);
    assert_eq!(mad.route().hops(), Some(&[1, 17][..]));
    mad.route_mut().set_hop_count(0);
    assert_eq!(mad.route().hops(), Some(&[][..]));
    mad.route_mut().set_hop_count(64);
    assert_eq!(mad.route().hops(), None);
}

#[test]
fn counters_are_selected_by_the_bits_that_perfquery_uses() {
    let (mut narrow, mut wide) = (PortCounters::default(), PortCountersExtended::default());
    for (counter, narrow_bits, wide_bits) in [
        (Counter::SymbolErrorCounter, (1, 0), (0, 1)),
        (Counter::Vl15Dropped, (0x800, 0), (0, 0x800)),
        (Counter::PortXmitData, (0x1000, 0), (1, 0)),
        (Counter::PortXmitWait, (0, 1), (0, 0x1000)),
        (Counter::Qp1Dropped, (0, 2), (0, 0x2000)),
        (Counter::PortMulticastRcvPkts, (0, 0), (0x80, 0)),
    ] {
        narrow.select(counter.into());
        wide.select(counter.into());
        assert_eq!(
            (narrow.counter_select(), narrow.counter_select2()),
            narrow_bits
        );
        assert_eq!((wide.counter_select(), wide.counter_select2()), wide_bits);
        assert_eq!(wide.selected(), counter.into());
        assert_eq!(narrow.selected(), CounterSet::NARROW & counter.into());
    }
}

#[test]
fn vpd_commands_have_these_bytes() {
    let read = |dialect: Dialect| dialect.read(VpdDevice::MODULE, 0x177, 32).unwrap();
    let expected = |method, attribute, body: &[u8]| {
        mad_with(&[(0, &[1, 5, 1, method]), (17, &[attribute]), (66, body)])
    };
    assert_eq!(
        read(Dialect::GetSet),
        expected(1, 0x21, &[0xfe, 37, 0xa0, 0, 32, 1, 0x77])
    );
    assert_eq!(
        read(Dialect::Send),
        expected(3, 0x21, &[0xfe, 5, 0xa0, 0, 32, 1, 0x77])
    );
    let write = Dialect::GetSet.write(VpdDevice::CHASSIS, 9, b"ab").unwrap();
    assert_eq!(
        write,
        expected(2, 0x20, &[0xfe, 7, 0xa8, 0, 2, 0, 9, b'a', b'b'])
    );
    assert_eq!(Dialect::Send.read(VpdDevice::MODULE, 0, 40), None);
    assert_eq!(Dialect::Send.write(VpdDevice::MODULE, 0, &[0; 36]), None);
    assert_eq!(Dialect::GetSet.write(VpdDevice::MODULE, 0, &[0; 184]), None);
}

#[test]
fn a_vpd_reply_is_bounded_by_its_parameter_count() {
    let mut reply = VpdReply::new(0x0102, Completion::Ok, b"xyz").unwrap();
    assert_eq!(reply.bytes()[..9], *b"\x01\x02\xe0\x04\x00xyz\x00");
    assert_eq!(reply.data(), Some(&b"xyz"[..]));
    for impossible in [0, 189] {
        reply.set_parameter_count(impossible);
        assert_eq!(reply.data(), None);
    }
}

#[test]
fn the_b_key_is_eight_bytes() {
    let mad = mad_with(&[(64, &[1, 2, 3, 4, 5, 6, 7, 8, 0x80, 0, 0, 60, 0, 3])]);
    let info = mad.attribute::<BKeyInfo>();
    assert_eq!((info.key(), info.protect()), (0x0102_0304_0506_0708, true));
    assert_eq!((info.lease_period(), info.violations()), (60, 3));
}

#[test]
fn a_record_yields_no_more_items_than_it_has_room_for() {
    let bytes: [u8; 96] = std::array::from_fn(|index| if index == 0 { 255 } else { index as u8 });
    let chassis = ChassisRecord::parse(&bytes).unwrap();
    assert_eq!(chassis.temperatures().last(), Some(0x1617));
    assert_eq!(chassis.supplies().last(), Some(0x4849_4a4b));
    assert_eq!(chassis.fans().last(), Some(0x5a5b));
    let module = ModuleRecord::parse(&bytes[..68]).unwrap();
    assert_eq!(module.temperatures().last(), Some(0x0a0b));
    assert_eq!(module.supplies().last(), Some(0x3c3d_3e3f));
    assert_eq!(module.checksum(), 0x4041_4243);
    assert_eq!(ModuleRecord::parse(&bytes), None);
}

#[test]
fn cr_space_modifiers_are_packed_by_attribute() {
    use {CrAttribute::*, CrMode::*};
    for (attribute, mode, count, address, modifier) in [
        (Switch, Block, 1, 0xf0014, 0x0f01_0014),
        (Switch, List, 28, 0, 0x005c_0000),
        (Switch, Masked, 18, 0, 0x0092_0000),
        (InfiniHost, Block, 56, 0xf0014, 0x038f_0014),
        (InfiniHost, Masked, 2, 0, 0x0820_0000),
    ] {
        let access = CrAccess::new(attribute, mode, count, address).unwrap();
        assert_eq!(access.modifier(), modifier);
        assert_eq!(CrAccess::parse(attribute, modifier), Some(access));
    }
    assert_eq!(CrAccess::new(Switch, Block, 1, 1 << 24), None);
    assert_eq!(CrAccess::new(InfiniHost, Block, 1, 1 << 20), None);
}

#[test]
fn general_info_has_an_old_and_a_new_firmware_version() {
    let old: [(usize, &[u8]); 4] = [
        (32, &[0, 0xa0, 0xb9, 0x24]),
        (65, &[1, 2, 3]),
        (80, b"MT_01"),
        (101, &[7, 8, 9]),
    ];
    let info = *mad_with(&old).attribute::<GeneralInfo>();
    assert_eq!((info.hardware_revision(), info.device_id()), (0xa0, 0xb924));
    assert_eq!(info.firmware().to_string(), "1.2.3");
    assert_eq!(
        (&*info.psid_text(), info.software_version()),
        ("MT_01", [7, 8, 9])
    );

    let new = mad_with(&[
        (34, &[0xd2, 0xf2]),
        (103, &[31, 0, 0, 7, 0xda, 0, 0, 4, 0]),
        (129, &[4, 5, 6]),
    ]);
    let info = new.attribute::<GeneralInfo>();
    assert_eq!(info.firmware().to_string(), "31.2010.1024");
    assert_eq!(info.software_version(), [4, 5, 6]);
}
