//! The status word of a response.

use std::fmt;

/// A response's status, without the direction bit of directed-route SMPs. IBA 13.4.7.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Status(pub u16);

impl Status {
    /// Success.
    pub const OK: Status = Status(0);
    /// The request was discarded; try later.
    pub const BUSY: Status = Status(0x0001);
    /// Ask again at the address in the response's ClassPortInfo.
    pub const REDIRECT: Status = Status(0x0002);
    /// The base version, class or class version is not supported.
    pub const UNSUPPORTED_VERSION: Status = Status(0x0004);
    /// The method is not supported.
    pub const UNSUPPORTED_METHOD: Status = Status(0x0008);
    /// The pair of method and attribute is not supported.
    pub const UNSUPPORTED_ATTRIBUTE: Status = Status(0x000c);
    /// A value in the attribute or the modifier is invalid.
    pub const INVALID_VALUE: Status = Status(0x001c);

    /// Whether the request succeeded.
    #[inline]
    pub const fn is_ok(self) -> bool {
        self.0 == 0
    }

    /// Whether the busy bit is set.
    #[inline]
    pub const fn is_busy(self) -> bool {
        self.0 & Self::BUSY.0 != 0
    }

    /// Whether the redirect bit is set.
    #[inline]
    pub const fn is_redirect(self) -> bool {
        self.0 & Self::REDIRECT.0 != 0
    }

    /// Bits 4:2 alone, for comparing with the constants.
    #[inline]
    pub const fn code(self) -> Status {
        Status(self.0 & 0x001c)
    }

    /// Whether the agent lacks the class, version, method or attribute.
    pub const fn is_unsupported(self) -> bool {
        matches!(self.code().0, 0x0004 | 0x0008 | 0x000c)
    }

    /// The upper byte, whose meaning depends on the class.
    #[inline]
    pub const fn class_specific(self) -> u8 {
        (self.0 >> 8) as u8
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match self.code() {
            _ if self.is_ok() => "success",
            _ if self.is_busy() => "busy",
            _ if self.is_redirect() => "redirect",
            Status::UNSUPPORTED_VERSION => "unsupported class or version",
            Status::UNSUPPORTED_METHOD => "unsupported method",
            Status::UNSUPPORTED_ATTRIBUTE => "unsupported method and attribute",
            Status::INVALID_VALUE => "invalid value in the attribute or modifier",
            _ if self.0 & 0xff == 0 => "class-specific error",
            _ => "reserved status",
        };
        write!(f, "{meaning} (status {:#06x})", self.0)
    }
}
