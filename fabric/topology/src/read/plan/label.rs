//! How a plan names a port.

use std::fmt;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::{Role, Written};
use crate::read::report::excerpt;
use crate::read::scan::Scanner;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// `3`, `P3` or `Port 3`.
    Number(u8),
    /// Two to four numbers on a front panel, such as `1/2/1`. The rest are 0.
    Front([u8; 4]),
    /// `Blade 3_Port 2/17` or `L3/U2/P17`. Without a blade it is 0.
    Chip { blade: u8, chip: u8, port: u8 },
    /// `mlx5_0` or `HCA-1/P2`, by the name's place among those of the plan.
    Adapter { name: u32, port: u8 },
}

impl Label {
    pub fn parse(
        written: &Written,
        adapters: &mut IndexSet<Box<[u8]>, RandomState>,
    ) -> Option<Label> {
        let text = written.port;
        let mut named = |name: &[u8], port| {
            let known = adapters.get_index_of(name);
            let name = known.unwrap_or_else(|| adapters.insert_full(name.into()).0) as u32;
            Label::Adapter { name, port }
        };
        match on_front(Scanner(text)).or_else(|| on_chip(Scanner(text))) {
            // This is how ibdm names a host's second adapter.
            Some(Label::Chip {
                blade: 0,
                chip,
                port,
            }) if written.role == Some(Role::Host) => {
                Some(named(format!("HCA-{chip}").as_bytes(), port))
            }
            Some(label) => Some(label),
            None => adapter(text, written.device).map(|(name, port)| named(name, port)),
        }
    }

    pub fn role(self) -> Option<Role> {
        match self {
            Label::Number(_) => None,
            Label::Front(_) | Label::Chip { .. } => Some(Role::Switch),
            Label::Adapter { .. } => Some(Role::Host),
        }
    }
}

/// The numbers of a front panel as they are printed there.
pub(super) fn front_text(parts: [u8; 4]) -> impl fmt::Display {
    let parts = parts.into_iter().take_while(|&part| part != 0);
    Vec::from_iter(parts.map(|part| part.to_string())).join("/")
}

pub(super) fn unknown(label: &[u8], device: &[u8]) -> String {
    let mut numbers = label.split(|byte| b"/-.".contains(byte));
    let is_date = numbers.clone().count() > 1
        && numbers.any(|it| matches!(it, [b'0', _] | [b'1' | b'2', _, _, _] | [b'J' | b'F', _, _]));
    let advice = if is_date {
        "a spreadsheet has made a date of it, so format the column as text and enter it again"
    } else {
        "write a port as `3`, `P3`, `1/2/1`, `L3/U1/P7` or an adapter's name"
    };
    format!(
        "{} is no known label of a port of {}; {advice}",
        excerpt(label),
        excerpt(device)
    )
}

fn number(text: &mut Scanner) -> Option<u8> {
    text.decimal()?
        .try_into()
        .ok()
        .filter(|&number| number != 0)
}

fn eat_port(text: &mut Scanner) -> bool {
    let found = text.eat_word("Port") || text.eat_word("P");
    _ = found && (text.eat(b'#') || text.eat(b'-') || text.eat(b'_'));
    found
}

fn on_front(mut text: Scanner) -> Option<Label> {
    // `ib1/5` is a switch's port, but `ib1` a host's interface.
    let is_interface = !eat_port(&mut text) && text.eat_word("IB");
    let (mut parts, mut count, is_padded) = ([0; 4], 0, text.peek() == Some(b'0'));
    while count == 0 || text.eat(b'/') {
        *parts.get_mut(count)? = number(&mut text)?;
        count += 1;
    }
    // A spreadsheet may write a whole number with a decimal place.
    _ = count == 1 && (text.eat_word(".0") || text.eat_word(",0")) && text.eat_word("0");
    match parts {
        _ if text.peek().is_some() => None,
        [port, 0, ..] => (!is_interface).then_some(Label::Number(port)),
        [_, 1 | 2, 0, 0] => Some(Label::Front(parts)),
        [1, _, 0..=2, 0..=2] if !is_padded => Some(Label::Front(parts)),
        _ => None,
    }
}

