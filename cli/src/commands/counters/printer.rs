//! The rows of one sweep of the counters.

use std::io::{self, Write};
use std::sync::LazyLock;

use madrigal::snapshot::{Fact, Facts, OnChange, Period, Reading};
use madrigal::topology::{Port, PortId};
use madrigal::{Counter, CounterReading, CounterSet};

use crate::color::Palette;
use crate::csv::{self, Format};
use crate::output::{Output, guid_text};

/// What goes before a standard counter's value, padded so that copying it takes no call.
struct Label {
    bytes: [u8; 32],
    length: usize,
}

impl Label {
    fn new(text: String) -> Label {
        let mut bytes = [0; 32];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Label {
            bytes,
            length: text.len(),
        }
    }
}

/// Every counter as a JSON member of value 0, with a comma after it. Most counters are 0, so a row
/// is a few long pieces of this.
struct JsonZeros {
    text: Vec<u8>,
    /// Where each counter's member starts, and where the last ends.
    starts: [usize; Counter::COUNT + 1],
}

impl JsonZeros {
    fn new() -> JsonZeros {
        let (mut text, mut starts) = (Vec::new(), [0; Counter::COUNT + 1]);
        for counter in Counter::ALL {
            text.extend(format!("\"{counter}\":0,").bytes());
            starts[counter.index() + 1] = text.len();
        }
        JsonZeros { text, starts }
    }

    #[inline]
    fn write(&self, reading: &CounterReading, out: &mut Output) {
        let mut piece = 0..0;
        for (counter, value) in reading.iter() {
            let start = self.starts[counter.index()];
            if start != piece.end {
                out.put(&self.text[piece]);
                piece = start..start;
            }
            piece.end = self.starts[counter.index() + 1];
            if value != 0 {
                out.put(&self.text[piece.start..piece.end - "0,".len()])
                    .decimal(value);
                piece.start = piece.end - ",".len();
            }
        }
        out.put(&self.text[piece.start..piece.end.saturating_sub(",".len())]);
    }
}

/// Writes the rows by hand, since a large fabric has half a million values.
pub struct Printer {
    format: Format,
    palette: Palette,
    labels: Vec<Label>,
    zeros: JsonZeros,
    /// The end port of the last row, and the text before and after the port number in its rows.
    owner: Option<PortId>,
    prefix: Vec<u8>,
    suffix: Vec<u8>,
}

impl Printer {
    /// Prints the headings, if the format has any.
    pub fn start(format: Format, palette: Palette, out: &mut Output) -> io::Result<Self> {
        if format == Format::Csv {
            let counters = Counter::ALL.iter().map(|counter| counter.name());
            let mut names = vec!["guid", "lid", "port", "description"];
            names.extend(counters.chain(["saturated", "error"]));
            names.extend(other_facts().map(|it| it.name));
            csv::headings(out, &names)?;
        }
        let label = |counter| Label::new(format!(" {counter}="));
        Ok(Printer {
            format,
            palette,
            labels: Counter::ALL.iter().map(label).collect(),
            zeros: JsonZeros::new(),
            owner: None,
            prefix: Vec::new(),
            suffix: Vec::new(),
        })
    }

    pub fn row(&mut self, port: Port, reading: &Reading, out: &mut Output) -> io::Result<()> {
        if self.owner.replace(port.end_port().id()) != self.owner {
            self.describe(port)?;
        }
        out.put(&self.prefix)
            .decimal(port.number())
            .put(&self.suffix);
        if self.format == Format::Csv {
            csv::text(out, &port.node().description());
        }
        let facts = &reading.facts;
        match (facts.counters(), self.format) {
            (Some(counters), Format::Json) => self.json_counters(counters, facts, out)?,
            (Some(counters), Format::Text) => self.text_counters(counters, facts, out)?,
            _ => {}
        }
        self.end_row(facts, reading.errors().next().map(ToString::to_string), out)
    }

    /// A row has an error, and may have counters too, if any probe has failed.
    fn end_row(&self, facts: &Facts, error: Option<String>, out: &mut Output) -> io::Result<()> {
        match (self.format, error) {
            (Format::Csv, error) => csv_counters(facts, &error.unwrap_or_default(), out),
            (Format::Json, Some(error)) => _ = out.put(",\"error\":").json(&error)?.put("}"),
            (Format::Json, None) => _ = out.put("}"),
            (Format::Text, Some(error)) => write!(out, " {} {error}", self.palette.bad("error:"))?,
            (Format::Text, None) => {}
        }
        out.end_line()
    }

