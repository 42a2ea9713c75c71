//! A received chain as one run of bytes.

#![forbid(unsafe_code)]

use super::abi::{Dgrm, FRAME_SIZE, GRH_SIZE};
use super::order::{self, rmpp};
use super::store::{Origin, Store};

impl Store {
    /// Shows `each` the GRH and the first segment, then the data of the others, and gives the
    /// number of bytes. `None` unless the client holds all of a chain whose lengths agree.
    pub fn coalesce(
        &mut self,
        list: *mut Dgrm,
        class_header: usize,
        mut each: impl FnMut(&[u8]),
    ) -> Option<usize> {
        let head = self.held(list)?;
        let slot = &mut self.slots[head];
        let Origin::Received { is_segment } = slot.origin else {
            return None;
        };
        if !is_segment {
            each(slot.element.frame());
            return Some(FRAME_SIZE);
        }
        let mut payload_left = order::word(&slot.element.frame()[GRH_SIZE..], rmpp::LENGTH);
        let (mut next, mut total) = (list, 0);
        for number in 1..=payload_left.div_ceil(rmpp::PAYLOAD).max(1) {
            let index = self.held(next)?;
            let element = &mut self.slots[index].element;
            next = element.header().next;
            let (frame, payload) = (element.frame(), payload_left.min(rmpp::PAYLOAD));
            if order::word(&frame[GRH_SIZE..], rmpp::SEGMENT) != number || payload < class_header {
                return None;
            }
            let payload_at = GRH_SIZE + rmpp::END;
            let repeated = payload_at + class_header;
            let start = if number == 1 { 0 } else { repeated };
            let bytes = &frame[start..payload_at + payload];
            each(bytes);
            total += bytes.len();
            payload_left -= payload;
        }
        Some(total)
    }
}
