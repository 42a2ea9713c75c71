//! Drawing the summary, the list of links and the keys.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table};

use super::details;
use super::links::{Cable, Health, Order};
use super::names::end_text;
use super::view::View;
use crate::units::{bits, brief, scaled};
use madrigal::monitor::Frame;

/// A column after the two ends.
#[derive(derive_more::Constructor)]
struct Column {
    heading: &'static str,
    width: u16,
    /// The narrowest screen that shows it, unless the rows are in its order.
    from_width: u16,
    order: Option<Order>,
    cell: fn(Cable) -> Option<String>,
}

const COLUMNS: [Column; 7] = [
    Column::new("LINK", 8, 110, None, |it| {
        Some(format!("{} {}", it.port.width, it.port.speed))
    }),
    Column::new("OUT", 5, 70, None, |it| it.outward().map(bits)),
    Column::new("IN", 5, 70, None, |it| it.inward().map(bits)),
    Column::new("LOAD", 4, 0, Some(Order::Load), |it| {
        Some(format!("{:.0}%", it.load()? * 100.0))
    }),
    Column::new("WAIT/s", 6, 120, Some(Order::Wait), |it| {
        Some(scaled(it.wait()?.into()))
    }),
    Column::new("ERRORS", 6, 100, Some(Order::Errors), |it| {
        Some(count(it.errors()))
    }),
    Column::new("+ERR", 5, 0, None, |it| Some(count(it.new_errors()))),
];
const STATE_WIDTH: u16 = 7;

fn count(errors: u64) -> String {
    match errors {
        0 => String::new(),
        _ => scaled(errors as f64),
    }
}

pub fn draw(canvas: &mut ratatui::Frame, view: &mut View) {
    let heights = [Length(1), Length(1), Fill(1), Length(1)];
    let [summary, status, body, keys] = Layout::vertical(heights).areas(canvas.area());
    view.scroll(body.height.saturating_sub(1).into());
    canvas.render_widget(key_line(view), keys);
    let Some(frame) = &view.frame else {
        return canvas.render_widget("Discovering the fabric...", summary);
    };
    canvas.render_widget(summary_line(view), summary);
    canvas.render_widget(status_line(view, frame), status);
    match (view.opened, view.opened_cable()) {
        (_, Some(cable)) => details::draw(canvas, body, cable, paint(view, cable.health())),
        (Some(_), None) => canvas.render_widget("This link is no longer in the fabric.", body),
        (None, None) if view.rows.is_empty() => canvas.render_widget("No link matches.", body),
        (None, None) => draw_list(canvas, body, view, frame),
    }
}

fn paint(view: &View, health: Health) -> Style {
    let colour = match health {
        Health::Good => return Style::new(),
        _ if !view.has_colour => return Style::new().bold(),
        Health::Down | Health::Silent => Color::Red,
        Health::Errors | Health::Faulty => Color::Yellow,
        Health::Unknown | Health::Maxed => Color::Cyan,
    };
    Style::new().fg(colour).bold()
}

fn summary_line(view: &View) -> Line<'static> {
    use Health::*;
    let links: usize = view.totals.iter().sum();
    let mut line = Line::from(format!("{links} links:").bold());
    for health in [Down, Silent, Errors, Faulty, Unknown, Maxed, Good] {
        if let count @ 1.. = view.totals[health as usize] {
            let with = if health == Errors { "with " } else { "" };
            let text = format!("  {count} {with}{health}");
            line.push_span(Span::styled(text, paint(view, health)));
        }
    }
    line
}

