//! One management datagram and its common header.

use std::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::field::Field;
use crate::{AttributeId, Class, Kind, Method, Status};

/// A fixed run of wire bytes, which can be viewed in place or owned.
/// [`layout!`](crate::layout) declares one.
pub trait Layout: FromBytes + IntoBytes + KnownLayout + Immutable + Unaligned + Copy {}

/// A layout that is an attribute of one class.
pub trait Attribute: Layout {
    /// Its class. Subnet-management attributes name the LID-routed one.
    const CLASS: Class;
    /// Its number.
    const ID: AttributeId;
    /// The vendor whose attribute it is, in a class from 0x30 to 0x4F. Its requests carry this.
    const OUI: Option<u32> = None;
    /// Where it starts in a MAD.
    const OFFSET: usize = Self::CLASS.data_offset();
}

/// A management datagram, in network byte order. Its header is that of IBA 13.4.3.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(transparent)]
pub struct Mad([u8; Mad::SIZE]);

const DIRECTION_BIT: u16 = 0x8000;

impl Mad {
    /// The length of every MAD.
    pub const SIZE: usize = 256;
    /// The length of the common header.
    pub const HEADER_SIZE: usize = 24;
    /// The only base version on InfiniBand.
    pub const BASE_VERSION: u8 = 1;
    /// All zeros.
    pub const ZERO: Mad = Mad([0; Mad::SIZE]);

    /// A MAD with this header, the class's current version and no data.
    #[inline]
    pub fn new(class: Class, method: Method, attribute: AttributeId) -> Mad {
        let mut mad = Mad::ZERO;
        mad.set_header(class, method, attribute);
        mad
    }

    /// Sets the base version, the class and its current version, the method and the attribute.
    #[inline]
    pub fn set_header(&mut self, class: Class, method: Method, attribute: AttributeId) {
        let version = class.current_version();
        self.put(0, [Mad::BASE_VERSION, class.0, version, method.0]);
        self.set_attribute_id(attribute);
    }

    /// Like [`Mad::set_header`], with the class, id and OUI of `A`.
    #[inline]
    pub fn set_header_for<A: Attribute>(&mut self, method: Method) {
        self.set_header(A::CLASS, method, A::ID);
        if let Some(oui) = A::OUI {
            self.set_oui(oui);
        }
    }

    /// Takes the bytes as they are.
    #[inline]
    pub const fn from_bytes(bytes: [u8; Mad::SIZE]) -> Mad {
        Mad(bytes)
    }

    /// Like assignment, but in halves, which the compiler copies inline rather than by a call.
    #[inline(always)]
    pub fn copy_from(&mut self, other: &Mad) {
        let halves = self.0.as_chunks_mut::<{ Mad::SIZE / 2 }>().0.iter_mut();
        for (half, source) in halves.zip(other.0.as_chunks().0) {
            *half = *source;
        }
    }

    /// All the bytes.
    #[inline]
    pub const fn bytes(&self) -> &[u8; Mad::SIZE] {
        &self.0
    }

    /// All the bytes, to change.
    #[inline]
    pub const fn bytes_mut(&mut self) -> &mut [u8; Mad::SIZE] {
        &mut self.0
    }

    #[inline]
    fn put<const N: usize>(&mut self, offset: usize, bytes: [u8; N]) {
        self.0[offset..offset + N].copy_from_slice(&bytes);
    }

    /// The version of the common header.
    #[inline]
    pub const fn base_version(&self) -> u8 {
        self.0[0]
    }

    /// The management class.
    #[inline]
    pub const fn class(&self) -> Class {
        Class(self.0[1])
    }

    /// Sets the management class.
    #[inline]
    pub const fn set_class(&mut self, class: Class) {
        self.0[1] = class.0;
    }

    /// The version of the class.
    #[inline]
    pub const fn class_version(&self) -> u8 {
        self.0[2]
    }

    /// Sets the version of the class.
    #[inline]
    pub const fn set_class_version(&mut self, version: u8) {
        self.0[2] = version;
    }

    /// The method.
    #[inline]
    pub const fn method(&self) -> Method {
        Method(self.0[3])
    }

    /// Sets the method.
    #[inline]
    pub const fn set_method(&mut self, method: Method) {
        self.0[3] = method.0;
    }

    #[inline]
    fn direction_mask(&self) -> u16 {
        if self.class() == Class::SUBNET_DIRECTED {
            DIRECTION_BIT
        } else {
            0
        }
    }

    /// The status, without a directed route's direction bit.
    #[inline]
    pub fn status(&self) -> Status {
        Status(u16::read(&self.0, 32, 16) & !self.direction_mask())
    }

