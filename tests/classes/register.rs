//! Access registers.

use madrigal::wire::{Bits, Register};
use madrigal::{
    Class, ClassError, ClassErrorKind, Client, Lid, Mad, RegisterAgent, RegisterClient,
    RegisterRefusal, Simulator, Verdict,
};

use crate::{NODE, connect, install, install_altered};

/// Its hosts are ConnectX-7.
fn fabric() -> (Simulator, Client) {
    connect(
        Simulator::builder()
            .virtual_time()
            .start("rails:2")
            .unwrap(),
    )
}

fn refusal(result: Result<Register, ClassError>) -> RegisterRefusal {
    match result.unwrap_err().kind() {
        ClassErrorKind::NoRegister(refusal) => *refusal,
        other => panic!("{other:?}"),
    }
}

fn control(sim: &Simulator, line: &str) {
    sim.control(&Vec::from_iter(line.split(' '))).unwrap();
}

#[test]
fn a_device_without_blocks_is_read_by_one_tlv_and_then_by_the_other() {
    let (sim, client) = fabric();
    let registers = RegisterClient::new(&client);
    control(&sim, "set-fact 9 0 serial MT2109X");
    for withheld in ["microwatts", "blocks", "vendor-tlv"] {
        control(&sim, &format!("withhold 9 {withheld}"));
        let smps = sim.statistics().unwrap().smps;
        let serial = registers
            .read(NODE, &Register::new(Register::MSGI, 24))
            .unwrap();
        assert_eq!(
            (serial.text(0..24), serial.bytes().len()),
            (&b"MT2109X"[..], 24)
        );
        assert_eq!(
            sim.statistics().unwrap().smps - smps,
            u64::from(withheld == "vendor-tlv")
        );
    }
    let whole = registers.read(NODE, &Register::new(Register::MSGI, 0x80));
    assert_eq!(refusal(whole), RegisterRefusal::Transport);
}

#[test]
fn a_long_register_comes_in_blocks_that_each_repeat_the_index() {
    let (sim, client) = fabric();
    let source = |register: &mut Register| {
        let index = register.bytes()[3];
        register.put(
            4,
            &Vec::from_iter((4..3520).map(|at| (at % 251) as u8 ^ index)),
        );
        Ok(())
    };
    let seen = install(&sim, Class::VENDOR_0A, RegisterAgent::new(source));
    let query = |length| Register::new(0x1234, length).with(Bits::new(0, 7, 0), 0x55);
    let registers = RegisterClient::new(&client);
    let read = registers.read(NODE, &query(3520)).unwrap();
    assert!((4..3520).all(|at| read.bytes()[at] == (at % 251) as u8 ^ 0x55));
    assert_eq!(seen.take().len(), 1 + 16);
    let too_long = registers.read(NODE, &query(3521)).unwrap_err();
    assert!(matches!(too_long.kind(), ClassErrorKind::Invalid(_)) && seen.take().is_empty());
}

#[test]
fn a_refusal_is_remembered_for_the_model_and_its_firmware() {
    let (sim, client) = fabric();
    let (registers, query) = (
        RegisterClient::new(&client),
        Register::new(Register::MSPS, 0xa0),
    );
    control(&sim, "set-firmware 11 28.40.1");
    let mut requests = Vec::new();
    for lid in [9, 10, 11] {
        assert_eq!(
            refusal(registers.read(Lid(lid), &query)),
            RegisterRefusal::Register
        );
        requests.push(sim.statistics().unwrap().register_requests);
    }
    assert_eq!(requests, [1, 1, 2]);
}

#[test]
fn no_query_that_would_change_something_is_sent() {
    let (sim, client) = fabric();
    let with = |id, offset, word| Register::new(id, 0x94).with(Bits::new(offset, 31, 0), word);
    let eeprom = |page: u32, address: u32| {
        with(Register::MCIA, 4, 0x50 << 24 | page << 16 | address).with(Bits::half(8, 1), 2)
    };
    let before = sim.statistics().unwrap().sent;
    for query in [
        with(Register::PPCNT, 4, 1 << 31),
        with(Register::MTMP, 8, 1 << 30),
        with(Register::PMAOS, 0, 1 << 31),
        with(Register::MCIA, 0, 1 << 31),
        with(Register::MCIA, 0x0c, 1),
        with(Register::MCIA, 0x90, 1),
        with(Register::PDDR, 4, 9),
        eeprom(0, 2),
        eeprom(0, 21),
        eeprom(17, 153),
    ] {
        let error = RegisterClient::new(&client).read(NODE, &query).unwrap_err();
        assert!(error.to_string().contains("this query would"), "{error}");
    }
    assert_eq!(sim.statistics().unwrap().sent, before);
    assert_eq!(
        [eeprom(0, 1), eeprom(0, 22), eeprom(17, 154)].map(|it| it.side_effect()),
        [None; 3]
    );
}

#[test]
fn a_tlv_that_is_short_busy_or_of_another_register_is_an_error() {
    type Damage = fn(&mut Mad);
    let damages: [(Damage, &str); 4] = [
        (|mad| mad.bytes_mut()[49] = 2, "is too short"),
        (|mad| mad.bytes_mut()[37] ^= 1, "names another register"),
        (|mad| mad.bytes_mut()[34] = 1, "stays busy"),
        (|mad| mad.bytes_mut()[34] = 0x70, "a failure in the device"),
    ];
    for (damage, words) in damages {
        let (sim, client) = fabric();
        control(&sim, "withhold 9 blocks");
        install_altered(
            &sim,
            Class::VENDOR_0A,
            RegisterAgent::new(|_: &mut Register| Ok(())),
            move |mad| {
                damage(mad);
                Verdict::Reply
            },
        );
        let read = RegisterClient::new(&client).read(NODE, &Register::new(Register::MSGI, 0x80));
        assert!(
            read.as_ref().unwrap_err().to_string().ends_with(words),
            "{read:?}"
        );
    }
}