fn status_line(view: &View, frame: &Frame) -> Line<'static> {
    let (alarm, age) = (paint(view, Health::Down), frame.swept_at.elapsed());
    if let Some(reason) = &frame.lost {
        let reason = reason.replace('\n', " ");
        return Line::styled(format!("Lost the fabric, retrying: {reason}"), alarm);
    }
    if age.as_secs() > 3 * view.interval.as_secs() + 3 {
        return Line::styled(format!("The last sweep was {} ago.", brief(age)), alarm);
    }
    if let Some(reason) = &frame.discovery.error {
        return Line::styled(format!("Links are as they last were: {reason}"), alarm);
    }
    let mut of_nodes = frame
        .examination
        .iter()
        .flat_map(|it| &it.findings)
        .filter(|it| it.location.port.is_none());
    if let Some(first) = of_nodes.next().filter(|_| view.filter.is_empty()) {
        let more = Some(of_nodes.count())
            .filter(|&it| it != 0)
            .map(|it| format!(" (and {it} more)"));
        let (name, more) = (&first.location.description, more.unwrap_or_default());
        return Line::styled(
            format!("{}: {name}: {}{more}", first.kind, first.message),
            alarm,
        );
    }
    let mut text = format!("By {}", view.order);
    if !view.filter.is_empty() {
        text += &format!("; {} match \"{}\"", view.rows.len(), view.filter);
    }
    if frame.discovery.via_sa {
        text += ". Links are the subnet manager's view";
    }
    let took = brief(frame.sweep_duration);
    Line::from(format!("{text}. Rates in bit/s. Swept in {took}.")).dim()
}

fn key_line(view: &View) -> Line<'_> {
    let (choose, open, filter) = (("↑↓", "choose"), ("Enter", "details"), ("/", "filter"));
    let (sort, quit) = (("s", "sort"), ("q", "quit"));
    let (first, second) = (("1", "links of the first node"), ("2", "of the second"));
    let keys: &[(&str, &str)] = match (view.is_typing, view.opened, view.cursor) {
        (true, ..) => &[("Enter", "keep"), ("Esc", "clear")],
        (_, Some(_), _) => &[("Esc", "back"), first, second, quit],
        (_, _, Some(_)) => &[open, ("Esc", "let the rows move again"), filter, sort, quit],
        _ if view.filter.is_empty() => &[choose, open, filter, sort, quit],
        _ => &[choose, open, ("Esc", "all links"), sort, quit],
    };
    let mut line = Line::default();
    if view.is_typing {
        line.extend([
            "Name, GUID or state: ".into(),
            view.filter.as_str().bold(),
            " ".reversed(),
            "   ".into(),
        ]);
    }
    for &(key, meaning) in keys {
        line.extend([key.bold(), format!(" {meaning}   ").dim()]);
    }
    line
}

fn draw_list(canvas: &mut ratatui::Frame, area: Rect, view: &View, frame: &Frame) {
    let is_shown = |it: &&Column| area.width >= it.from_width || it.order == Some(view.order);
    let columns: Vec<&Column> = COLUMNS.iter().filter(is_shown).collect();
    let kinds = frame
        .examination
        .iter()
        .flat_map(|it| &it.findings)
        .map(|it| it.kind.name().len() as u16);
    let state_width = kinds.fold(STATE_WIDTH, u16::max);
    let figures = columns.iter().map(|it| it.width + 1).sum::<u16>() + state_width + 1;
    let room = area.width.saturating_sub(figures + 2) / 2;
    let end_width = view.end_width.min(room);

    let right = |text: String| Line::from(text).right_aligned();
    let row = |state: Line<'static>, ends: [String; 2], cells: Vec<String>| {
        let cells = cells.into_iter().map(right);
        Row::new([state].into_iter().chain(ends.map(Line::from)).chain(cells))
    };
    let cable_row = |cable: Cable| {
        let (health, room) = (cable.health(), usize::from(end_width));
        let ends = [Some(&cable.port.end), cable.port.peer.as_ref()];
        let cell = |column: &&Column| (column.cell)(cable).unwrap_or_else(|| "-".into());
        row(
            Line::styled(cable.state(), paint(view, health)),
            ends.map(|end| end.map_or("?".into(), |end| end_text(end, room))),
            columns.iter().map(cell).collect(),
        )
    };
    let from_top = view.rows.iter().enumerate().skip(view.top);
    let rows = from_top.take(view.height).map(|(index, &key)| {
        let row = Cable::find(frame, key).map_or_else(|| Row::new(["gone"]), cable_row);
        if view.cursor == Some(index) {
            row.reversed()
        } else {
            row
        }
    });
    let headings = columns.iter().map(|it| it.heading.into()).collect();
    let headings = row("STATE".into(), ["FROM".into(), "TO".into()], headings);
    let widths = [state_width, end_width + 1, end_width].into_iter();
    let table = Table::new(rows, widths.chain(columns.iter().map(|it| it.width)));
    canvas.render_widget(table.header(headings.bold().underlined()), area);
}
