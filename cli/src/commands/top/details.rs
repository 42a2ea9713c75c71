//! Drawing both ends of one link, side by side.

use madrigal::snapshot::{Fact, Period, Scope};
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, Wrap};

use super::links::Cable;
use crate::table::OrDash;
use crate::units::{bits, brief, scaled};
use madrigal::monitor::{End, Measurement, Sample, Throughput, WatchedPort};

type Side<'a> = Option<(&'a WatchedPort, &'a Sample)>;

pub fn draw(canvas: &mut ratatui::Frame, area: Rect, cable: Cable, paint: Style) {
    let (port, sides) = (cable.port, [Some((cable.port, cable.near)), cable.far]);
    let each_way = |bytes| format!(", {}bit/s each way", bits(bytes as f32));
    let capacity = port.capacity().map_or(String::new(), each_way);
    let rate = format!("   {} {}{capacity}: ", port.width, port.speed);
    let mut lines = vec![
        Line::default(),
        end_line("1", Some(&port.end), sides[0]),
        end_line("2", port.peer.as_ref(), sides[1]),
        Line::from_iter([rate.into(), Span::styled(cable.state(), paint)]),
    ];
    lines.extend(
        cable
            .findings()
            .map(|it| Line::styled(format!("   {}", it.message), paint)),
    );
    let height = |line: &Line| (line.width() as u16).div_ceil(area.width.max(1)).max(1);
    let heights = [Length(lines.iter().map(height).sum::<u16>() + 1), Fill(1)];
    let [title, figures] = Layout::vertical(heights).areas(area);
    canvas.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }), title);

    let headings = Row::new(["", "END 1", "END 2"]).bold().underlined();
    let widths = [Length(32), Max(40), Max(40)];
    canvas.render_widget(
        Table::new(rows(sides).into_iter().chain(slow_rows(cable)), widths).header(headings),
        figures,
    );
}

fn end_line(number: &str, end: Option<&End>, side: Side) -> Line<'static> {
    let Some(end) = end else {
        return format!("{number}  It has not said who it is.").into();
    };
    let lid = side.map_or(String::new(), |(port, _)| format!(", LID {}", port.lid()));
    let place = format!(" port {} ({}{lid})", end.port, end.guid);
    Line::from_iter([format!("{number}  {}", end.name).bold(), place.into()])
}

fn rows(sides: [Side; 2]) -> Vec<Row<'static>> {
    let row = |label: &'static str, cell: &dyn Fn(&Sample) -> Option<String>| {
        let cells = sides.map(|side| OrDash(side.and_then(|(_, it)| cell(it))).to_string());
        Row::new([label.to_owned()].into_iter().chain(cells))
    };
    let flow = |bytes: Option<f32>, packets: Option<f32>| {
        let packets = packets.map(|it| format!(", {} pkt/s", scaled(it.into())));
        Some(bits(bytes?) + "bit/s" + &packets.unwrap_or_default())
    };
    let sends = |it: &Throughput| flow(it.transmit_bytes, it.transmit_packets);
    let receives = |it: &Throughput| flow(it.receive_bytes, it.receive_packets);
    let mut rows = vec![
        row("Read", &|it| {
            Some(match (it.failure(), &it.last) {
                (None, Some(reading)) => format!("{} ago", brief(reading.at.elapsed())),
                (failure, _) => failure?.to_string(),
            })
        }),
        row("Sends", &|it| sends(&it.throughput())),
        row("Receives", &|it| receives(&it.throughput())),
        row("Waits to send", &|it| {
            Some(scaled(it.throughput().wait_ticks?.into()) + " ticks/s")
        }),
        row("New errors", &|it| {
            let count = scaled(it.new_errors() as f64);
            match it.last_error() {
                Some(at) => Some(format!("{count}, last {} ago", brief(at.elapsed()))),
                None => it.last.as_ref().map(|_| "0".into()),
            }
        }),
    ];
    let is_telling = |fact: &&Fact| {
        sides.iter().flatten().any(|(_, sample)| {
            let nonzero = sample.nonzero_errors();
            let was_nonzero = fact.counter.is_some_and(|it| nonzero.contains(it));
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

/// The cable and the physical layer. A link's own state and rates stand above.
fn slow_rows(cable: Cable) -> impl Iterator<Item = Row<'static>> {
    let ends = [Some(&cable.port.end), cable.port.peer.as_ref()].map(|end| cable.slow_facts(end?));
    let is_slow = |it: &&Fact| {
        it.scope() == Scope::Port && it.period() != Period::Always && !it.probe().is_directed
    };
    Fact::all().filter(is_slow).filter_map(move |fact| {
        let values = ends.map(|facts| facts?.get(fact));
        let is_known = values.iter().any(Option::is_some);
        is_known.then(|| {
            Row::new(
                [fact.name.into()]
                    .into_iter()
                    .chain(values.map(|it| OrDash(it).to_string())),
            )
        })
    })
}

fn value(sample: &Sample, fact: &Fact) -> Option<String> {
    let now = sample.current()?;
    match (now.get(fact), now.facts.is_saturated(fact)) {
        (Some(value), true) => Some(format!("{value}, its maximum")),
        (None, true) => Some("at its maximum".into()),
        (value, false) => Some(value?.to_string()),
    }
}
