//! The three ways in which a MAD carries an access register, as mstflint sends them.

use madrigal_gsi::{Destination, Request, RequestError, Response};
use madrigal_wire::{AttributeId, Class, Mad, Method, Register, Status, layout};

use crate::{ClassError, ClassErrorKind};

const BLOCKS: AttributeId = AttributeId(0x0051);
const TLV: AttributeId = AttributeId(0xff52);

/// Where a block's number lies, in two bytes.
const BLOCK_NUMBER: usize = 32;
const MAX_BLOCKS: usize = 16;
/// The status of a block of a register that the device lacks.
const NO_SUCH_REGISTER: Status = Status(0x0014);

layout! {
    /// The operation's TLV, and the header of the register's.
    struct Tlvs[20] {
        operation_type: u8 = 0, 5;
        operation_words: u16 = 5, 11;
        status: u8 = 17, 7;
        id: u16 = 32, 16;
        is_reply: bool = 48, 1;
        method: u8 = 49, 7;
        class: u8 = 56, 8;
        register_type: u8 = 128, 5;
        register_words: u16 = 133, 11;
    }
}

impl Tlvs {
    const OPERATION: u8 = 1;
    const REGISTER: u8 = 3;
    const QUERY: u8 = 1;

    /// The bytes of the register, if the TLVs are of the right kinds.
    fn length(&self) -> Option<usize> {
        let kinds = (self.operation_type(), self.register_type());
        let words = usize::from(self.register_words()).checked_sub(1)?;
        (kinds == (Tlvs::OPERATION, Tlvs::REGISTER)).then_some(4 * words)
    }
}

/// How a MAD carries an access register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegisterTransport {
    /// Gets in class 0x0A, of 220 bytes each.
    Blocks,
    /// A query of up to 204 bytes, inside a Set in class 0x0A.
    VendorTlv,
    /// A query of up to 44 bytes, inside an SMP that is a Set.
    SmpTlv,
}

/// Why a device does not give a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[non_exhaustive]
pub enum RegisterRefusal {
    /// It cannot answer now.
    #[display("the device stays busy")]
    Busy,
    /// It does not take this transport.
    #[display("the device has no register access for so many bytes")]
    Transport,
    /// It lacks the register.
    #[display("the device has no such register")]
    Register,
    /// It has nothing at this index, such as a port or a sensor.
    #[display("the device refuses the register's index")]
    Index,
}

impl RegisterTransport {
    /// In the order in which they are tried. Only the first needs no Set.
    pub const ALL: [RegisterTransport; 3] = [Self::Blocks, Self::VendorTlv, Self::SmpTlv];

    /// The transport of `mad`, if it is a register access to a device that has those.
    pub fn of(mad: &Mad) -> Option<RegisterTransport> {
        match (mad.class(), mad.attribute_id()) {
            (Class::VENDOR_0A, BLOCKS) => Some(Self::Blocks),
            (Class::VENDOR_0A, TLV) => Some(Self::VendorTlv),
            (class, TLV) if class.is_subnet_management() => Some(Self::SmpTlv),
            _ => None,
        }
    }

    /// Where the register lies in a MAD.
    pub(super) fn place(self) -> std::ops::Range<usize> {
        match self {
            Self::Blocks => 36..Mad::SIZE,
            Self::VendorTlv => 52..Mad::SIZE,
            Self::SmpTlv => 84..128,
        }
    }

    /// The most bytes of a register that it carries.
    pub fn capacity(self) -> usize {
        self.place().len() * if self == Self::Blocks { MAX_BLOCKS } else { 1 }
    }

    /// The request for one `block` of the register that `query` names. A TLV has only block 0.
    pub fn request(self, to: Destination, query: &Register, block: u16) -> Request {
        let mut mad = match self {
            Self::Blocks => Mad::new(Class::VENDOR_0A, Method::GET, BLOCKS),
            Self::VendorTlv => Mad::new(Class::VENDOR_0A, Method::SET, TLV),
            Self::SmpTlv => Mad::new(Class::SUBNET, Method::SET, TLV),
        };
        // Every block repeats the register's start, which has the index.
        let length = query.bytes().len().min(self.place().len());
        mad.bytes_mut()[self.place()][..length].copy_from_slice(&query.bytes()[..length]);
        if self == Self::Blocks {
            mad.set_modifier(query.id().into());
            mad.bytes_mut()[BLOCK_NUMBER..][..2].copy_from_slice(&block.to_be_bytes());
        } else {
            let mut tlvs = Tlvs::default();
            tlvs.set_operation_type(Tlvs::OPERATION);
            tlvs.set_operation_words(4);
            tlvs.set_id(query.id());
            tlvs.set_method(Tlvs::QUERY);
            tlvs.set_class(mad.class().0);
            tlvs.set_register_type(Tlvs::REGISTER);
            tlvs.set_register_words(1 + length.div_ceil(4) as u16);
            self.set_tlvs(&mut mad, tlvs);
        }
        Request::new(to, mad)
    }

