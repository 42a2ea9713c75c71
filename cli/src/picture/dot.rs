//! The picture in Graphviz's language.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::layout::Style;
use super::text::dot;
use super::{NUMBERED, Picture};

const POINTS_PER_INCH: f64 = 72.0;

impl Picture<'_> {
    /// Graphviz lays out a fabric that is drawn in rows. A larger one would take it hours, so
    /// there each box brings its place.
    pub fn write_dot(&self, mut out: impl Write) -> io::Result<()> {
        let engine = match self.layout.style {
            Style::Rows => "rankdir=BT, ranksep=1.4",
            Style::Blocks | Style::Ring => "layout=nop",
        };
        writeln!(
            out,
            "graph fabric {{\n  \
             graph [{engine}, splines=false, outputorder=edgesfirst, label={}, labeljust=l, fontname=\"sans-serif\"]\n  \
             node [shape=box, style=\"rounded,filled\", fillcolor=\"#e3f0fc\", color=\"#3d7ab8\", fontname=\"sans-serif\", fontsize=10]\n  \
             edge [color=\"#6b87a680\", fontname=\"sans-serif\", fontsize=10]",
            self.legend(),
        )?;
        if self.layout.style == Style::Rows {
            writeln!(out, "  edge [tailport=n, headport=s]")?;
        }
        let mut notes: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, (spot, _)) in self.marks.iter().enumerate() {
            notes.entry(spot.units()).or_default().push(index);
        }
        let notes = |units| notes.get(&units).map_or(&[][..], Vec::as_slice);
        let mut level_of = vec![0; self.units.len()];
        for (level, units) in self.layout.levels.iter().enumerate() {
            writeln!(out, "  {{\n    rank=same")?;
            for &unit in units {
                level_of[unit] = level;
                self.write_node(unit, notes([unit; 2]), &mut out)?;
            }
            writeln!(out, "  }}")?;
        }
        for (a, b, cables) in self.bundles() {
            let mut ends = [a, b];
            ends.sort_by_key(|&unit| level_of[unit]);
            let [lower, upper] = ends.map(|unit| self.units[unit].node.guid());
            write!(out, "  \"{lower}\" -- \"{upper}\" [cables={cables}, ")?;
            match notes([a, b]) {
                [] => writeln!(out, "penwidth={:.1}]", (cables as f64).sqrt())?,
                notes => writeln!(out, "{}]", self.marked(notes))?,
            }
        }
        writeln!(out, "}}")
    }

    fn write_node(&self, index: usize, notes: &[usize], out: &mut impl Write) -> io::Result<()> {
        let (unit, cell) = (&self.units[index], self.layout.cells[index]);
        let (guid, label) = (unit.node.guid(), dot(&unit.label));
        write!(out, r#"    "{guid}" [label="{label}"#)?;
        if self.layout.style != Style::Blocks {
            write!(out, "\\n{}", unit.caption())?;
        }
        write!(out, "\", hosts={}", unit.host_ports.len())?;
        if self.layout.style != Style::Rows {
            let ((x, y), height) = (cell.centre(), cell.height / POINTS_PER_INCH);
            let y = self.layout.height - y;
            write!(out, r#", pos="{x:.0},{y:.0}", height={height:.2}"#)?;
        }
        if !notes.is_empty() {
            write!(out, ", {}", self.marked(notes))?;
        }
        writeln!(out, "]")
    }

    /// The attributes of a box or a line that has these marks, the worst first.
    fn marked(&self, notes: &[usize]) -> String {
        let numbered = notes.iter().filter(|&&index| index < NUMBERED);
        let numbers: String = numbered.map(|index| format!("({})", index + 1)).collect();
        let colour = self.colour(notes[0]);
        format!("color=\"{colour}\", fontcolor=\"{colour}\", penwidth=4, xlabel=\"{numbers}\"")
    }

    /// Strings joined by `+`, since Graphviz limits the length of each.
    fn legend(&self) -> String {
        let mut legend = format!("\"{}\\l\"", self.summary());
        for (number, (_, finding)) in (1..).zip(self.marks.iter().take(NUMBERED)) {
            let (place, message) = (dot(self.place(finding)), dot(&finding.message));
            legend += &format!("\n    + \"({number}) {place}: {message}\\l\"");
        }
        legend
    }
}