    /// Sets the status, keeping a directed route's direction bit.
    #[inline]
    pub fn set_status(&mut self, status: Status) {
        let direction = u16::read(&self.0, 32, 16) & self.direction_mask();
        self.put(4, (status.0 | direction).to_be_bytes());
    }

    layout! { @fields
        /// The transaction id.
        tid: u64 = 64, 64;
        /// The number of the attribute.
        attribute_id: AttributeId = 128, 16;
        /// The attribute modifier.
        modifier: u32 = 160, 32;
        /// The M_Key, B_Key or vendor key, in the classes that have one after the header.
        key: u64 = 192, 64;
    }

    /// The vendor's OUI, if the class has one.
    #[inline]
    pub fn oui(&self) -> Option<u32> {
        self.class().has_oui().then(|| u32::read(&self.0, 296, 24))
    }

    /// Sets the OUI of a class in vendor range 2.
    #[inline]
    pub fn set_oui(&mut self, oui: u32) {
        self.put(36, (oui & 0xff_ffff).to_be_bytes());
    }

    /// Whether this is a request, a response or neither.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self.method() {
            Method::TRAP_REPRESS => Kind::Response,
            Method::SEND if self.class() != Class::BASEBOARD => Kind::Message,
            Method::SEND if self.modifier() & 1 == 1 => Kind::Response,
            // A Send with the response bit: no such method exists.
            Method(0x83) => Kind::Message,
            method if method.has_response_bit() => Kind::Response,
            _ => Kind::Request,
        }
    }

    /// Turns this request into its response, in place, keeping the rest of its bytes.
    #[inline(always)]
    pub fn make_response(&mut self, status: Status) {
        if self.method() == Method::SEND {
            self.0[23] |= 1;
        }
        self.set_method(self.method().answer());
        self.put(4, (status.0 | self.direction_mask()).to_be_bytes());
    }

    /// The class's data area.
    #[inline]
    pub fn data(&self) -> &[u8] {
        let end = if self.class().is_subnet_management() {
            128
        } else {
            Mad::SIZE
        };
        &self.0[self.class().data_offset()..end]
    }

    /// The class's data area, to change.
    #[inline]
    pub fn data_mut(&mut self) -> &mut [u8] {
        let (start, length) = (self.class().data_offset(), self.data().len());
        &mut self.0[start..start + length]
    }

    /// The bytes where `A` lies, as an `A`. The header is not consulted.
    #[inline]
    pub fn attribute<A: Attribute>(&self) -> &A {
        const { assert!(A::OFFSET + size_of::<A>() <= Mad::SIZE) };
        self.view(A::OFFSET)
    }

    /// The bytes where `A` lies, to change.
    #[inline]
    pub fn attribute_mut<A: Attribute>(&mut self) -> &mut A {
        const { assert!(A::OFFSET + size_of::<A>() <= Mad::SIZE) };
        self.view_mut(A::OFFSET)
    }

    /// The start of the class's data area as an `L`: for attributes that all classes share.
    #[inline]
    pub fn data_as<L: Layout>(&self) -> &L {
        const { assert!(size_of::<L>() <= 192) };
        self.view(self.class().data_offset())
    }

    /// The start of the class's data area as an `L`, to change.
    #[inline]
    pub fn data_as_mut<L: Layout>(&mut self) -> &mut L {
        const { assert!(size_of::<L>() <= 192) };
        self.view_mut(self.class().data_offset())
    }

    #[inline]
    pub(crate) fn view<L: Layout>(&self, offset: usize) -> &L {
        let view = L::ref_from_prefix(&self.0[offset..]).ok();
        view.expect("callers check the size at compile time").0
    }

    #[inline]
    pub(crate) fn view_mut<L: Layout>(&mut self, offset: usize) -> &mut L {
        let view = L::mut_from_prefix(&mut self.0[offset..]).ok();
        view.expect("callers check the size at compile time").0
    }
}

impl Default for Mad {
    fn default() -> Mad {
        Mad::ZERO
    }
}

impl fmt::Debug for Mad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mad")
            .field("class", &format_args!("{}", self.class()))
            .field("method", &format_args!("{}", self.method()))
            .field("status", &format_args!("{:#06x}", self.status().0))
            .field("tid", &format_args!("{:#x}", self.tid()))
            .field("attribute", &format_args!("{}", self.attribute_id()))
            .field("modifier", &format_args!("{:#x}", self.modifier()))
            .finish_non_exhaustive()
    }
}
