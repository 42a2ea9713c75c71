//! Drawing both ends of one link, side by side.

use madrigal::{Counter, CounterSet};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, Wrap};

use super::links::Cable;
use crate::monitor::{End, Rates, Sample, Target};
use crate::units::{bits, brief, scaled};

type Side<'a> = Option<(&'a Target, &'a Sample)>;

pub fn draw(canvas: &mut ratatui::Frame, area: Rect, cable: Cable, paint: Style) {
    let Target {
        end,
        peer,
        width,
        speed,
        ..
    } = cable.target;
    let sides = [Some((cable.target, cable.near)), cable.far];
    let mut lines = vec![
        Line::default(),
        end_line("1", Some(end), sides[0]),
        end_line("2", peer.as_ref(), sides[1]),
    ];
    let capacity = cable
        .target
        .capacity()
        .map(|bytes| format!(", {}bit/s each way", bits(bytes as f32)));
    let rate = format!("   {width} {speed}{}: ", capacity.unwrap_or_default());
    lines.push(Line::from_iter([
        rate.into(),
        Span::styled(cable.health().name(), paint),
    ]));
    let height = |line: &Line| (line.width() as u16).div_ceil(area.width.max(1)).max(1);
    let heights = [
        Constraint::Length(lines.iter().map(height).sum::<u16>() + 1),
        Constraint::Fill(1),
    ];
    let [title, figures] = Layout::vertical(heights).areas(area);
    canvas.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }), title);

    let headings = Row::new(["", "END 1", "END 2"]).bold().underlined();
    let widths = [
        Constraint::Length(29),
        Constraint::Max(40),
        Constraint::Max(40),
    ];
    canvas.render_widget(Table::new(rows(sides), widths).header(headings), figures);
}

fn end_line(number: &str, end: Option<&End>, side: Side) -> Line<'static> {
    let Some(End {
        guid, port, name, ..
    }) = end
    else {
        return format!("{number}  It has not said who it is.").into();
    };
    let lid = side.map(|(target, _)| format!(", LID {}", target.lid));
    let place = format!(" port {port} ({guid}{})", lid.unwrap_or_default());
    Line::from_iter([format!("{number}  {name}").bold(), place.into()])
}

fn rows(sides: [Side; 2]) -> Vec<Row<'static>> {
    let row = |label: &'static str, cell: &dyn Fn(&Sample) -> Option<String>| {
        let cells = sides.map(|side| {
            side.and_then(|(_, it)| cell(it))
                .unwrap_or_else(|| "-".into())
        });
        Row::new([label.to_owned()].into_iter().chain(cells))
    };
    let flow = |bytes: Option<f32>, packets: Option<f32>| {
        let packets = packets.map(|it| format!(", {} pkt/s", scaled(it.into())));
        Some(format!(
            "{}bit/s{}",
            bits(bytes?),
            packets.unwrap_or_default()
        ))
    };
    let sends = |it: &Rates| flow(it.transmit_bytes, it.transmit_packets);
    let receives = |it: &Rates| flow(it.receive_bytes, it.receive_packets);
    let mut rows = vec![
        row("Read", &|it| {
            Some(match (it.fault, &it.last) {
                (None, Some(reading)) => format!("{} ago", brief(reading.at.elapsed())),
                (fault, _) => fault?.to_string(),
            })
        }),
        row("Sends", &|it| sends(&it.rates)),
        row("Receives", &|it| receives(&it.rates)),
        row("Waits to send", &|it| {
            Some(format!("{} ticks/s", scaled(it.rates.wait_ticks?.into())))
        }),
        row("New errors", &|it| {
            Some(match it.last_error {
                Some(at) => format!(
                    "{}, last {} ago",
                    scaled(it.new_errors as f64),
                    brief(at.elapsed())
                ),
                None => it.last.map(|_| "0".into())?,
            })
        }),
    ];
    let samples = sides.iter().flatten().map(|(_, sample)| sample);
    let telling = samples.fold(CounterSet::EMPTY, |set, it| {
        set | it.troubled | it.reading().map_or(CounterSet::EMPTY, |it| it.saturated)
    });
    rows.extend(
        telling
            .iter()
            .map(|it| row(it.name(), &|sample| value(sample, it))),
    );
    rows
}

fn value(sample: &Sample, counter: Counter) -> Option<String> {
    let reading = sample.reading()?;
    match (reading.get(counter), reading.saturated.contains(counter)) {
        (Some(value), true) => Some(format!("{value}, its maximum")),
        (None, true) => Some("at its maximum".into()),
        (value, false) => Some(value?.to_string()),
    }
}
