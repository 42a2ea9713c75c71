//! What a module measures, with its own alarm levels. They come in the [cable's](super::cable) page.

use foldhash::HashMap;
use madrigal_classes::DeviceKind;
use madrigal_topology::{Node, Port};
use madrigal_wire::{Bits, Register};

use super::temperature::POSSIBLE;
use crate::registers::Device;
use crate::{Fact, Facts, Limit, Next, Severity, Type, Value, Visit};

/// The module's temperature.
pub const TEMPERATURE: Fact = Fact {
    unit: "°C",
    limit: Some(within(&TEMPERATURE_LEVELS)),
    ..Fact::new("cable_temperature_celsius", Type::Number).with_metric(
        "madrigal_port_cable_temperature_celsius",
        "The temperature of the module.",
    )
};

/// The light that arrives on each lane.
pub const RECEIVED: Fact = power("rx_power_dbm", &RECEIVED_LEVELS).with_metric(
    "madrigal_port_rx_power_dbm",
    "The light that arrives on each lane.",
);

/// The light that leaves on each lane.
pub const SENT: Fact = power("tx_power_dbm", &SENT_LEVELS).with_metric(
    "madrigal_port_tx_power_dbm",
    "The light that leaves on each lane.",
);

/// The low and the high alarm level of [`TEMPERATURE`].
pub const TEMPERATURE_LEVELS: Fact = levels("cable_temperature_levels_celsius", "°C");
/// Those of [`RECEIVED`].
pub const RECEIVED_LEVELS: Fact = levels("rx_power_levels_dbm", "dBm");
/// Those of [`SENT`].
pub const SENT_LEVELS: Fact = levels("tx_power_levels_dbm", "dBm");

const fn within(levels: &Fact) -> Limit {
    Limit {
        levels: Some(levels.name),
        ..Limit::new(f64::INFINITY, "optics", Severity::Error)
    }
}

const fn power(name: &'static str, levels: &Fact) -> Fact {
    Fact {
        unit: "dBm",
        limit: Some(Limit {
            is_excused: has_no_link,
            ..within(levels)
        }),
        ..Fact::new(name, Type::List(&Type::Number, "lane", LANES))
    }
}

const fn levels(name: &'static str, unit: &'static str) -> Fact {
    Fact {
        unit,
        ..Fact::new(name, Type::List(&Type::Number, "level", 2))
    }
}

/// A spare port is dark, and so is one whose peer is turned off.
fn has_no_link(_: Node, port: Option<Port>, _: &Facts) -> bool {
    !port.is_some_and(Port::has_link)
}

/// In the query. Old firmware ignores it, and gives whole dBm.
pub const IN_MICROWATTS: Bits = Bits::new(4, 30, 29);

const LANES: usize = 8;
/// In 1/256 of a degree.
const DEGREES: Bits = Bits::half(0x54, 0);
const DEGREE_LEVELS: usize = 0x88;
const BIAS: usize = 0x78;
const MONITORS: Bits = Bits::new(0xa4, 15, 8);
/// What no light at all is shown as, as mlxlink does.
const DARK: f64 = -40.0;
/// No module's EEPROM can hold more.
const BRIGHTEST: f64 = 8.2;

/// The facts of one direction, where its lanes and its levels lie, and its bit of [`MONITORS`].
struct Direction(&'static Fact, &'static Fact, usize, usize, u32);

const DIRECTIONS: [Direction; 2] = [
    Direction(&RECEIVED, &RECEIVED_LEVELS, 0x58, 0x90, 1 << 3),
    Direction(&SENT, &SENT_LEVELS, 0x68, 0x94, 1 << 2),
];

/// Whether each kind of device gives microwatts, once that has been seen.
#[derive(Default)]
struct Units(HashMap<DeviceKind, bool>);

/// All the numbers of `page` that are a power.
fn powers(page: &Register) -> [u64; 5] {
    [0x90, 0x58, 0x60, 0x68, 0x70].map(|offset| page.count(offset))
}

fn kind(visit: &mut Visit) -> DeviceKind {
    Device::of(visit)
        .and_then(Result::ok)
        .unwrap_or_default()
        .kind
}

/// Takes in a page that was asked for in microwatts, unless it is not yet known whether it is in those.
pub(super) fn absorb(visit: &mut Visit, page: &Register) -> Option<Next> {
    let kind = kind(visit);
    let known = visit.common.of::<Units>().0.get(&kind).copied();
    let is_in_microwatts = known.or((powers(page) == [0; 5]).then_some(true))?;
    Some(measure(visit, page, is_in_microwatts))
}

