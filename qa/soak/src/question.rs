//! The question that the workers ask, and how its answer is traced to its one request.
//!
//! Every request has the same class, attribute and modifier, so only its TID and its destination
//! tell the dispatcher one from another. The data holds a serial number that the dispatcher does
//! not look at, and the answer repeats it beside the LID of the node that answered.

use madrigal::{AttributeId, Class, Lid, Mad, Method, Status};

pub const CLASS: Class = Class(0x0b);
pub const FABRIC: &str = "fat-tree:36";

/// Few, so that a TID that comes round again often goes to the same node.
pub const TARGETS: [Lid; 4] = [Lid(19), Lid(20), Lid(21), Lid(22)];
/// One target sometimes redirects to this other node.
pub const DEPUTY: (Lid, Lid) = (Lid(22), Lid(23));

const SERIAL: usize = 32;
const SIGNATURE: usize = 40;

/// Unique in a run. The top byte names the worker, or is 0 for a passing visitor's port.
pub type Serial = u64;

pub fn ask(serial: Serial) -> Mad {
    let mut mad = Mad::new(CLASS, Method::GET, AttributeId(0x50));
    set_serial(&mut mad, serial);
    mad
}

pub fn serial(mad: &Mad) -> Serial {
    Serial::from_be_bytes(*mad.bytes()[SERIAL..].first_chunk().unwrap())
}

pub fn set_serial(mad: &mut Mad, serial: Serial) {
    mad.bytes_mut()[SERIAL..SIGNATURE].copy_from_slice(&serial.to_be_bytes());
}

pub fn answer(mad: &mut Mad, node: Lid) {
    mad.bytes_mut()[SIGNATURE..][..2].copy_from_slice(&node.0.to_be_bytes());
    mad.make_response(Status::OK);
}

pub fn is_answer(mad: &Mad, to: Serial, asked: Lid) -> bool {
    let signer = Lid(u16::from_be_bytes(
        *mad.bytes()[SIGNATURE..].first_chunk().unwrap(),
    ));
    serial(mad) == to && (signer == asked || (asked, signer) == DEPUTY)
}
