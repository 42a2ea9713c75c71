//! What a topology file does not say about a present-day device and its cables. It is made up from
//! their GUIDs, so it is the same in every run, and at both ends of a cable.

use madrigal_probes::probes::{
    bit_errors, cable, fans, fec, firmware, label, optics, power_supplies, retransmissions, serial,
    temperature,
};
use madrigal_probes::{Fact, Facts, Model, Value};
use madrigal_topology::{Node, Port};
use madrigal_wire::LinkSpeed;

const FANS: u64 = 6;

/// Draws the same numbers for the same `seed`.
fn dice(seed: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(seed)
}

fn text(text: String) -> Value {
    Value::text(text.as_bytes())
}

fn numbers<const N: usize>(values: [f64; N]) -> Value {
    values.into_iter().map(Value::Number).collect()
}

fn set_all<const N: usize>(facts: &mut Facts, values: [(&Fact, Value); N]) {
    for (fact, value) in values {
        facts.set(fact, value);
    }
}

/// The facts of a node, but for its firmware version.
pub(crate) fn of_node(node: Node) -> Facts {
    let (mut facts, mut dice, id) = (Facts::default(), dice(node.guid().0), node.device_id());
    if !Model::from(node).has_registers() {
        facts.set(&firmware::PSID, Value::text(b"MADRIGAL"));
        return facts;
    }
    let degrees = f64::from(dice.u8(42..62));
    set_all(
        &mut facts,
        [
            (&serial::SERIAL, text(format!("SIM{:016X}", node.guid().0))),
            (&serial::PART_NUMBER, text(format!("SIM-{id:04X}-A1"))),
            (&firmware::PSID, text(format!("SIM_{id:09}"))),
            // It stands still, so that two runs of the simulator show no reboot.
            (
                &firmware::UPTIME,
                Value::Count(dice.u64(30_000_000..40_000_000)),
            ),
            (&temperature::TEMPERATURE, Value::Number(degrees)),
            (&temperature::HIGHEST, Value::Number(degrees + 9.0)),
            (&temperature::WARNING_LEVEL, Value::Number(105.0)),
        ],
    );
    if node.is_switch() {
        set_all(
            &mut facts,
            [
                (
                    &fans::RPM,
                    (0..FANS)
                        .map(|_| Value::Count(dice.u64(4700..5500)))
                        .collect(),
                ),
                (
                    &fans::STATES,
                    (0..FANS).map(|_| fans::STATE_NAMES.value(0)).collect(),
                ),
                (
                    &power_supplies::SUPPLIES,
                    (0..2).map(|_| power_supplies::STATES.value(0)).collect(),
                ),
            ],
        );
    }
    facts
}

/// The facts of a port. Its cable is optical by chance, or if it `must_be`.
pub(crate) fn of_port(port: Port, must_be_optical: bool) -> Facts {
    let (mut facts, model, number) = (Facts::default(), Model::from(port.node()), port.number());
    if model.is_switch {
        let in_twin_cage = || format!("{}/{}", number.div_ceil(2), 2 - number % 2);
        facts.set(
            &label::LABEL,
            text(model.usual_label(number).unwrap_or_else(in_twin_cage)),
        );
    }
    let seed = |end: Port| end.node().guid().0.rotate_left(8) ^ u64::from(end.number());
    let mut own = dice(seed(port));
    let (mode, raw) = match port.speed() {
        LinkSpeed::Xdr | LinkSpeed::Ndr => (11, 8),
        LinkSpeed::Hdr => (13, 10),
        LinkSpeed::Edr => (2, 14),
        _ => (0, 0),
    };
    let raw = format!("{}e-{raw}", own.u8(1..10))
        .parse()
        .ok()
        .filter(|_| mode != 0);
    set_all(
        &mut facts,
        [
            (&fec::FEC, fec::MODES.value(mode)),
            (&bit_errors::RAW, Value::Number(raw.unwrap_or(0.0))),
            (&bit_errors::EFFECTIVE, Value::Number(0.0)),
            (&retransmissions::RETRANSMISSIONS, Value::Count(0)),
        ],
    );
    if !model.is_of_edr() {
        facts.set(&bit_errors::SYMBOL, Value::Number(0.0));
    }
    if let Some(peer) = port.peer() {
        add_cable(
            &mut facts,
            (dice(seed(port).min(seed(peer))), own),
            port,
            must_be_optical,
        );
    }
    facts
}

/// The first dice are the cable's, and the second this end's.
fn add_cable(
    facts: &mut Facts,
    (mut both, mut own): (fastrand::Rng, fastrand::Rng),
    port: Port,
    must_be_optical: bool,
) {
    let serial = format!("SIM{:011X}", both.u64(..1 << 44));
    let is_optical = both.bool() || must_be_optical;
    let (kind, name, lengths) = match is_optical {
        true => (cable::ACTIVE, "AOC", [5.0, 10.0, 20.0, 30.0]),
        false => (cable::PASSIVE, "DAC", [0.5, 1.0, 1.5, 2.0]),
    };
    let length = lengths[both.usize(..lengths.len())];
    set_all(
        facts,
        [
            (&cable::TYPE, cable::TYPES.value(kind)),
            (&cable::VENDOR, Value::text(b"Madrigal")),
            (&cable::PART_NUMBER, text(format!("SIM-{name}-{length}M"))),
            (&cable::SERIAL, text(serial)),
            (&cable::LENGTH, Value::Number(length)),
        ],
    );
    if is_optical {
        let lanes = port
            .width()
            .lanes()
            .filter(|&lanes| lanes == 2)
            .unwrap_or(4);
        let degrees = Value::Number(own.u8(38..58).into());
        let mut power = |least: i16| {
            (0..lanes)
                .map(|_| Value::Number(f64::from(least + own.i16(0..200)) / 100.0))
                .collect()
        };
        set_all(
            facts,
            [
                (&optics::TEMPERATURE, degrees),
                (&optics::RECEIVED, power(-200)),
                (&optics::SENT, power(0)),
                (&optics::TEMPERATURE_LEVELS, numbers([-10.0, 80.0])),
                (&optics::RECEIVED_LEVELS, numbers([-10.0, 6.0])),
                (&optics::SENT_LEVELS, numbers([-6.0, 6.0])),
            ],
        );
    }
}
