//! Drawing both ends of one link, side by side.

use madrigal::snapshot::Fact;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, Wrap};

use super::links::Cable;
use crate::units::{bits, brief, scaled};
use madrigal::monitor::{End, Measurement, Sample, Throughput, WatchedPort};

type Side<'a> = Option<(&'a WatchedPort, &'a Sample)>;

pub fn draw(canvas: &mut ratatui::Frame, area: Rect, cable: Cable, paint: Style) {
    let WatchedPort {
        end,
        peer,
        width,
        speed,
        ..
    } = cable.port;
    let sides = [Some((cable.port, cable.near)), cable.far];
    let mut lines = vec![
        Line::default(),
        end_line("1", Some(end), sides[0]),
        end_line("2", peer.as_ref(), sides[1]),
    ];
    let capacity = cable
        .port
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
    let lid = side.map(|(port, _)| format!(", LID {}", port.lid()));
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
    let sends = |it: &Throughput| flow(it.transmit_bytes, it.transmit_packets);
    let receives = |it: &Throughput| flow(it.receive_bytes, it.receive_packets);
    let mut rows = vec![
        row("Read", &|it| {
            Some(match (&it.failure, &it.last) {
                (None, Some(reading)) => format!("{} ago", brief(reading.at.elapsed())),
                (failure, _) => failure.as_ref()?.to_string(),
            })
        }),
        row("Sends", &|it| sends(&it.throughput)),
        row("Receives", &|it| receives(&it.throughput)),
        row("Waits to send", &|it| {
            Some(format!(
                "{} ticks/s",
                scaled(it.throughput.wait_ticks?.into())
            ))
        }),
        row("New errors", &|it| {
            Some(match it.last_error() {
                Some(at) => format!(
                    "{}, last {} ago",
                    scaled(it.new_errors() as f64),
                    brief(at.elapsed())
                ),
                None => it.last.as_ref().map(|_| "0".into())?,
            })
        }),
    ];
    let is_telling = |fact: &&Fact| {
        sides.iter().flatten().any(|(_, sample)| {
            let was_nonzero = fact
                .counter
                .is_some_and(|it| sample.nonzero_errors().contains(it));
            let is_shown = |now: &Measurement| {
                let is_other = fact.counter.is_none()
                    && now.get(fact).is_some_and(|it| it.as_number() != Some(0.0));
                is_other || now.facts.is_saturated(fact)
            };
            was_nonzero || sample.current().is_some_and(is_shown)
        })
    };
    let telling = Fact::all().filter(is_telling);
    rows.extend(telling.map(|fact| row(fact.name, &|sample| value(sample, fact))));
    rows
}

fn value(sample: &Sample, fact: &Fact) -> Option<String> {
    let now = sample.current()?;
    match (now.get(fact), now.facts.is_saturated(fact)) {
        (Some(value), true) => Some(format!("{value}, its maximum")),
        (None, true) => Some("at its maximum".into()),
        (value, false) => Some(value?.to_string()),
    }
}