    fn describe(&mut self, port: Port) -> io::Result<()> {
        let [start, lid, number, description] = match self.format {
            Format::Json => [
                "{\"guid\":\"",
                "\",\"lid\":",
                ",\"port\":",
                ",\"description\":",
            ],
            Format::Csv => ["", ",", ",", ","],
            Format::Text => ["", " lid ", " port ", " "],
        };
        self.prefix.clear();
        self.prefix.extend(start.as_bytes());
        self.prefix.extend(guid_text(port.node().guid()));
        for text in [lid, itoa::Buffer::new().format(port.lid().0), number] {
            self.prefix.extend(text.as_bytes());
        }
        description.as_bytes().clone_into(&mut self.suffix);
        if self.format != Format::Csv {
            serde_json::to_writer(&mut self.suffix, &port.node().description())?;
        }
        Ok(())
    }

    #[inline]
    fn value(&self, counter: Counter, value: u64, out: &mut Output) {
        let label = &self.labels[counter.index()];
        out.put_start(&label.bytes, label.length).decimal(value);
    }

    fn json_counters(
        &self,
        reading: &CounterReading,
        facts: &Facts,
        out: &mut Output,
    ) -> io::Result<()> {
        out.put(",\"counters\":{");
        self.zeros.write(reading, out);
        for (fact, value) in facts.others() {
            out.put(",").json(fact.name)?.put(":").json(&value)?;
        }
        out.put("},\"saturated\":").json(&saturated(facts))?;
        Ok(())
    }

    fn text_counters(
        &self,
        reading: &CounterReading,
        facts: &Facts,
        out: &mut Output,
    ) -> io::Result<()> {
        let saturated = reading.saturated();
        let others = CounterSet::ERRORS | Counter::PortXmitWait.into();
        let is_traffic = |&(counter, _): &(Counter, u64)| CounterSet::TRAFFIC.contains(counter);
        let is_telling =
            |&(counter, value): &(Counter, u64)| value != 0 && others.contains(counter);
        let always = reading.iter().filter(is_traffic);
        for (counter, value) in always.chain(reading.iter().filter(is_telling)) {
            if self.palette.is_on() && CounterSet::ERRORS.contains(counter) {
                let text = format_args!("{counter}={value}");
                write!(out, " {}", self.palette.bad(text))?;
            } else {
                self.value(counter, value, out);
            }
            if saturated.contains(counter) {
                out.put("+");
            }
        }
        for (fact, value) in facts.others().filter(|it| it.1.as_number() != Some(0.0)) {
            let mark = if facts.is_saturated(fact) { "+" } else { "" };
            let text = format_args!("{}={value}", fact.name);
            match fact.on_change {
                OnChange::ErrorsGrown => write!(out, " {}{mark}", self.palette.bad(text))?,
                _ => write!(out, " {text}{mark}")?,
            }
        }
        Ok(())
    }

    /// The row of a port that is known only by the link that leads to it.
    pub fn unknown_port(&self, error: String, out: &mut Output) -> io::Result<()> {
        out.put(match self.format {
            Format::Json => "{\"guid\":null,\"lid\":null,\"port\":null,\"description\":null",
            Format::Csv => ",,,",
            Format::Text => "-",
        });
        self.end_row(&Facts::default(), Some(error), out)
    }
}

/// What a sweep reads besides the standard counters. In CSV they come last, so that no column moves.
fn other_facts() -> impl Iterator<Item = &'static Fact> {
    static FACTS: LazyLock<Vec<&Fact>> = LazyLock::new(|| {
        let others = Fact::all().filter(|fact| fact.counter.is_none());
        Vec::from_iter(others.filter(|fact| fact.period() == Period::Always))
    });
    FACTS.iter().copied()
}

fn saturated(facts: &Facts) -> Vec<&'static str> {
    facts.saturated().map(|fact| fact.name).collect()
}

fn csv_counters(facts: &Facts, error: &str, out: &mut Output) {
    for &counter in Counter::ALL {
        out.put(",");
        if let Some(value) = facts.counters().and_then(|it| it.get(counter)) {
            out.decimal(value);
        }
    }
    csv::text(out.put(",").put(saturated(facts).join(" ")).put(","), error);
    for fact in other_facts() {
        let value = facts.get(fact).map(|value| value.to_string());
        csv::text(out.put(","), &value.unwrap_or_default());
    }
}