    /// The bytes that the `answer` to a [`request`](Self::request) for `query` brings, or the device's refusal.
    ///
    /// # Errors
    ///
    /// If there is no answer, or it is damaged, short or of another register.
    pub fn contents<'a>(
        self,
        query: &Register,
        answer: Result<&'a Response, RequestError>,
    ) -> Result<Result<&'a [u8], RegisterRefusal>, ClassError> {
        let response = match answer {
            Ok(response) => response,
            Err(error) => {
                return match error.status().filter(|_| error.is_refusal()) {
                    Some(status) if status.is_unsupported() => Ok(Err(RegisterRefusal::Transport)),
                    Some(NO_SUCH_REGISTER) => Ok(Err(RegisterRefusal::Register)),
                    Some(Status::INVALID_VALUE) => Ok(Err(RegisterRefusal::Index)),
                    _ => Err(error.into()),
                };
            }
        };
        let (mad, tlvs) = (response.mad(), self.tlvs(response.mad()));
        let flaw = match tlvs.status() {
            _ if self == Self::Blocks => return Ok(Ok(&mad.bytes()[self.place()])),
            1 | 9 => return Ok(Err(RegisterRefusal::Busy)),
            2 | 3 | 5 | 6 => return Ok(Err(RegisterRefusal::Transport)),
            4 => return Ok(Err(RegisterRefusal::Register)),
            7 => return Ok(Err(RegisterRefusal::Index)),
            8.. => "reports a failure in the device",
            0 if tlvs.id() != query.id() => "names another register",
            0 if tlvs.length() < Some(query.bytes().len()) => "is too short",
            0 => return Ok(Ok(&mad.bytes()[self.place()])),
        };
        let source = (*response.source()).into();
        Err(ClassError::about(
            ClassErrorKind::Malformed(flaw),
            source,
            mad,
        ))
    }

    /// For an agent: the register that a request asks for, and which of its bytes. A write is refused.
    pub(super) fn asked(self, mad: &Mad) -> Result<(u16, std::ops::Range<usize>), RegisterRefusal> {
        let (tlvs, room) = (self.tlvs(mad), self.place().len());
        if self != Self::Blocks {
            let is_query = mad.method() == Method::SET && tlvs.method() == Tlvs::QUERY;
            let length = tlvs.length().filter(|&length| is_query && length <= room);
            return Ok((tlvs.id(), 0..length.ok_or(RegisterRefusal::Transport)?));
        }
        let number = [0, 1].map(|byte| mad.bytes()[BLOCK_NUMBER + byte]);
        match (
            usize::from(u16::from_be_bytes(number)),
            mad.modifier().try_into(),
        ) {
            _ if mad.method() != Method::GET => Err(RegisterRefusal::Transport),
            (_, Err(_)) => Err(RegisterRefusal::Register),
            (MAX_BLOCKS.., _) => Err(RegisterRefusal::Index),
            (block, Ok(id)) => Ok((id, block * room..(block + 1) * room)),
        }
    }

    /// For an agent: turns `mad` into the response that tells `outcome`.
    pub(super) fn respond(self, mad: &mut Mad, outcome: Result<(), RegisterRefusal>) {
        let (of_block, of_tlv) = match outcome {
            Ok(()) => (Status::OK, 0),
            Err(RegisterRefusal::Busy) => (Status::BUSY, 1),
            Err(RegisterRefusal::Register) => (NO_SUCH_REGISTER, 4),
            Err(RegisterRefusal::Transport) => (Status::UNSUPPORTED_ATTRIBUTE, 6),
            Err(RegisterRefusal::Index) => (Status::INVALID_VALUE, 7),
        };
        if self == Self::Blocks {
            return mad.make_response(of_block);
        }
        let mut tlvs = self.tlvs(mad);
        tlvs.set_is_reply(true);
        tlvs.set_status(of_tlv);
        self.set_tlvs(mad, tlvs);
        mad.make_response(Status::OK);
    }

    fn tlvs(self, mad: &Mad) -> Tlvs {
        let before = mad.bytes()[..self.place().start].last_chunk();
        Tlvs::from_bytes(*before.expect("the header and the key come first"))
    }

    fn set_tlvs(self, mad: &mut Mad, tlvs: Tlvs) {
        let end = self.place().start;
        mad.bytes_mut()[end - Tlvs::SIZE..end].copy_from_slice(tlvs.bytes());
    }
}

#[test]
fn a_query_begins_as_that_of_mstreg_does() {
    let query = Register::new(Register::MSGI, 0x80);
    let request = RegisterTransport::VendorTlv.request(madrigal_wire::Lid(1).into(), &query, 0);
    let words = [0x0804_0000_u32, 0x9021_010a, 0, 0, 0x1821_0000];
    assert_eq!(
        request.mad().bytes()[32..52],
        *words.map(u32::to_be_bytes).as_flattened()
    );
}
