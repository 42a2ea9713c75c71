//! Finding a plan's columns by their headings.

use std::str::FromStr;

use crate::read::report::excerpt;

/// What a column holds. Of two words in one heading, the later here counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Device,
    Adapter,
    Port,
    Location,
    Rack,
    Unit,
    Lid,
    Guid,
}

#[derive(Clone, Copy)]
enum Word {
    /// One end of the cable. A letter outranks a word, as in `End A`.
    Side(usize),
    Letter(usize),
    /// What the device is, by which `Host Port` belongs to `Host`.
    Kind(u8),
    Of(Field),
    Filler,
}

const WORDS: [(Word, &str); 18] = [
    (Word::Side(0), "start source src from local near origin"),
    (
        Word::Side(1),
        "end destination dest dst to remote far peer target neighbor neighbour",
    ),
    (Word::Letter(0), "a"),
    (Word::Letter(1), "b z"),
    (Word::Kind(0), "host server node"),
    (Word::Kind(1), "switch sw"),
    (Word::Kind(2), "leaf tor"),
    (Word::Kind(3), "spine"),
    (Word::Kind(4), "core"),
    (
        Word::Of(Field::Device),
        "device dev name description desc system equipment",
    ),
    (Word::Of(Field::Adapter), "hca adapter nic"),
    (Word::Of(Field::Port), "port interface"),
    (Word::Of(Field::Location), "location"),
    (Word::Of(Field::Rack), "rack cabinet"),
    (Word::Of(Field::Unit), "unit u ru elevation"),
    (Word::Of(Field::Lid), "lid"),
    (Word::Of(Field::Guid), "guid"),
    (Word::Filler, "fields side number num no height position ib"),
];

/// The headings of what concerns a whole cable, without spaces.
const WIDTH: [&str; 2] = ["width", "linkwidth"];
const SPEED: [&str; 3] = ["speed", "linkspeed", "rate"];
const PURPOSE: [&str; 6] = ["linktype", "type", "network", "protocol", "state", "domain"];

/// The headings of a plan's four columns, where they are unusual: a device and its port, and then
/// the other device and its port. It is parsed from the four, with commas between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns([String; 4]);

/// Why text does not name a plan's [`Columns`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected four headings, as in DEVICE,PORT,DEVICE,PORT")]
#[non_exhaustive]
pub struct ColumnsError;

impl FromStr for Columns {
    type Err = ColumnsError;

    fn from_str(text: &str) -> Result<Columns, ColumnsError> {
        let names = text.split(',').map(|name| squeezed(name.as_bytes()));
        let names = Vec::from_iter(names.filter(|name| !name.is_empty()));
        names.try_into().map(Columns).map_err(|_| ColumnsError)
    }
}

/// Where a table has each of its columns.
#[derive(Default)]
pub(super) struct Layout {
    /// By field and end.
    ends: [[Option<usize>; 2]; 8],
    pub width: Option<usize>,
    pub speed: Option<usize>,
    pub purposes: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Heading {
    column: usize,
    field: Field,
    side: Option<usize>,
    kind: Option<u8>,
    /// It only names a side, as `From` does.
    is_bare: bool,
}

/// The letters and digits of a heading, in lower case.
fn squeezed(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(cell).to_lowercase();
    text.replace(|it: char| !it.is_alphanumeric(), "")
}

impl Heading {
    /// Reads a heading that is all known words.
    fn parse(column: usize, text: &str) -> Option<Heading> {
        let letters = text.replace(|it: char| it.is_ascii_digit(), "");
        let (mut side, mut letter, mut kind, mut field) = (None, None, None, None);
        for word in words(&letters, 4)? {
            match word {
                Word::Side(end) => side = Some(end),
                Word::Letter(end) => letter = Some(end),
                Word::Kind(it) => kind = Some(it),
                Word::Of(it) => field = field.max(Some(it)),
                Word::Filler => {}
            }
        }
        let (side, is_bare) = (letter.or(side), field.is_none() && kind.is_none());
        (side.is_some() || !is_bare).then_some(Heading {
            column,
            field: field.unwrap_or(Field::Device),
            side,
            kind,
            is_bare,
        })
    }
}

/// `text` as at `most` so many known words, the last first.
fn words(text: &str, most: usize) -> Option<Vec<Word>> {
    if text.is_empty() {
        return Some(Vec::new());
    }
    let most = most.checked_sub(1)?;
    WORDS.iter().find_map(|&(word, spellings)| {
        let mut rests = spellings.split(' ').filter_map(|it| text.strip_prefix(it));
        let mut rest = rests.find_map(|rest| words(rest, most))?;
        rest.push(word);
        Some(rest)
    })
}

impl Layout {
    pub fn column(&self, field: Field, end: usize) -> Option<usize> {
        self.ends[field as usize][end]
    }