fn on_chip(mut text: Scanner) -> Option<Label> {
    let skip_joint = |text: &mut Scanner| _ = text.eat(b'/') || text.eat(b'_');
    let has_blade = text.eat_word("Blade") || text.eat_word("Leaf") || text.eat_word("L");
    let blade = if has_blade { number(&mut text)? } else { 0 };
    skip_joint(&mut text);
    let is_unit = text.eat_word("U");
    _ = is_unit || eat_port(&mut text);
    let first = number(&mut text)?;
    let (chip, port) = if text.eat(b'/') {
        eat_port(&mut text);
        (first, number(&mut text)?)
    } else {
        (1, Some(first).filter(|_| !is_unit)?)
    };
    let is_whole = text.peek().is_none() && (has_blade || is_unit);
    is_whole.then_some(Label::Chip { blade, chip, port })
}

/// An adapter's name, which may follow that of its `host`, and its port.
fn adapter<'a>(text: &'a [u8], host: &[u8]) -> Option<(&'a [u8], u8)> {
    let own = match text.split_at_checked(host.len()) {
        Some((start, [b' ', rest @ ..])) if start.eq_ignore_ascii_case(host) => rest,
        _ => text,
    };
    let mut rest = Scanner(own);
    let name = rest.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let mut start = Scanner(name);
    let is_bad_number = eat_port(&mut start) && start.decimal().is_some() && start.0.is_empty();
    let is_name = name.first()?.is_ascii_alphabetic() && name.iter().any(u8::is_ascii_digit);
    let has_port = (rest.eat(b'/') || rest.eat(b':')) | eat_port(&mut rest);
    let port = if has_port { number(&mut rest)? } else { 1 };
    (is_name && !is_bad_number && rest.peek().is_none()).then_some((name, port))
}

/// What the labels of one switch show of its front panel.
#[derive(Clone, Copy, Default)]
pub(super) struct Panel {
    /// It has a label such as `1/5`, whose first number is the chip and whose second is the cage.
    counts_cages: bool,
    /// The most numbers in one label.
    depth: usize,
}

impl Panel {
    pub fn note(&mut self, label: Label) {
        if let Label::Front(parts) = label {
            self.counts_cages |= matches!(parts, [1, 3..=255, 0, 0]);
            self.depth = self.depth.max(parts.iter().filter(|&&it| it != 0).count());
        }
    }

    pub fn has_labels(self) -> bool {
        self.depth > 0
    }

    /// Whether the labels show that the switch has two port numbers for each whole port.
    pub fn is_split(self) -> bool {
        self.depth == if self.counts_cages { 3 } else { 4 }
    }

    /// Whether a switch with these labels and so many ports has two numbers for each whole port.
    pub fn is_split_at(self, port_count: u8) -> bool {
        let whole_ports = if self.counts_cages { 40 } else { 64 };
        self.is_split() || (self.has_labels() && port_count / 2 == whole_ports)
    }

    /// The number of the port that has `label`, unless it is too high.
    pub fn number(self, label: Label, is_split: bool) -> Option<u8> {
        let half = |whole: u8, half: u8| (whole - 1).checked_mul(2)?.checked_add(half);
        let whole = |port: u8| if is_split { half(port, 1) } else { Some(port) };
        match label {
            // Beside `3/1` and `3/2`, a plain number is a cage that is not split.
            Label::Number(cage) if self.depth == 2 && !self.counts_cages => half(cage, 1),
            Label::Number(port) | Label::Chip { port, .. } | Label::Adapter { port, .. } => {
                Some(port)
            }
            Label::Front([1, cage, 0, 0]) if self.counts_cages => whole(cage),
            Label::Front([_, cage, part @ 1..=2, 0]) if self.counts_cages => half(cage, part),
            Label::Front([cage, part, 0, 0] | [_, cage, part, 0]) => whole(half(cage, part)?),
            Label::Front([_, cage, part, split]) => half(half(cage, part)?, split),
        }
    }
}
