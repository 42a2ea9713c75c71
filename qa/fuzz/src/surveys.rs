//! Whole surveys and their verdicts, on present-day devices whose true answers the input falsifies.
//!
//! An input is as for [`responses`](crate::responses).

use std::error::Error;
use std::sync::LazyLock;

use madrigal::snapshot::{Snapshot, Survey};
use madrigal::topology::{Topology, parse};
use madrigal::wire::Register;
use madrigal::{
    AttributeId, Class, Client, Gsi, Lid, Mad, Options, RegisterClient, Simulator, Via,
};

use crate::input::Input;
use crate::responses::Liar;
use crate::{Target, assert_printable, relay, snapshot};

pub const SURVEYS: Target = Target {
    name: "surveys",
    check: |input| check(input, |_| true),
    seeds,
    words: crate::responses::TARGET.words,
};

/// Only the answers that carry access registers are falsified, so that far more lies reach them.
pub const REGISTERS: Target = Target {
    name: "registers",
    check: |input| check(input, carries_register),
    ..SURVEYS
};

/// A Quantum-2 switch between two ConnectX-7 adapters.
const MODERN: &str = "vendid=0x2c9\ndevid=0x1021\nHca 1 \"a\"\n[1] \"s\"[1] # 4xNDR\n\n\
    vendid=0x2c9\ndevid=0xd2f2\nSwitch 3 \"s\"\n[1] \"a\"[1] # 4xNDR\n[2] \"b\"[1] # 4xNDR\n\n\
    vendid=0x2c9\ndevid=0x1021\nHca 1 \"b\"\n[1] \"s\"[2] # 4xNDR\n";

type Errand = fn(&Client) -> Result<(), Box<dyn Error>>;

const ERRANDS: &[(Via, Errand)] = &[
    (Via::Smp, survey),
    (Via::Sa, survey),
    (Via::Smp, |client| {
        let (registers, query) = (RegisterClient::new(client), Register::new(0x9020, 160));
        let answer = registers.read(Lid(2), &query)?;
        assert_eq!(answer.bytes().len(), query.bytes().len());
        Ok(())
    }),
];

fn survey(client: &Client) -> Result<(), Box<dyn Error>> {
    let taken = Survey::new(client).take()?;
    snapshot::check_verdicts(&taken);
    snapshot::check_reads_back(&taken);
    Ok(())
}

fn carries_register(answer: &Mad) -> bool {
    answer.class() == Class::VENDOR_0A || answer.attribute_id() == AttributeId(0xff52)
}

fn modern() -> Simulator {
    static PARSED: LazyLock<Topology> =
        LazyLock::new(|| parse("modern", MODERN.as_bytes()).unwrap().topology);
    let builder = Simulator::builder().virtual_time();
    builder.start_topology(PARSED.clone()).unwrap()
}

/// What a survey finds when nobody lies.
pub fn true_snapshot() -> Snapshot {
    let client = Gsi::open(&modern().port().unwrap()).unwrap().client();
    Survey::new(&client.unwrap()).take().unwrap()
}

fn check(input: &[u8], lies_about: fn(&Mad) -> bool) {
    let mut input = Input(input);
    let (via, errand) = ERRANDS[usize::from(input.byte()) % ERRANDS.len()];
    let port = relay::through(modern().port().unwrap(), Liar::new(input, lies_about));
    let gsi = Gsi::open_with(&[port], Options::default().via(via)).unwrap();
    errand(&gsi.client().unwrap()).unwrap_or_else(assert_printable);
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |errand| vec![errand, 2, 0, 70, 1, 1, 6, 0, 2];
    (0..ERRANDS.len() as u8).map(seed).collect()
}

#[test]
fn without_lies_every_errand_succeeds_and_reads_registers() {
    for &(via, errand) in ERRANDS {
        let ports = [modern().port().unwrap()];
        let gsi = Gsi::open_with(&ports, Options::default().via(via)).unwrap();
        errand(&gsi.client().unwrap()).unwrap();
    }
    let taken = true_snapshot();
    let port = taken.topology().find("s").unwrap().port(1).unwrap();
    assert!(taken.has_tables());
    let state = taken.fact(port, "raw_ber");
    assert!(matches!(state, madrigal::snapshot::FactState::Known(_)));
}
