//! Whether a plan and a fabric mean one node by their names for it.

use std::hash::{Hash, Hasher};

use madrigal_topology::{Node, ShortName};

/// Text that is equal to itself in another case.
#[derive(Clone, Copy, Eq)]
pub(super) struct Caseless<'a>(pub &'a str);

impl PartialEq for Caseless<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(other.0)
    }
}

impl Hash for Caseless<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for chunk in self.0.as_bytes().chunks(32) {
            let mut lower = [0; 32];
            lower[..chunk.len()].copy_from_slice(chunk);
            lower.make_ascii_lowercase();
            state.write(&lower);
        }
    }
}

/// `gpu07` of `gpu07.example.org HCA-1`, and `leaf3` of `leaf3 in row 2`.
pub(super) fn first_word(name: ShortName<'_>) -> Caseless<'_> {
    Caseless(name.host().split(' ').next().unwrap_or_default())
}

/// Whether both have names, and those do not contradict each other.
pub(super) fn agree(a: Node, b: Node) -> bool {
    let is_switch = a.is_switch();
    let (Some(a), Some(b)) = (a.short_name(), b.short_name()) else {
        return false;
    };
    let (system_a, system_b) = (Caseless(a.system), Caseless(b.system));
    let is_one_system =
        system_a == system_b || system_a == first_word(b) || system_b == first_word(a);
    let is_one_part = match (a.adapter_index(), b.adapter_index()) {
        _ if Caseless(a.part) == Caseless(b.part) => true,
        _ if is_switch => false,
        (Some(a), Some(b)) => a == b,
        // Nothing tells whether `ib0` is `HCA-1`.
        _ => style(a) != style(b),
    };
    is_one_system && is_one_part
}

fn style(name: ShortName<'_>) -> Caseless<'_> {
    let mut pieces = name.part.split(|it: char| it.is_ascii_digit());
    Caseless(pieces.next().unwrap_or_default())
}