    /// The layout of which these are the headings, if they name both ends of a cable.
    pub fn of(cells: &[&[u8]], named: Option<&Columns>) -> Result<Option<Layout>, String> {
        let texts = Vec::from_iter(cells.iter().map(|cell| squeezed(cell)));
        let among = |names: &'static [&str]| {
            let texts = texts.iter().enumerate();
            texts.filter_map(move |(column, text)| names.contains(&&**text).then_some(column))
        };
        let mut layout = Layout {
            width: among(&WIDTH).next(),
            speed: among(&SPEED).next(),
            purposes: among(&PURPOSE).collect(),
            ..Layout::default()
        };
        let headings = texts.iter().enumerate();
        let mut headings = Vec::from_iter(headings.filter_map(|(at, it)| Heading::parse(at, it)));
        let mut doubt = None;
        if let Some(Columns(names)) = named {
            let mut taken = Vec::new();
            for name in names {
                let is_it = |column: &usize| texts[*column] == *name && !taken.contains(column);
                let Some(column) = (0..texts.len()).find(is_it) else {
                    return Layout::of(cells, None);
                };
                taken.push(column);
            }
            layout.ends[Field::Device as usize] = [Some(taken[0]), Some(taken[2])];
            layout.ends[Field::Port as usize] = [Some(taken[1]), Some(taken[3])];
            headings.retain(|it| it.field > Field::Port && !taken.contains(&it.column));
        } else {
            for field in [Field::Device, Field::Port, Field::Adapter] {
                doubt = doubt.or(layout.assign(field, &headings));
            }
        }
        for field in [
            Field::Location,
            Field::Rack,
            Field::Unit,
            Field::Lid,
            Field::Guid,
        ] {
            layout.assign(field, &headings);
        }
        let has =
            |fields: [Field; 2], end| fields.iter().any(|&it| layout.column(it, end).is_some());
        let is_named =
            |end| has([Field::Device, Field::Guid], end) && has([Field::Port, Field::Adapter], end);
        match doubt {
            _ if !is_named(0) || !is_named(1) => Ok(None),
            None => Ok(Some(layout)),
            Some(column) => Err(format!(
                "it is not clear whether the column {} or another names a cable's end; \
                 give the four headings to `madrigal diff --columns`",
                excerpt(cells[column])
            )),
        }
    }

    /// Gives the columns of `field` to the two ends. Returns one that has as good a claim as another.
    fn assign(&mut self, field: Field, all: &[Heading]) -> Option<usize> {
        let devices = self.ends[Field::Device as usize];
        let kind_at = |end: usize| all.iter().find(|it| Some(it.column) == devices[end])?.kind;
        let side_of = |it: &Heading| {
            let is_own = |&end: &usize| it.kind.is_some() && kind_at(end) == it.kind;
            it.side
                .or((0..2).find(is_own).filter(|_| kind_at(0) != kind_at(1)))
        };
        let mut headings = Vec::from_iter(all.iter().filter(|it| it.field == field));
        headings.sort_by_key(|it| it.is_bare);
        let (slots, mut doubt, mut unsided) = (&mut self.ends[field as usize], None, Vec::new());
        for heading in headings {
            match side_of(heading) {
                Some(end) if slots[end].is_none() => slots[end] = Some(heading.column),
                Some(_) if heading.is_bare => {}
                Some(_) => doubt = Some(heading.column),
                None => unsided.push(heading.column),
            }
        }
        let mut free = Vec::from_iter((0..2).filter(|&end| slots[end].is_none()));
        free.sort_by_key(|&end| devices[end]);
        // A single port belongs to the device before it.
        if let (&[column], &[_, later]) = (&unsided[..], &free[..])
            && matches!(field, Field::Port | Field::Adapter)
            && devices[later].is_some_and(|device| device < column)
        {
            free = vec![later];
        }
        for (&end, &column) in free.iter().zip(&unsided) {
            slots[end] = Some(column);
        }
        doubt.or(unsided
            .get(free.len())
            .copied()
            .filter(|_| !free.is_empty()))
    }
}
