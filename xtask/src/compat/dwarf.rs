//! Types and layouts, from what `readelf --debug-dump=info` prints.

use std::collections::HashMap;

struct Entry<'a> {
    tag: &'a str,
    attributes: HashMap<&'a str, &'a str>,
    children: Vec<usize>,
}

impl<'a> Entry<'a> {
    fn get(&self, attribute: &str) -> Option<&'a str> {
        self.attributes.get(attribute).copied()
    }

    fn number(&self, attribute: &str) -> Option<u64> {
        let text = self.get(attribute)?;
        match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        }
    }

    fn keyword(&self) -> Option<&'static str> {
        match self.tag {
            "structure_type" => Some("struct"),
            "union_type" => Some("union"),
            "enumeration_type" => Some("enum"),
            _ => None,
        }
    }
}

/// The entries of one compilation unit, which is the first.
pub struct Dwarf<'a> {
    entries: Vec<Entry<'a>>,
    by_offset: HashMap<&'a str, usize>,
}

impl<'a> Dwarf<'a> {
    /// How the name of a variable that points to a function begins.
    pub const FUNCTION: &'static str = "pointer_to_";

    pub fn parse(dump: &'a str) -> Dwarf<'a> {
        let (mut entries, mut by_offset) = (Vec::<Entry>::new(), HashMap::new());
        let mut ancestors = Vec::<usize>::new();
        for line in dump.lines() {
            if let Some((depth, offset, tag)) = heading(line) {
                let index = entries.len();
                ancestors.truncate(depth);
                if let Some(&parent) = ancestors.last() {
                    entries[parent].children.push(index);
                }
                ancestors.push(index);
                by_offset.insert(offset, index);
                let (attributes, children) = Default::default();
                entries.push(Entry {
                    tag,
                    attributes,
                    children,
                });
            } else if let (Some((name, value)), Some(entry)) = (attribute(line), entries.last_mut())
            {
                entry.attributes.insert(name, value);
            }
        }
        Dwarf { entries, by_offset }
    }

    /// The functions, and all that the numbered `files` declare.
    pub fn facts(&self, files: &[&str]) -> Vec<String> {
        let mut facts = Vec::new();
        for entry in self
            .entries
            .iter()
            .take(1)
            .flat_map(|unit| self.children(unit))
        {
            let (name, target) = (entry.get("name").unwrap_or_default(), self.target(entry));
            if let Some(function) = name.strip_prefix(Self::FUNCTION) {
                let prototype = target.and_then(|pointer| self.target(pointer));
                facts.push(format!("{function}: {}", self.spell(prototype)));
            }
            if !entry
                .get("decl_file")
                .is_some_and(|file| files.contains(&file))
            {
                continue;
            }
            match entry.tag {
                "variable" => facts.push(format!("{name}: {}", self.spell(target))),
                "typedef" => {
                    facts.push(format!("typedef {name}: {}", self.spell(target)));
                    self.members(name, 0, entry, &mut facts);
                }
                "enumeration_type" => facts.extend(self.children(entry).map(|value| {
                    let [name, value] =
                        ["name", "const_value"].map(|it| value.get(it).unwrap_or_default());
                    format!("{name} = {value}")
                })),
                _ if name.is_empty() => {}
                _ => self.layout(&self.spell(Some(entry)), 0, entry, &mut facts),
            }
        }
        facts
    }

    /// The layout of the type of `owner`, if that has no name to be listed under.
    fn members(&self, path: &str, base: u64, owner: &Entry, facts: &mut Vec<String>) {
        let unnamed = self.target(owner).filter(|it| it.get("name").is_none());
        if let Some(record) = unnamed.filter(|it| matches!(it.keyword(), Some("struct" | "union")))
        {
            self.layout(path, base, record, facts);
        }
    }

    fn layout(&self, path: &str, base: u64, record: &Entry, facts: &mut Vec<String>) {
        let first = self.children(record).next().and_then(|it| it.get("name"));
        if let Some(size) = record.number("byte_size").filter(|_| first != Some("size")) {
            facts.push(format!("{path} has {size} bytes"));
        }
        for member in self.children(record) {
            let path = format!("{path}.{}", member.get("name").unwrap_or("_"));
            let at = base + member.number("data_member_location").unwrap_or(0);
            let spelled = self.spell(self.target(member));
            // A reserved field is there to be given a meaning.
            if first == Some("size") && path.contains(".reserved") {
                continue;
            }
            facts.push(match member.number("bit_size") {
                Some(bits) => {
                    let bit = 8 * at + member.number("data_bit_offset").unwrap_or(0);
                    format!("{path}: {bits} bits of {spelled} at bit {bit}")
                }
                None => format!("{path}: {spelled} at {at}"),
            });
            self.members(&path, at, member, facts);
        }
    }

    fn spell(&self, entry: Option<&Entry>) -> String {
        let Some(entry) = entry else {
            return "void".into();
        };
        let inner = || self.spell(self.target(entry));
        match (entry.tag, entry.keyword(), entry.get("name")) {
            (_, Some(keyword), Some(name)) => format!("{keyword} {name}"),
            (_, Some(name), None) | (_, None, Some(name)) => name.into(),
            ("pointer_type", ..) => format!("*{}", inner()),
            ("array_type", ..) => {
                let bounds = self.children(entry).map(|it| it.number("upper_bound"));
                let lengths = bounds.map(|last| format!("[{}]", last.map_or(0, |last| last + 1)));
                lengths.collect::<String>() + &inner()
            }
            ("subroutine_type", ..) => {
                let parameters = self.children(entry).map(|it| match self.target(it) {
                    None => "...".into(),
                    known => self.spell(known),
                });
                format!(
                    "fn({}) -> {}",
                    Vec::from_iter(parameters).join(", "),
                    inner()
                )
            }
            (qualifier, ..) => format!("{} {}", qualifier.trim_end_matches("_type"), inner()),
        }
    }

    fn children(&self, entry: &Entry) -> impl Iterator<Item = &Entry<'a>> {
        entry.children.iter().map(|index| &self.entries[*index])
    }

    fn target(&self, entry: &Entry) -> Option<&Entry<'a>> {
        let offset = entry.get("type")?.strip_prefix("<0x")?.split('>').next()?;
        Some(&self.entries[*self.by_offset.get(offset)?])
    }
}

/// The parts of ` <1><2d>: Abbrev Number: 2 (DW_TAG_base_type)`.
fn heading(line: &str) -> Option<(usize, &str, &str)> {
    let (depth, rest) = line.trim().strip_prefix('<')?.split_once("><")?;
    let (offset, rest) = rest.split_once('>')?;
    let tag = rest.split_once("(DW_TAG_")?.1.strip_suffix(')')?;
    Some((depth.parse().ok()?, offset, tag))
}

/// The name and the value in `<2e> DW_AT_name : (indirect string, offset: 0x5): size_t`.
fn attribute(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once("DW_AT_")?.1.split_once(':')?;
    Some((name.trim(), value.rsplit("): ").next()?.trim()))
}
