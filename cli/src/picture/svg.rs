//! The picture as SVG, alone or for the HTML page.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use madrigal::health::Severity;

use super::layout::{Rect, Style};
use super::text::xml;
use super::{NUMBERED, Picture, Spot, Unit};
use crate::report::counted;

const STYLE: &str = include_str!("picture.css");
/// The width at which a picture is looked at whole. In a wider one, what must be seen at a glance
/// is drawn larger.
const SCREEN: f64 = 1300.0;
const HINT: &str = "A dot is a host, and a wider line is more cables.";
const MARGIN: f64 = 24.0;
const LINE: f64 = 21.0;

impl Picture<'_> {
    fn scale(&self) -> f64 {
        (self.layout.width / SCREEN).max(1.0)
    }

    /// Writes a file with a heading, and the worst findings under the picture.
    pub fn write_svg(&self, mut out: impl Write) -> io::Result<()> {
        let (scale, lines) = (self.scale(), self.marks.len().min(NUMBERED + 1));
        let listed = self.marks.iter().take(NUMBERED);
        let lengths = listed.map(|(_, it)| self.place(it).width() + it.message.len());
        let longest = lengths.max().unwrap_or(0);
        let width = self.layout.width.max(7.0 * longest as f64 * scale) + 3.0 * MARGIN * scale;
        let (left, top) = ((width - self.layout.width) / 2.0, 3.5 * MARGIN * scale);
        let list = top + self.layout.height + 2.4 * MARGIN * scale;
        let height = list + lines as f64 * LINE * scale;
        writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height:.0}\" width=\"{:.0}\" height=\"{:.0}\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n\
             <text class=\"heading\" transform=\"scale({scale:.3})\" x=\"{MARGIN}\" y=\"32\">{}</text>\n\
             <text class=\"hint\" transform=\"scale({scale:.3})\" x=\"{MARGIN}\" y=\"52\">{HINT}</text>\n\
             <g transform=\"translate({left:.0} {top:.0})\">",
            width / scale,
            height / scale,
            self.summary(),
        )?;
        self.write_drawing(&mut out)?;
        writeln!(
            out,
            "</g>\n<g transform=\"translate(0 {list:.0}) scale({scale:.3})\">"
        )?;
        self.write_list(&mut out)?;
        writeln!(out, "</g>\n</svg>")
    }

    fn write_list(&self, out: &mut impl Write) -> io::Result<()> {
        let x = MARGIN + 24.0;
        for (index, (_, finding)) in self.marks.iter().enumerate().take(NUMBERED) {
            let y = index as f64 * LINE;
            self.write_badge(index, [(MARGIN, y), (9.0, -4.0)], 1.0, out)?;
            writeln!(
                out,
                "<text class=\"note\" x=\"{x}\" y=\"{y}\"><tspan font-weight=\"600\">{}</tspan>: {}</text>",
                xml(self.place(finding)),
                xml(&finding.message),
            )?;
        }
        if let more @ 1.. = self.marks.len().saturating_sub(NUMBERED) {
            let y = NUMBERED as f64 * LINE;
            writeln!(
                out,
                "<text class=\"note\" x=\"{x}\" y=\"{y}\">and {more} more, which madrigal check lists</text>"
            )?;
        }
        Ok(())
    }

    /// Writes the switches and cables, within the layout's width and height.
    pub(super) fn write_drawing(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "<style>\n{STYLE}</style>")?;
        self.write_cables(out)?;
        if self.layout.style == Style::Blocks {
            self.write_level_names(out)?;
            for block in &self.layout.blocks {
                writeln!(out, r#"<rect class="block" {block} rx="7"/>"#)?;
            }
        }
        self.write_marks(|spot| matches!(spot, Spot::Cables(..)), out)?;
        for (index, severity) in self.unit_severities().into_iter().enumerate() {
            self.write_unit(index, severity, out)?;
        }
        self.write_marks(|spot| matches!(spot, Spot::Host(..)), out)?;
        self.write_badges(out)
    }

    fn write_level_names(&self, out: &mut impl Write) -> io::Result<()> {
        let (scale, top) = (self.scale(), self.layout.levels.len() - 1);
        for (level, units) in self.layout.levels.iter().enumerate() {
            let name = match level {
                0 => "leaf".into(),
                1 => "spine".into(),
                _ if level == top => "core".into(),
                _ => format!("level {}", level + 1),
            };
            let cells = units.iter().map(|&unit| self.layout.cells[unit]);
            let y = cells.map(|cell| cell.centre().1).sum::<f64>() / units.len() as f64;
            writeln!(
                out,
                "<text class=\"hint\" text-anchor=\"middle\" transform=\"translate(0 {y:.0}) \
                 scale({scale:.3}) rotate(-90)\" y=\"-8\">{name}: {}</text>",
                units.len(),
            )?;
        }
        Ok(())
    }

    fn write_cables(&self, out: &mut impl Write) -> io::Result<()> {
        let layout = &self.layout;
        let mut between_blocks: BTreeMap<_, usize> = BTreeMap::new();
        for (a, b, cables) in self.bundles() {
            let (a, b) = (layout.block_of[a], layout.block_of[b]);
            *between_blocks.entry((a.min(b), a.max(b))).or_default() += cables;
        }
        // The more lines there are, the fainter each.
        let opacity = (3.5 / (between_blocks.len() as f64).sqrt()).clamp(0.15, 0.7);
        writeln!(out, "<g class=\"cables\" stroke-opacity=\"{opacity:.2}\">")?;
        for ((a, b), cables) in between_blocks.into_iter().filter(|((a, b), _)| a != b) {
            let (path, _) = self.route(layout.blocks[a], layout.blocks[b]);
            let (width, title) = ((cables as f64).sqrt() * 1.1, counted(cables, "cable"));
            writeln!(
                out,
                "<path d=\"{path}\" stroke-width=\"{width:.1}\"><title>{title}</title></path>"
            )?;
        }
        writeln!(out, "</g>")
    }

    /// A path between two boxes, and a point on it.
    fn route(&self, a: Rect, b: Rect) -> (String, (f64, f64)) {
        let (upper, lower) = if a.y <= b.y { (a, b) } else { (b, a) };
        let ((x1, mut y1), (x2, mut y2)) = (upper.centre(), lower.centre());
        if self.layout.style != Style::Ring {
            (y1, y2) = (upper.bottom(), lower.y);
        }
        if self.layout.style == Style::Ring || y1 < y2 {
            // Off the middle, where many lines cross.
            let point = (x1 + (x2 - x1) * 0.65, y1 + (y2 - y1) * 0.65);
            return (format!("M{x1:.0} {y1:.0}L{x2:.0} {y2:.0}"), point);
        }
        let (x, top, rise) = ((x1 + x2) / 2.0, upper.y, ((x2 - x1).abs() / 3.0).min(80.0));
        let path = format!("M{x1:.0} {top:.0}Q{x:.0} {:.0} {x2:.0} {y2:.0}", top - rise);
        (path, (x, top - rise / 2.0))
    }

    fn write_unit(
        &self,
        index: usize,
        severity: Option<Severity>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (unit, cell) = (&self.units[index], self.layout.cells[index]);
        let (has_hosts, caption) = (!unit.host_ports.is_empty(), unit.caption());
        let (name, label) = (xml(unit.node), xml(&unit.label));
        let kind = if has_hosts { " leaf" } else { "" };
        let state = severity.map_or(String::new(), |it| format!(" {}", it.name()));
        write!(out, r#"<g id="u{index}" class="unit{kind}{state}">"#)?;
        write!(
            out,
            r#"<title>{name}, {caption}</title><rect {cell} rx="4"/>"#
        )?;
        let (x, is_compact) = (cell.centre().0, self.layout.style == Style::Blocks);
        let y = cell.y + if has_hosts { 0.0 } else { 3.0 } + if is_compact { 14.5 } else { 17.0 };
        write!(out, r#"<text x="{x:.0}" y="{y:.0}">{label}</text>"#)?;
        if !is_compact {
            let place = format!(r#"x="{x:.0}" y="{:.0}""#, y + 14.0);
            write!(out, r#"<text class="caption" {place}>{caption}</text>"#)?;
        }
        if has_hosts {
            let ticks = (0..unit.host_ports.len()).map(|place| tick(unit, cell, place));
            let stroke = |it: Rect| format!("M{:.1} {:.0}h{:.1}", it.x, it.centre().1, it.width);
            let path: String = ticks.map(stroke).collect();
            write!(out, r#"<path class="hosts" d="{path}"/>"#)?;
        }
        writeln!(out, "</g>")
    }

    /// Each spot shows its worst finding, and the worst of all are drawn last, on top.
    fn write_marks(&self, wanted: fn(Spot) -> bool, out: &mut impl Write) -> io::Result<()> {
        let (cells, mut seen) = (&self.layout.cells, HashSet::new());
        let marks = self.marks.iter().enumerate();
        let worst =
            Vec::from_iter(marks.filter(|(_, (spot, _))| wanted(*spot) && seen.insert(spot)));
        for (index, &(spot, finding)) in worst.into_iter().rev() {
            let (colour, width) = (self.colour(index), 2.6 * self.scale());
            let (element, shape) = match spot {
                Spot::Unit(_) => continue,
                Spot::Host(unit, place) => {
                    let mut tick = tick(&self.units[unit], cells[unit], place);
                    tick.y -= 1.0;
                    tick.height = 12.0;
                    tick.width = tick.width.max(3.0);
                    ("rect", format!(r#"{tick} fill="{colour}""#))
                }
                Spot::Cables(a, b) => {
                    let (path, _) = self.route(cells[a], cells[b]);
                    let stroke = format!(r#"stroke="{colour}" stroke-width="{width:.1}""#);
                    ("path", format!(r#"d="{path}" {stroke}"#))
                }
            };
            let (place, message) = (xml(finding.place()), xml(&finding.message));
            let title = format!("<title>{place}: {message}</title>");
            writeln!(out, r#"<{element} class="bad" {shape}>{title}</{element}>"#)?;
        }
        Ok(())
    }

    /// The badges of one box, or of one line, stand side by side.
    fn write_badges(&self, out: &mut impl Write) -> io::Result<()> {
        let (scale, cells) = (self.scale(), &self.layout.cells);
        let mut taken: HashMap<_, f64> = HashMap::new();
        for (index, (spot, _)) in self.marks.iter().enumerate().take(NUMBERED) {
            let [a, b] = spot.units().map(|unit| cells[unit]);
            let (anchor, (x, y)) = match spot {
                Spot::Cables(..) => (self.route(a, b).1, (0.0, 0.0)),
                Spot::Unit(_) | Spot::Host(..) => ((a.x, a.bottom()), (5.0, 10.0)),
            };
            let before = taken.entry(spot.units()).or_default();
            self.write_badge(index, [anchor, (x + *before, y)], scale, out)?;
            *before += 19.0;
        }
        Ok(())
    }

    /// The badge stands at an offset from its anchor, towards which the page shrinks it.
    fn write_badge(
        &self,
        index: usize,
        [(x, y), (dx, dy)]: [(f64, f64); 2],
        scale: f64,
        out: &mut impl Write,
    ) -> io::Result<()> {
        writeln!(
            out,
            "<g class=\"badge\" transform=\"translate({x:.0} {y:.0}) scale({scale:.3})\"><g>\
             <circle cx=\"{dx}\" cy=\"{dy}\" r=\"9\" fill=\"{}\"/>\
             <text x=\"{dx}\" y=\"{dy}\" dy=\"4\">{}</text></g></g>",
            self.colour(index),
            index + 1,
        )
    }
}

/// The mark of one host, along the foot of its switch.
fn tick(unit: &Unit, cell: Rect, place: usize) -> Rect {
    let count = unit.host_ports.len() as f64;
    let step = ((cell.width - 10.0) / count).min(7.0);
    let x = cell.centre().0 + step * (place as f64 - count / 2.0 + 0.15);
    Rect {
        x,
        y: cell.bottom() - 8.0,
        width: step * 0.7,
        height: 4.0,
    }
}
