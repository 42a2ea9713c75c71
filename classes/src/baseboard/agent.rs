//! The baseboard agent.

use std::ops::{Range, RangeInclusive};

use madrigal_gsi::{Agent, Verdict};
use madrigal_wire::{
    Attribute, AttributeId, BKeyInfo, Class, Completion, Dialect, FirmwareVersion, Guid, Mad,
    Method, Status, VpdCommand, VpdDevice, VpdReply,
};

use crate::answering::{DEFAULT_FIRMWARE, reply, screen};

use super::command::{dialect_of, refusal_status};
use super::memory::Memory;

/// Serves VPD in both dialects, BKeyInfo and ClassPortInfo.
///
/// It has a module and a chassis memory of 64 KiB each, which start with a firmware version, a
/// serial number made from the GUID and sensor records. Only the pages written take memory.
///
/// Once a B_Key is set, a Set or Send without it is dropped and counted. So is a Get while the key
/// is protected, except that a Get of BKeyInfo or ClassPortInfo is answered, with the key hidden.
/// The lease period is stored but never runs out.
#[derive(Clone, Debug)]
pub struct BaseboardAgent {
    memory: Memory,
    only: Option<Dialect>,
    key: BKeyInfo,
    protected: Vec<(VpdDevice, RangeInclusive<u16>)>,
}

impl BaseboardAgent {
    /// The agent of the node `guid`, with no key and nothing write-protected.
    pub fn new(guid: Guid) -> BaseboardAgent {
        BaseboardAgent {
            memory: Memory::new(guid, DEFAULT_FIRMWARE),
            only: None,
            key: BKeyInfo::default(),
            protected: Vec::new(),
        }
    }

    /// Starts with this firmware version.
    #[must_use]
    pub fn with_firmware(mut self, firmware: FirmwareVersion) -> BaseboardAgent {
        self.memory.firmware = firmware;
        self
    }

    /// Speaks `dialect` alone, and drops VPD commands in the other.
    #[must_use]
    pub fn with_dialect(mut self, dialect: Dialect) -> BaseboardAgent {
        self.only = Some(dialect);
        self
    }

    /// Starts with this B_Key. With `protect`, Gets need it too.
    #[must_use]
    pub fn with_key(mut self, key: u64, protect: bool) -> BaseboardAgent {
        self.key.set_key(key);
        self.key.set_protect(protect);
        self
    }

    /// Refuses every write that touches these offsets of `device`.
    #[must_use]
    pub fn with_write_protection(
        mut self,
        device: VpdDevice,
        offsets: RangeInclusive<u16>,
    ) -> BaseboardAgent {
        self.protected.push((device, offsets));
        self
    }

    /// Puts `bytes` in a memory, write-protected or not.
    ///
    /// # Errors
    /// If there is no such device, or the bytes pass its end.
    pub fn load(&mut self, device: VpdDevice, offset: u16, bytes: &[u8]) -> Result<(), Completion> {
        let span = Memory::span(device, offset, bytes.len())?;
        self.memory.write(device, span.start, bytes);
        Ok(())
    }

    /// Whether `mad` passes the key check. A failure is counted.
    fn admits(&mut self, mad: &Mad) -> bool {
        let open = self.key.key() == 0 || (mad.method() == Method::GET && !self.key.protect());
        let admitted = open || self.key.key() == mad.key();
        if !admitted {
            self.key
                .set_violations(self.key.violations().saturating_add(1));
        }
        admitted
    }

    fn key_info(&mut self, mad: &mut Mad, admitted: bool) -> Verdict {
        if mad.method() == Method::SET {
            self.key = *mad.attribute();
        }
        let info = mad.attribute_mut::<BKeyInfo>();
        *info = self.key;
        if !admitted {
            info.set_key(0);
        }
        reply(mad, Ok(()))
    }

    fn vpd(&mut self, mad: &mut Mad) -> Verdict {
        let is_write = mad.attribute_id() == AttributeId::WRITE_VPD;
        let dialect = dialect_of(mad.method());
        if self.only.is_some_and(|only| only != dialect) {
            return Verdict::Ignore;
        }
        if dialect == Dialect::GetSet && is_write != (mad.method() == Method::SET) {
            return reply(mad, Err(Status::UNSUPPORTED_ATTRIBUTE));
        }
        let command = mad.data_as_mut::<VpdCommand>();
        let outcome = if is_write {
            self.write(command, dialect).map(|()| 0)
        } else {
            self.read(command, dialect)
        };
        match dialect {
            Dialect::Send => complete(mad, outcome),
            Dialect::GetSet => reply(mad, outcome.map(drop).map_err(refusal_status)),
        }
    }

    /// Puts the bytes asked for in `command`, and returns their number.
    fn read(&self, command: &mut VpdCommand, dialect: Dialect) -> Result<usize, Completion> {
        let (device, span) = (command.device(), span_of(command, dialect.max_read())?);
        self.memory
            .read(device, span.start, &mut command.data_mut()[..span.len()]);
        Ok(span.len())
    }

    fn write(&mut self, command: &VpdCommand, dialect: Dialect) -> Result<(), Completion> {
        let (device, span) = (command.device(), span_of(command, dialect.max_write())?);
        let guards = |(guarded, offsets): &(VpdDevice, RangeInclusive<u16>)| {
            let (first, last) = (usize::from(*offsets.start()), usize::from(*offsets.end()));
            *guarded == device && span.start.max(first) < span.end.min(last + 1)
        };
        if self.protected.iter().any(guards) {
            return Err(Completion::WriteProtected);
        }
        self.memory
            .write(device, span.start, &command.data()[..span.len()]);
        Ok(())
    }
}

fn span_of(command: &VpdCommand, most: usize) -> Result<Range<usize>, Completion> {
    let length = usize::from(command.byte_count());
    if length > most {
        return Err(Completion::IllegalByteCount);
    }
    Memory::span(command.device(), command.offset(), length)
}

/// Answers a Send, with so many bytes of its command's data or with a failure.
fn complete(mad: &mut Mad, outcome: Result<usize, Completion>) -> Verdict {
    let command = mad.data_as::<VpdCommand>();
    let data = &command.data()[..outcome.unwrap_or(0)];
    let completion = outcome.err().unwrap_or(Completion::Ok);
    let answer = VpdReply::new(command.sequence(), completion, data);
    *mad.data_as_mut() = answer.expect("a read is checked against the dialect's limit");
    reply(mad, Ok(()))
}

impl Agent for BaseboardAgent {
    fn answer(&mut self, mad: &mut Mad) -> Verdict {
        if let Some(verdict) = screen(mad, &[Class::BASEBOARD]) {
            return verdict;
        }
        let admitted = self.admits(mad);
        match (mad.method(), mad.attribute_id()) {
            (Method::GET, BKeyInfo::ID) => self.key_info(mad, admitted),
            (Method::GET, AttributeId::CLASS_PORT_INFO) => {
                mad.make_class_port_info();
                reply(mad, Ok(()))
            }
            _ if !admitted => Verdict::Ignore,
            (Method::SET, BKeyInfo::ID) => self.key_info(mad, admitted),
            (_, AttributeId::READ_VPD | AttributeId::WRITE_VPD) => self.vpd(mad),
            (Method::SEND, _) => complete(mad, Err(Completion::Unsupported)),
            _ => reply(mad, Err(Status::UNSUPPORTED_ATTRIBUTE)),
        }
    }
}
