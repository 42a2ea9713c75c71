//! Prototypes, types and layouts, from the debugging information of one compiled C file.

#![expect(non_upper_case_globals, reason = "DWARF names its constants so")]

use anyhow::{Context, Result};
use gimli::constants::*;
use gimli::{AttributeValue, EndianSlice, NativeEndian, UnitOffset, UnitRef};
use object::{Object, ObjectSection};

/// How the name of a variable that points to a function begins.
pub const FUNCTION: &str = "pointer_to_";

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// A line for each function, and for all that the files for which `is_ours` holds declare.
pub fn facts(elf: &[u8], is_ours: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let elf = object::File::parse(elf)?;
    let dwarf = gimli::Dwarf::load(|id| {
        let section = elf.section_by_name(id.name());
        let data = section.map_or(Ok(&[][..]), |it| it.data());
        data.map(|data| Bytes::new(data, NativeEndian::default()))
    })?;
    let unit = dwarf.unit(dwarf.units().next()?.context("nothing was compiled")?)?;
    let root = unit.entries_tree(None)?.root()?.entry().offset();
    let mut facts = Vec::new();
    for entry in Entry(unit.unit_ref(&dwarf), root).children() {
        let (name, target) = (entry.name().unwrap_or_default(), entry.target());
        if let Some(function) = name.strip_prefix(FUNCTION) {
            let prototype = spell(target.and_then(Entry::target));
            facts.push(format!("{function}: {prototype}"));
        }
        match entry.tag() {
            _ if !entry.folder().is_some_and(&is_ours) => {}
            DW_TAG_variable => facts.push(format!("{name}: {}", spell(target))),
            DW_TAG_typedef => {
                facts.push(format!("typedef {name}: {}", spell(target)));
                unnamed_layout(name, 0, target, &mut facts);
            }
            DW_TAG_enumeration_type => facts.extend(entry.children().iter().filter_map(|it| {
                let (name, value) = (it.name()?, it.number(DW_AT_const_value)?);
                Some(format!("{name} = {value}"))
            })),
            _ if name.is_empty() => {}
            _ => layout(&spell(Some(entry)), 0, entry, &mut facts),
        }
    }
    Ok(facts)
}

/// Lists a struct or union that has no name of its own under that of its user.
fn unnamed_layout(path: &str, base: i128, record: Option<Entry>, facts: &mut Vec<String>) {
    if let Some(record) = record.filter(|_| ["struct", "union"].contains(&&*spell(record))) {
        layout(path, base, record, facts);
    }
}

fn layout(path: &str, base: i128, record: Entry, facts: &mut Vec<String>) {
    let members = record.children();
    // A struct that begins with its size may grow, and give its reserved fields a meaning.
    let may_grow = members.first().and_then(|it| it.name()) == Some("size");
    if let Some(size) = record.number(DW_AT_byte_size).filter(|_| !may_grow) {
        facts.push(format!("{path} has {size} bytes"));
    }
    for member in members {
        let path = format!("{path}.{}", member.name().unwrap_or("_"));
        if may_grow && path.contains(".reserved") {
            continue;
        }
        let at = base + member.number(DW_AT_data_member_location).unwrap_or(0);
        let bit = 8 * at + member.number(DW_AT_data_bit_offset).unwrap_or(0);
        let spelled = spell(member.target());
        facts.push(match member.number(DW_AT_bit_size) {
            Some(bits) => format!("{path}: {bits} bits of {spelled} at bit {bit}"),
            None => format!("{path}: {spelled} at {at}"),
        });
        unnamed_layout(&path, at, member.target(), facts);
    }
}

fn spell(entry: Option<Entry>) -> String {
    let Some(entry) = entry else {
        return "void".into();
    };
    let (name, inner) = (entry.name().unwrap_or_default(), || spell(entry.target()));
    match entry.tag() {
        DW_TAG_structure_type => format!("struct {name}").trim_end().into(),
        DW_TAG_union_type => format!("union {name}").trim_end().into(),
        DW_TAG_enumeration_type => format!("enum {name}").trim_end().into(),
        DW_TAG_pointer_type => format!("*{}", inner()),
        DW_TAG_const_type => format!("const {}", inner()),
        DW_TAG_volatile_type => format!("volatile {}", inner()),
        DW_TAG_array_type => {
            let length = |it: Entry| it.number(DW_AT_upper_bound).map_or(0, |last| last + 1);
            let lengths = entry.children().into_iter().map(length);
            String::from_iter(lengths.map(|it| format!("[{it}]"))) + &inner()
        }
        DW_TAG_subroutine_type => {
            let parameter = |it: Entry| it.target().map_or("...".into(), |it| spell(Some(it)));
            let parameters = Vec::from_iter(entry.children().into_iter().map(parameter));
            format!("fn({}) -> {}", parameters.join(", "), inner())
        }
        _ if name.is_empty() => inner(),
        _ => name.into(),
    }
}

/// A declaration or a type. The compiler has just written it, so it is taken to be sound.
#[derive(Clone, Copy)]
struct Entry<'a>(UnitRef<'a, Bytes<'a>>, UnitOffset);

impl<'a> Entry<'a> {
    fn tag(self) -> DwTag {
        self.0.entry(self.1).map_or(DW_TAG_null, |it| it.tag())
    }

    fn get(self, attribute: DwAt) -> Option<AttributeValue<Bytes<'a>>> {
        self.0.entry(self.1).ok()?.attr_value(attribute).ok()?
    }

    fn text(self, value: AttributeValue<Bytes<'a>>) -> Option<&'a str> {
        self.0.attr_string(value).ok()?.to_string().ok()
    }

    fn name(self) -> Option<&'a str> {
        self.text(self.get(DW_AT_name)?)
    }

    fn number(self, attribute: DwAt) -> Option<i128> {
        match self.get(attribute)? {
            AttributeValue::Sdata(value) => Some(value.into()),
            other => other.udata_value().map(Into::into),
        }
    }

    /// The folder of the file that declares it.
    fn folder(self) -> Option<&'a str> {
        let AttributeValue::FileIndex(index) = self.get(DW_AT_decl_file)? else {
            return None;
        };
        let header = self.0.line_program.as_ref()?.header();
        self.text(header.file(index)?.directory(header)?)
    }

    /// The type of a declaration, or the one that a type is derived from.
    fn target(self) -> Option<Entry<'a>> {
        match self.get(DW_AT_type)? {
            AttributeValue::UnitRef(offset) => Some(Entry(self.0, offset)),
            _ => None,
        }
    }

    fn children(self) -> Vec<Entry<'a>> {
        let mut tree = self.0.entries_tree(Some(self.1)).expect("it exists");
        let mut children = tree.root().expect("it exists").children();
        let next = || Some(Entry(self.0, children.next().ok()??.entry().offset()));
        std::iter::from_fn(next).collect()
    }
}
