//! The free-text ids, modules and port names of ibsim's dialect.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::limits::MAX_NODES;
use crate::{NodeId, PortId};

use super::rate::Masks;
use super::report::Place;

/// More than a sound file can use, with a name for each node and for several of its ports.
const MAX_NAMES: usize = 2 * MAX_NODES;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Undefined,
    Node(NodeId),
    Port(PortId, Masks, Place),
}

/// Numbers each name at its first mention, since peers may be defined later.
#[derive(Default)]
pub(super) struct Names {
    module: Vec<u8>,
    meanings: IndexMap<Box<[u8]>, Meaning, RandomState>,
}

impl Names {
    pub fn set_module(&mut self, module: &[u8]) {
        module.clone_into(&mut self.module);
    }

    /// `module#id` for a node and `module@name` for a port, unless `name` says its module itself.
    pub fn qualified(&self, name: &[u8]) -> Vec<u8> {
        if name.starts_with(b"@") {
            [&self.module, name].concat()
        } else if self.module.is_empty() || memchr::memchr2(b'#', b'@', name).is_some() {
            name.to_vec()
        } else {
            [&self.module, &b"#"[..], name].concat()
        }
    }

    pub fn number(&mut self, name: &[u8]) -> Result<u32, String> {
        let name = self.qualified(name).into();
        let entry = self.meanings.entry(name);
        let number = entry.index();
        if number == MAX_NAMES {
            return Err(format!("more than the limit of {MAX_NAMES} names"));
        }
        entry.or_insert(Meaning::Undefined);
        Ok(number as u32)
    }

    pub fn meaning(&self, number: u32) -> Meaning {
        self.meanings[number as usize]
    }

    pub fn define(&mut self, number: u32, meaning: Meaning) {
        self.meanings[number as usize] = meaning;
    }

    pub fn text(&self, number: u32) -> &[u8] {
        let entry = self.meanings.get_index(number as usize);
        entry.map_or(&[], |(text, _)| text)
    }
}

#[test]
fn a_full_table_refuses_only_new_names() {
    let mut names = Names::default();
    for number in 0..524_288_u32 {
        assert_eq!(names.number(number.to_string().as_bytes()), Ok(number));
    }
    assert_eq!(names.number(b"7"), Ok(7));
    assert!(names.number(b"new").unwrap_err().contains("524288 names"));
}
