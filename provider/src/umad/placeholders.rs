//! Keeps the kernel waiting for the response to an RMPP request.
//!
//! The kernel hands over a single-packet response only while a send with its TID waits for one.
//! It also takes each acknowledgement for such a response, which ends that wait. So the last
//! segment is preceded by copies that wait as it does, but reach nobody.

#![forbid(unsafe_code)]

use madrigal_wire::RmppHeader;

use super::held::Outgoing;

/// The highest queue pair number short of multicast's. An adapter hands out the lowest first,
/// and silently drops a datagram for one that does not exist.
const NO_QUEUE_PAIR: u32 = 0xff_fffe;

/// How many acknowledgements may still be on their way. Linux has one out at a time, and
/// madrigal four.
const MOST_ACKNOWLEDGEMENTS: u32 = 8;

/// How many [placeholders](placeholder) must go before `outgoing`.
#[inline]
pub fn needed(outgoing: &Outgoing) -> u32 {
    let mad = &outgoing.datagram.mad;
    if outgoing.timeout_ms == 0 || !mad.class().has_rmpp() {
        return 0;
    }
    let header = RmppHeader::parse(mad);
    if header.active && header.last {
        header.segment.min(MOST_ACKNOWLEDGEMENTS)
    } else {
        0
    }
}

pub fn placeholder(last_segment: &Outgoing) -> Outgoing {
    let mut placeholder = *last_segment;
    placeholder.datagram.address.qp = NO_QUEUE_PAIR;
    placeholder.datagram.mad.data_mut().fill(0);
    placeholder
}

#[test]
fn at_most_eight_acknowledgements_are_covered() {
    use madrigal_wire::{Class, RmppType};

    let needed_by = |segment| {
        let mut outgoing = Outgoing {
            timeout_ms: 1,
            ..Outgoing::default()
        };
        outgoing.datagram.mad.set_class(Class::SUBNET_ADMIN);
        let mut header = RmppHeader::new(RmppType::DATA);
        (header.last, header.segment) = (true, segment);
        header.emit(&mut outgoing.datagram.mad);
        needed(&outgoing)
    };
    assert_eq!([7, 8, 9].map(needed_by), [7, 8, 8]);
}
