use std::time::Duration;

use madrigal::wire::*;
use madrigal::*;

use crate::{NODE, connect, fabric, install, install_altered};

const MODULE: VpdDevice = VpdDevice::MODULE;
const DIALECTS: [Dialect; 2] = [Dialect::Send, Dialect::GetSet];
/// Where nothing is seeded.
const FREE: u16 = 0x1000;

fn agent() -> BaseboardAgent {
    BaseboardAgent::new(Guid(0xabc))
}

fn pattern(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
fn eight_threads_on_one_client_each_get_their_own_bytes() {
    let (_sim, client) = connect(Simulator::start("fat-tree:16").unwrap());
    let vpd = &BaseboardClient::new(&client);
    std::thread::scope(|scope| {
        for lid in 2..10 {
            scope.spawn(move || {
                for round in 0..20 {
                    let bytes = pattern(u64::from(lid) * 100 + round, 500);
                    vpd.write(Lid(lid), MODULE, FREE, &bytes).unwrap();
                    assert_eq!(vpd.read(Lid(lid), MODULE, FREE, 500).unwrap(), bytes);
                }
            });
        }
    });
    assert_eq!(vpd.read(Lid(10), MODULE, FREE, 500).unwrap(), [0; 500]);
}

#[test]
fn late_and_repeated_responses_never_give_another_requests_data() {
    for dialect in DIALECTS {
        let (sim, client) = fabric();
        let (vpd, bytes) = (
            BaseboardClient::new(&client).with_dialect(dialect),
            pattern(1, 2000),
        );
        vpd.write(NODE, MODULE, FREE, &bytes).unwrap();
        sim.set_duplication(0.3).unwrap();
        sim.set_reordering(0.2, Duration::from_millis(700)).unwrap();
        for start in (0..1500).step_by(100) {
            let read = vpd.read(NODE, MODULE, FREE + start as u16, 500).unwrap();
            assert_eq!(read, bytes[start..][..500]);
        }
    }
}

#[test]
fn a_response_with_another_sequence_number_or_attribute_is_not_the_answer() {
    for altered_byte in [65, 17] {
        let (sim, client) = fabric();
        install_altered(&sim, Class::BASEBOARD, agent(), move |mad| {
            mad.bytes_mut()[altered_byte] ^= 1;
            Verdict::Reply
        });
        let error = BaseboardClient::new(&client)
            .record::<SerialNumber>(NODE)
            .unwrap_err();
        assert!(error.request().unwrap().is_silence(), "{error}");
    }
}

#[test]
fn a_first_request_that_is_never_answered_is_a_timeout() {
    let (sim, client) = fabric();
    sim.silence(NODE).unwrap();
    let error = BaseboardClient::new(&client)
        .read(NODE, MODULE, 0, 1)
        .unwrap_err();
    assert_eq!(*error.kind(), ClassErrorKind::Request);
    assert!(error.request().unwrap().is_silence());
    assert_eq!(*error.destination(), NODE.into());
}

#[test]
fn the_wait_is_the_timeout_times_the_tries() {
    let (sim, client) = fabric();
    sim.silence(NODE).unwrap();
    let before = sim.elapsed().unwrap();
    BaseboardClient::new(&client)
        .read(NODE, MODULE, 0, 5000)
        .unwrap_err();
    let waited = (sim.elapsed().unwrap() - before).as_millis();
    assert!(
        (2000..2200).contains(&waited),
        "{waited} ms for 4 tries of 500"
    );
}

#[test]
fn a_refused_write_is_an_error_that_tells_how_far_it_came() {
    for dialect in DIALECTS {
        let (sim, client) = fabric();
        let guarded = FREE + 200..=FREE + 200;
        install(
            &sim,
            Class::BASEBOARD,
            agent()
                .with_dialect(dialect)
                .with_write_protection(MODULE, guarded),
        );
        let vpd = BaseboardClient::new(&client);
        let error = vpd.write(NODE, MODULE, FREE, &[7; 400]).unwrap_err();
        assert_eq!(
            *error.kind(),
            ClassErrorKind::Refused(Completion::WriteProtected)
        );
        let mut expected = vec![7; 200 / dialect.max_write() * dialect.max_write()];
        assert_eq!(error.written(), expected.len());
        expected.resize(400, 0);
        assert_eq!(vpd.read(NODE, MODULE, FREE, 400).unwrap(), expected);
    }
}

#[test]
fn an_unanswered_write_has_an_unknown_outcome() {
    for dialect in DIALECTS {
        let (sim, client) = fabric();
        install_altered(&sim, Class::BASEBOARD, agent(), |_| Verdict::Ignore);
        let vpd = BaseboardClient::new(&client).with_dialect(dialect);
        assert_eq!(
            *vpd.write(NODE, MODULE, 0, b"x").unwrap_err().kind(),
            ClassErrorKind::OutcomeUnknown
        );
        assert_eq!(
            *vpd.read(NODE, MODULE, 0, 1).unwrap_err().kind(),
            ClassErrorKind::Request
        );
    }
}

#[test]
fn a_long_transfer_is_split_and_one_past_the_end_is_never_sent() {
    for dialect in DIALECTS {
        let (sim, client) = fabric();
        let seen = install(&sim, Class::BASEBOARD, agent().with_dialect(dialect));
        let (vpd, bytes) = (BaseboardClient::new(&client), pattern(2, 65_536));
        for error in [
            vpd.write(NODE, MODULE, 1, &bytes).unwrap_err(),
            vpd.read(NODE, MODULE, 65_535, 2).unwrap_err(),
            vpd.read(NODE, MODULE, 1, usize::MAX).unwrap_err(),
        ] {
            assert!(
                matches!(error.kind(), ClassErrorKind::Invalid(_)),
                "{error}"
            );
        }
        assert_eq!(seen.take(), []);
        vpd.write(NODE, MODULE, 0, &bytes).unwrap();
        assert!(vpd.read(NODE, MODULE, 0, 65_536).unwrap() == bytes);
    }
}

#[test]
fn either_dialect_is_found_by_reads_without_a_timeout_and_remembered() {
    for dialect in DIALECTS {
        let (sim, client) = fabric();
        let seen = install(&sim, Class::BASEBOARD, agent().with_dialect(dialect));
        let (vpd, before) = (BaseboardClient::new(&client), sim.elapsed().unwrap());
        vpd.write(NODE, MODULE, FREE, b"one").unwrap();
        vpd.clone().write(NODE, MODULE, FREE, b"two").unwrap();
        assert!(sim.elapsed().unwrap() - before < Duration::from_millis(100));
        assert_eq!(vpd.dialect(NODE).unwrap(), dialect);
        let attributes: Vec<u16> = seen.take().iter().map(|mad| mad.attribute_id().0).collect();
        assert_eq!(attributes, [0x21, 0x21, 0x20, 0x20]);
    }
}

#[test]
fn a_node_that_calls_the_other_dialect_unsupported_is_understood() {
    let (sim, client) = fabric();
    install_altered(&sim, Class::BASEBOARD, agent(), |mad| {
        if mad.method() == Method::GET_RESP {
            mad.set_status(Status::UNSUPPORTED_ATTRIBUTE);
        }
        Verdict::Reply
    });
    assert_eq!(
        BaseboardClient::new(&client).dialect(NODE).unwrap(),
        Dialect::Send
    );
}

#[test]
fn a_dialect_that_stops_working_is_looked_for_again() {
    let (sim, client) = fabric();
    let vpd = BaseboardClient::new(&client);
    install(
        &sim,
        Class::BASEBOARD,
        agent().with_dialect(Dialect::GetSet),
    );
    vpd.read(NODE, MODULE, 0, 1).unwrap();
    sim.silence(NODE).unwrap();
    vpd.read(NODE, MODULE, 0, 1).unwrap_err();
    assert!(vpd.dialect(NODE).is_err());
}

#[test]
fn the_key_and_address_are_the_callers_and_a_timeout_is_not_a_refusal() {
    let (_sim, client) = fabric();
    let open = BaseboardClient::new(&client);
    let mut info = BKeyInfo::default();
    info.set_key(0x1122_3344_5566_7788);
    info.set_protect(true);
    open.set_key_info(NODE, &info).unwrap();
    assert!(
        open.read(NODE, MODULE, 0, 1)
            .unwrap_err()
            .request()
            .unwrap()
            .is_silence()
    );
    assert_eq!(open.key_info(NODE).unwrap().key(), 0);

    let keyed = open.with_key(info.key());
    assert_ne!(keyed.key_info(NODE).unwrap().violations(), 0);
    let mut address = Address::gsi(NODE);
    address.sl = 3;
    keyed.write(address, MODULE, FREE, b"x").unwrap();
    let refusal = keyed.read(address, VpdDevice(1), 0, 1).unwrap_err();
    assert_eq!(
        *refusal.kind(),
        ClassErrorKind::Refused(Completion::InvalidDevice)
    );
    assert_eq!(refusal.destination().address().sl, 3);
}

#[test]
fn a_dropped_client_gives_back_its_id() {
    let (sim, _) = fabric();
    let gsi = Gsi::open(&sim.port().unwrap()).unwrap();
    for _ in 0..300 {
        BaseboardClient::new(&gsi.client().unwrap())
            .dialect(NODE)
            .unwrap();
    }
}

#[test]
fn the_byte_count_of_a_response_is_bounded_by_the_request() {
    // The parameter count in the Send dialect, and the low byte of the byte count in the other.
    for (dialect, count_at) in [(Dialect::Send, 67), (Dialect::GetSet, 70)] {
        for (count, expected) in [(150, Ok(b"SN00".to_vec())), (3, Err(()))] {
            let (sim, client) = fabric();
            install_altered(&sim, Class::BASEBOARD, agent(), move |mad| {
                mad.bytes_mut()[count_at] = count;
                Verdict::Reply
            });
            let read = BaseboardClient::new(&client)
                .with_dialect(dialect)
                .read(NODE, MODULE, 0x3e, 4);
            let malformed =
                |error: ClassError| assert!(matches!(error.kind(), ClassErrorKind::Malformed(_)));
            assert_eq!(read.map_err(malformed), expected);
        }
    }
}

#[test]
fn a_busy_memory_is_asked_again_but_not_for_ever() {
    for (mut busy_answers, succeeds) in [(7, true), (8, false)] {
        let (sim, client) = fabric();
        install_altered(&sim, Class::BASEBOARD, agent(), move |mad| {
            if busy_answers > 0 {
                busy_answers -= 1;
                mad.data_as_mut::<VpdReply>()
                    .set_completion(Completion::Busy);
            }
            Verdict::Reply
        });
        let vpd = BaseboardClient::new(&client).with_dialect(Dialect::Send);
        match vpd.record::<SerialNumber>(NODE) {
            Ok(serial) => assert!(succeeds && serial.text() == "SN0000000000000ABC"),
            Err(error) => {
                assert!(!succeeds && *error.kind() == ClassErrorKind::Refused(Completion::Busy))
            }
        }
    }
}

#[test]
fn typed_records_read_the_same_in_both_dialects() {
    for dialect in DIALECTS {
        let (sim, client) = fabric();
        let firmware = FirmwareVersion::new(2, 42, 5);
        install(
            &sim,
            Class::BASEBOARD,
            agent().with_dialect(dialect).with_firmware(firmware),
        );
        let vpd = BaseboardClient::new(&client);
        assert_eq!(vpd.record::<FirmwareVersion>(NODE).unwrap(), firmware);
        assert!(
            vpd.record::<ModuleRecord>(NODE)
                .unwrap()
                .temperatures()
                .eq([45, 52])
        );
        assert!(
            vpd.record::<ChassisRecord>(NODE)
                .unwrap()
                .fans()
                .eq([9000; 2])
        );
    }
}

#[test]
fn dialects_are_learnt_again_past_the_limit() {
    let builder = Simulator::builder().virtual_time();
    let (_sim, client) = connect(builder.start("fat-tree:4097").unwrap());
    let vpd = BaseboardClient::new(&client);
    let needs_probe = |index: u32| {
        let mut address = Address::gsi(Lid(1 + (index / 16) as u16));
        address.sl = (index % 16) as u8;
        let before = client.gsi().statistics().sent;
        vpd.dialect(address).unwrap();
        client.gsi().statistics().sent > before
    };
    assert!((0..65_536).all(needs_probe));
    assert_eq!([0, 65_536, 0].map(needs_probe), [false, true, true]);
}
