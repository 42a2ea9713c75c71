//! The management keys of a fabric.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use madrigal_device::lock;
use madrigal_wire::{Class, Guid, Lid};

use super::key_files::{Folder, KeyFileError, KeyFiles};

/// The keys that a dispatcher puts into its requests, unless they have one of their own.
///
/// A key from the subnet manager's files comes before the one for the whole fabric. It never prints.
///
/// ```
/// use madrigal_gsi::{Keys, Options};
///
/// let options = Options::default().keys(Keys::default().m_key(0xabcde));
/// assert!(!format!("{options:?}").contains("703710"));
/// ```
#[derive(Clone, Default, derive_more::Debug)]
#[debug("Keys {{ .. }}")]
#[must_use]
pub struct Keys {
    common: CommonKeys,
    folder: Option<Arc<Mutex<Folder>>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct CommonKeys {
    management: u64,
    vendor: u64,
    performance: u64,
    administration: u64,
}

impl Keys {
    /// The M_Key, which subnet management needs.
    pub fn m_key(mut self, key: u64) -> Keys {
        self.common.management = key;
        self
    }

    /// The key of the vendor classes 0x09 and 0x0A.
    pub fn vendor_key(mut self, key: u64) -> Keys {
        self.common.vendor = key;
        self
    }

    /// The key of the performance class.
    pub fn performance_key(mut self, key: u64) -> Keys {
        self.common.performance = key;
        self
    }

    /// The key that makes the subnet administrator trust a request.
    pub fn sa_key(mut self, key: u64) -> Keys {
        self.common.administration = key;
        self
    }

    /// Takes keys by port from the subnet manager's `guid2mkey`, `guid2vskey` and `guid2pmkey` in
    /// `folder`. Its `neighbors` says where a directed route ends, and its `guid2lid` who has a LID.
    /// The files are read again when they change.
    ///
    /// # Errors
    /// If the folder has none of the files of keys, or one cannot be read.
    pub fn from_folder(mut self, folder: impl Into<PathBuf>) -> Result<Keys, KeyFileError> {
        self.folder = Some(Arc::new(Mutex::new(Folder::open(folder.into())?)));
        Ok(self)
    }

    /// Whether there is an M_Key for any port.
    pub fn has_m_key(&self) -> bool {
        self.common.management != 0 || !self.current().files.management.is_empty()
    }

    /// Whether some keys go by port, so that a request by LID needs the port's GUID.
    pub fn are_by_port(&self) -> bool {
        self.folder.is_some()
    }

    /// The keys as the files have them now.
    pub(crate) fn current(&self) -> KeyTables {
        KeyTables {
            common: self.common,
            files: (self.folder.as_ref()).map_or_else(Arc::default, |it| lock(it).current()),
        }
    }
}

/// The keys at one moment.
#[derive(Default)]
pub(crate) struct KeyTables {
    common: CommonKeys,
    files: Arc<KeyFiles>,
}

impl KeyTables {
    pub fn is_empty(&self) -> bool {
        self.common == CommonKeys::default() && self.files.has_no_keys()
    }

    /// The key of `class` at `port`, or 0.
    pub fn of(&self, class: Class, port: Option<Guid>) -> u64 {
        let (by_port, common) = match class {
            _ if class.is_subnet_management() => (&self.files.management, self.common.management),
            Class::PERFORMANCE => (&self.files.performance, self.common.performance),
            Class::VENDOR_09 | Class::VENDOR_0A => (&self.files.vendor, self.common.vendor),
            _ => return 0,
        };
        *port.and_then(|port| by_port.get(&port)).unwrap_or(&common)
    }

    pub fn sa_key(&self) -> u64 {
        self.common.administration
    }

    /// The port that the subnet manager has given this base LID.
    pub fn owner_of(&self, lid: Lid) -> Option<Guid> {
        self.files.owners.get(&lid).copied()
    }

    /// The port that a directed route leads to, by the cables that the subnet manager last saw.
    pub fn end_of(&self, start: Guid, hops: &[u8]) -> Option<Guid> {
        let next = |at, &port| self.files.neighbors.get(&(at, port)).copied();
        hops.iter().try_fold(start, next)
    }
}
