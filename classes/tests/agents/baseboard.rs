use madrigal_classes::BaseboardAgent;
use madrigal_gsi::{Agent, Verdict};
use madrigal_wire::*;

use crate::ask;

const MODULE: VpdDevice = VpdDevice::MODULE;

fn agent() -> BaseboardAgent {
    BaseboardAgent::new(Guid(0x00aa_0000_0000_12ef))
}

fn read(agent: &mut BaseboardAgent, device: VpdDevice, offset: u16, length: usize) -> Vec<u8> {
    let response = ask(agent, Dialect::GetSet.read(device, offset, length).unwrap());
    assert_eq!(response.status(), Status::OK);
    response.bytes()[73..][..length].to_vec()
}

fn record<R: VpdRecord>(agent: &mut BaseboardAgent) -> R {
    R::parse(&read(agent, R::DEVICE, R::OFFSET, R::LENGTH)).unwrap()
}

#[test]
fn a_send_is_answered_by_a_send_with_data_at_69() {
    let mut agent = agent().with_firmware(FirmwareVersion::new(4, 5, 6));
    let mut mad = Dialect::Send.read(MODULE, 0x20, 3).unwrap();
    mad.data_as_mut::<VpdCommand>().set_sequence(0x0708);
    let response = ask(&mut agent, mad);
    assert_eq!((response.method(), response.modifier()), (Method::SEND, 1));
    assert_eq!(response.bytes()[64..73], [7, 8, 0xe0, 4, 0, 4, 5, 6, 0]);
    assert_eq!(agent.answer(&mut { response }), Verdict::Pass);
}

#[test]
fn the_records_are_there_from_the_start() {
    let mut agent = agent();
    assert_eq!(
        record::<SerialNumber>(&mut agent).text(),
        "SN00AA0000000012EF"
    );
    let module: ModuleRecord = record(&mut agent);
    assert!(module.temperatures().eq([45, 52]) && module.supplies().eq([12_000]));
    let chassis: ChassisRecord = record(&mut agent);
    assert!(chassis.temperatures().eq([24, 31, 38]) && chassis.supplies().eq([12_000; 2]));
    assert!(chassis.fans().eq([9_000; 2]));
}

#[test]
fn random_writes_read_back_as_from_a_plain_array() {
    let (mut agent, mut random) = (agent(), fastrand::Rng::with_seed(2));
    let whole = |agent: &mut _, device| -> Vec<u8> {
        (0..8)
            .flat_map(|part| read(agent, device, part * 150, 150))
            .collect()
    };
    let chassis = whole(&mut agent, VpdDevice::CHASSIS);
    let mut model = whole(&mut agent, MODULE);
    for _ in 0..40 {
        let dialect = random.choice([Dialect::Send, Dialect::GetSet]).unwrap();
        let (offset, length) = (random.u16(..1000), random.usize(..=dialect.max_write()));
        let bytes = &mut model[offset.into()..][..length];
        random.fill(bytes);
        ask(&mut agent, dialect.write(MODULE, offset, bytes).unwrap());
        assert_eq!(whole(&mut agent, MODULE), model);
    }
    assert_eq!(whole(&mut agent, VpdDevice::CHASSIS), chassis);
}

#[test]
fn a_refusal_has_its_reason_in_either_dialect_and_changes_nothing() {
    let mut agent = agent().with_write_protection(MODULE, 0x1001..=0x1002);
    for (device, offset, count, reason) in [
        (MODULE, 0x1000, 2, 0x40),
        (MODULE, 0x1002, 2, 0x40),
        (VpdDevice(1), 0, 2, 0x44),
        (MODULE, 0xffff, 2, 0x45),
        (MODULE, 0x1003, 184, 0x46),
    ] {
        let [send, set] = [Dialect::Send, Dialect::GetSet].map(|dialect| {
            let mut mad = dialect.write(device, offset, b"no").unwrap();
            mad.data_as_mut::<VpdCommand>().set_byte_count(count);
            ask(&mut agent, mad)
        });
        assert_eq!(
            (send.status(), &send.bytes()[67..69]),
            (Status::OK, &[1, reason][..])
        );
        assert_eq!(set.bytes()[4..6], [reason, 0x1c]);
    }
    ask(
        &mut agent,
        Dialect::Send.write(MODULE, 0x1003, b"y").unwrap(),
    );
    assert_eq!(read(&mut agent, MODULE, 0x1000, 5), b"\0\0\0y\0");
}

#[test]
fn an_agent_of_one_dialect_drops_the_other() {
    for (own, other) in [
        (Dialect::Send, Dialect::GetSet),
        (Dialect::GetSet, Dialect::Send),
    ] {
        let mut agent = agent().with_dialect(own);
        ask(&mut agent, own.read(MODULE, 0, 1).unwrap());
        assert_eq!(
            agent.answer(&mut other.read(MODULE, 0, 1).unwrap()),
            Verdict::Ignore
        );
    }
}

#[test]
fn a_wrong_b_key_is_dropped_and_counted_and_the_key_is_hidden() {
    let mut agent = agent().with_key(7, true);
    let get = Mad::new(Class::BASEBOARD, Method::GET, BKeyInfo::ID);
    let mut set = Mad::new(Class::BASEBOARD, Method::SET, BKeyInfo::ID);
    let write = Dialect::Send.write(MODULE, 0, b"x").unwrap();
    for mut mad in [set, write, Dialect::GetSet.read(MODULE, 0, 1).unwrap()] {
        assert_eq!(agent.answer(&mut mad), Verdict::Ignore);
    }
    let info: BKeyInfo = *ask(&mut agent, get).attribute();
    assert_eq!((info.key(), info.violations()), (0, 4));

    set.set_key(7);
    set.attribute_mut::<BKeyInfo>().set_key(8);
    ask(&mut agent, set);
    assert_eq!(
        read(&mut agent, MODULE, 0, 1),
        [0],
        "an unprotected Get needs no key"
    );
    assert_eq!(agent.answer(&mut set), Verdict::Ignore);
}