/// Takes in a `plain` page, in dBm, and the same in microwatts if the firmware has heeded that wish.
pub(super) fn absorb_both(visit: &mut Visit, first: Option<&Register>, plain: &Register) -> Next {
    // Only the levels stay the same from one answer to the next.
    let Some(first) = first.filter(|it| powers(it)[0] != 0) else {
        return measure(visit, plain, false);
    };
    let (kind, is_heeded) = (kind(visit), powers(first)[0] != powers(plain)[0]);
    visit.common.of::<Units>().0.insert(kind, is_heeded);
    measure(visit, first, is_heeded)
}

fn measure(visit: &mut Visit, page: &Register, is_in_microwatts: bool) -> Next {
    let half = |offset, index| page.get(Bits::half(offset, index)) as u16;
    let degrees = |raw: u16| (f64::from(raw as i16) / 2.56).round() / 100.0;
    let dbm = |raw: u16| match is_in_microwatts {
        true => {
            ((f64::from(raw) / 1e3).log10() * 1e3)
                .round()
                .max(DARK * 100.0)
                / 100.0
        }
        false => f64::from(raw as i16),
    };
    let (mut end, facts) = (Next::Done, &mut *visit.facts);
    let set_levels = |facts: &mut Facts, fact, offset, convert: &dyn Fn(u16) -> f64| {
        let [low, high] = [1, 0].map(|index| convert(half(offset, index)));
        if low < high {
            facts.set(fact, [low, high].into_iter().map(Value::Number).collect());
        }
    };
    match degrees(page.get(DEGREES) as u16) {
        0.0 => {}
        now if POSSIBLE.contains(&now) => {
            facts.set(&TEMPERATURE, Value::Number(now));
            set_levels(facts, &TEMPERATURE_LEVELS, DEGREE_LEVELS, &degrees);
        }
        _ => end = Next::Impossible,
    }
    // A lane that is in no use has no current either.
    let is_used = |&lane: &usize| {
        [DIRECTIONS[0].2, DIRECTIONS[1].2, BIAS]
            .iter()
            .any(|&it| half(it, lane) != 0)
    };
    let used = (0..LANES).rfind(is_used).map_or(1, |last| last + 1);
    let lanes = 0..used.max(visit.subject.lanes.into()).min(LANES);
    for Direction(fact, levels, offset, level_offset, bit) in DIRECTIONS {
        let is_measured = match page.get(MONITORS) {
            // Older firmware does not say. Zeros are then no darkness on a link that works.
            0 if lanes.clone().any(|lane| half(offset, lane) != 0) => true,
            0 => !visit.subject.has_link && half(level_offset, 0) != 0,
            monitors => monitors & bit != 0,
        };
        let values = lanes.clone().map(|lane| dbm(half(offset, lane)));
        if is_measured && values.clone().all(|it| (DARK..=BRIGHTEST).contains(&it)) {
            facts.set(fact, values.map(Value::Number).collect());
            set_levels(facts, levels, level_offset, &dbm);
        } else if is_measured {
            end = Next::Impossible;
        }
    }
    end
}

/// For the simulator.
pub(super) fn fill(page: &mut Register, facts: &Facts) {
    let is_in_microwatts = page.get(IN_MICROWATTS) == 1;
    let degrees = |it: f64| (it * 256.0).round() as i16 as u32;
    let power = |dbm: f64| match is_in_microwatts {
        true => u32::from((10_f64.powf(dbm / 10.0) * 1e3).round() as u16),
        false => dbm.round() as i16 as u32,
    };
    let put_levels = |page: &mut Register, fact, offset, convert: &dyn Fn(f64) -> u32| {
        for (level, index) in facts.numbers(fact).into_iter().zip([1, 0]) {
            page.set(Bits::half(offset, index), convert(level));
        }
    };
    let now = facts.number(&TEMPERATURE);
    page.set(DEGREES, now.map_or(0, degrees));
    page.set(MONITORS, now.is_some().into());
    put_levels(page, &TEMPERATURE_LEVELS, DEGREE_LEVELS, &degrees);
    for Direction(fact, levels, offset, level_offset, bit) in DIRECTIONS {
        for (lane, dbm) in facts.numbers(fact).into_iter().enumerate() {
            page.set(Bits::half(offset, lane), power(dbm));
            // 7 mA, in units of 2 µA.
            page.set(Bits::half(BIAS, lane), 3500);
            page.set(MONITORS, page.get(MONITORS) | bit);
        }
        put_levels(page, levels, level_offset, &power);
    }
}
