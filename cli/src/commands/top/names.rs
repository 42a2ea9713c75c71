//! Fitting the name of a cable's end into a column.

use std::borrow::Cow;

use ratatui::text::Span;

use madrigal::monitor::{End, WatchedPorts};
use madrigal::topology::name_and_chip;

/// What the longest name in the fabric needs, so that the columns stay still.
pub fn end_width(ports: &WatchedPorts) -> u16 {
    let ends = (ports.iter()).flat_map(|it| [&it.end].into_iter().chain(&it.peer));
    let longest = ends.map(|end| name(end).len()).max().unwrap_or(0) + "[255]".len();
    longest.try_into().unwrap_or(u16::MAX)
}

pub fn end_text(end: &End, room: usize) -> String {
    let port = format!("[{}]", end.port);
    shorten(&name(end), room.saturating_sub(port.len())) + &port
}

fn name(end: &End) -> Cow<'_, str> {
    match name_and_chip(&end.name) {
        ("", _) => end.guid.to_string().into(),
        (name, Some(chip)) => format!("{name}/{chip}").into(),
        (name, None) => name.into(),
    }
}

/// Cuts the middle out, since names in one fabric differ at either end.
fn shorten(name: &str, room: usize) -> String {
    let width = |text: &str| Span::raw(text).width();
    if width(name) <= room {
        return name.into();
    }
    let cuts = || name.char_indices().map(|(place, _)| place);
    let mut tails = cuts().map(|cut| &name[cut..]);
    let tail = tails.find(|it| width(it) <= room / 3).unwrap_or("");
    let mut heads = cuts().map(|cut| &name[..cut]);
    let head = heads.rfind(|it| width(it) + width(tail) < room);
    format!("{}…{tail}", head.unwrap_or(""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_what_tells_it_from_the_others() {
        assert_eq!(shorten("gpu-node-0417 mlx5_3", 12), "gpu-nod…x5_3");
        assert_eq!(shorten("計算計算計算計算", 9), "計算計…算");
    }
}
