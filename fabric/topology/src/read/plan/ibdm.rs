//! ibdm's `.topo`: a system's type and name, and then its cables.
//!
//! ```text
//! MSB7700 leaf
//!   P1 -4x-25G-> HCA_1 oak P1
//! ```

use madrigal_wire::{LinkSpeed, LinkWidth};

use super::{Plan, Role, Row, Written};
use crate::read::dumps::{lane_speed, width};
use crate::read::rate::Rate;
use crate::read::report::{Place, Report, excerpt};
use crate::read::scan::Scanner;
use crate::read::{LoadError, Loaded, each_line};

/// How the types of hosts begin, with a device id in decimal after `DEV`. Any other type is a switch.
const HOST_TYPES: &str = "HCA MT2 MT41 MH DEV2 DEV409 DEV41 Cougar Cheetah Lion Eagle";

pub(in crate::read) fn is_cable(text: &[u8]) -> bool {
    !text.starts_with(b"#") && matches!(words(text)[..], [_, arrow, _, _, _] if is_arrow(arrow))
}

fn is_arrow(word: &[u8]) -> bool {
    word.starts_with(b"-") && word.ends_with(b"->")
}

fn words(text: &[u8]) -> Vec<&[u8]> {
    let words = text
        .split(u8::is_ascii_whitespace)
        .filter(|it| !it.is_empty());
    words.take_while(|word| !word.starts_with(b"#")).collect()
}

pub(in crate::read) fn read(text: &[u8], report: Report) -> Result<Loaded, LoadError> {
    let (mut plan, mut system) = (Plan::default(), None);
    each_line(report.path(Place::default()), text, |line, text| {
        match words(text)[..] {
            [port, arrow, kind, peer, peer_port] if is_arrow(arrow) => {
                let headless = "this cable has no line with a system's type and name before it";
                let (own, name): &(Role, Vec<u8>) = system.as_ref().ok_or(headless)?;
                let ends = [end(*own, name, port), end(role(kind), peer, peer_port)];
                plan.add(Row::of_text(line), ends, rate(arrow))?;
            }
            [_, second, ..] if second.starts_with(b"-") => {
                let found = excerpt(text);
                return Err(format!(
                    "expected `PORT -> TYPE NAME PORT`, but found {found}"
                ));
            }
            [kind, name] => system = Some((role(kind), name.to_vec())),
            [kind, name, more, ..] if more.starts_with(b"CFG") => {
                system = Some((role(kind), name.to_vec()))
            }
            _ => plan.leave_out(Row::of_text(line), "that are no system and no cable"),
        }
        Ok(())
    })?;
    plan.finish(Ok(()), report)
}

fn end<'a>(role: Role, device: &'a [u8], port: &'a [u8]) -> Written<'a> {
    Written {
        device,
        port,
        role: Some(role),
        ..Written::default()
    }
}

fn role(kind: &[u8]) -> Role {
    if HOST_TYPES
        .split(' ')
        .any(|start| Scanner(kind).eat_word(start))
    {
        Role::Host
    } else {
        Role::Switch
    }
}

/// Reads `-4x-25G->`, either part of which may be left out.
fn rate(arrow: &[u8]) -> Option<Rate> {
    let unstated = (LinkWidth::Unknown(0), LinkSpeed::Unknown);
    let mut rate = unstated;
    for part in arrow.split(|&byte| byte == b'-') {
        match part {
            [.., b'x' | b'X'] => rate.0 = width(part),
            [] | [b'>'] => {}
            [speed @ .., b'G' | b'g'] | speed => rate.1 = lane_speed(speed),
        }
    }
    (rate != unstated).then_some(rate)
}
