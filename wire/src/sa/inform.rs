//! The notices that MADs carry, and which of them a subscription asks for.

use crate::{Gid, InformInfo, Lid, Mad, Notice};

const ANY: u16 = 0xffff;
const ANY_PRODUCER: u32 = 0xff_ffff;
/// About a second.
const RESPONSE_TIME_VALUE: u8 = 18;

impl Notice {
    /// The notice in a Trap or a Report. That of an SMP has zero for the issuer's GID.
    pub fn of(mad: &Mad) -> Notice {
        let (mut notice, data) = (Notice::default(), mad.data());
        let length = data.len().min(Notice::SIZE);
        notice.bytes_mut()[..length].copy_from_slice(&data[..length]);
        notice
    }
}

impl InformInfo {
    /// A subscription to every generic notice, from any port.
    pub fn all_generic() -> InformInfo {
        let mut info = InformInfo::all_vendor();
        info.set_is_generic(1);
        info
    }

    /// A subscription to every vendor's notices, from any port.
    pub fn all_vendor() -> InformInfo {
        let mut info = InformInfo::default();
        info.set_lid_range_begin(Lid(ANY));
        info.set_subscribe(1);
        info.set_notice_type(ANY);
        info.set_trap_number(ANY);
        info.set_response_time_value(RESPONSE_TIME_VALUE);
        info.set_producer_type(ANY_PRODUCER);
        info
    }

    /// A subscription to the generic trap `number`, from any port.
    pub fn trap(number: u16) -> InformInfo {
        let mut info = InformInfo::all_generic();
        info.set_trap_number(number);
        info
    }

    /// Whether the subscription asks for `notice`. Its GID and LIDs are those of the issuer.
    pub fn covers(&self, notice: &Notice) -> bool {
        let (first, last) = (self.lid_range_begin(), self.lid_range_end());
        let covers_issuer = if self.gid() == Gid::default() {
            first == Lid(ANY) || (first..=last.max(first)).contains(&notice.issuer_lid())
        } else {
            self.gid() == notice.issuer_gid()
        };
        covers_issuer
            && (self.is_generic() != 0) == notice.is_generic()
            && [ANY, notice.notice_type().into()].contains(&self.notice_type())
            && [ANY, notice.trap_number()].contains(&self.trap_number())
            && [ANY_PRODUCER, notice.producer_type()].contains(&self.producer_type())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Guid;

    #[test]
    fn each_field_narrows_a_subscription() {
        let mut notice = Notice::generic(1, 2, 128, Lid(5));
        notice.set_issuer_gid(Gid::new(1, Guid(5)));
        let covers = |change: &dyn Fn(&mut InformInfo)| {
            let mut info = InformInfo::all_generic();
            change(&mut info);
            info.covers(&notice)
        };
        for (is_right, off) in [(true, 0), (false, 1)] {
            assert_eq!(covers(&|i| i.set_is_generic(1 - off as u8)), is_right);
            assert_eq!(covers(&|i| i.set_notice_type(1 + off)), is_right);
            assert_eq!(
                covers(&|i| i.set_producer_type(2 + u32::from(off))),
                is_right
            );
            assert_eq!(covers(&|i| i.set_trap_number(128 + off)), is_right);
            assert_eq!(covers(&|i| i.set_lid_range_begin(Lid(5 - off))), is_right);
            assert_eq!(
                covers(&|i| i.set_gid(Gid::new(1, Guid(5 + u64::from(off))))),
                is_right
            );
        }
        assert!(covers(&|i| {
            i.set_lid_range_begin(Lid(2));
            i.set_lid_range_end(Lid(5));
        }));
    }
}
