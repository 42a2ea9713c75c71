//! Where agents have asked to be reached instead.

use foldhash::HashMap;
use madrigal_device::{Address, Grh};
use madrigal_wire::{Class, ClassPortInfo, Gid, Lid};

use crate::Request;

/// The most redirects that one request follows.
pub const MAX_HOPS: u8 = 4;

/// Past this many, all are forgotten and learnt again.
const MAX_REMEMBERED: usize = 1 << 18;

const MEMBERSHIP_BIT: u16 = 0x8000;

type Agent = (Class, Option<u32>, Lid, u32, Option<Gid>);

pub struct Redirects {
    targets: HashMap<Agent, Address>,
    pkeys: Vec<u16>,
}

fn agent(request: &Request) -> Agent {
    let Address { lid, qp, grh, .. } = request.address;
    let gid = grh.map(|grh| grh.gid);
    (request.mad.class(), request.mad.oui(), lid, qp, gid)
}

impl Redirects {
    /// `pkeys` is the local port's P_Key table.
    pub fn new(pkeys: Vec<u16>) -> Redirects {
        Redirects {
            targets: HashMap::default(),
            pkeys,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    pub fn recall(&self, request: &Request) -> Option<Address> {
        self.targets.get(&agent(request)).copied()
    }

    pub fn remember(&mut self, request: &Request, target: Address) {
        if self.targets.len() >= MAX_REMEMBERED {
            self.targets.clear();
        }
        self.targets.insert(agent(request), target);
    }

    pub fn forget(&mut self, request: &Request) {
        self.targets.remove(&agent(request));
    }

    /// The address that `info`, received from `asked`, redirects to.
    pub fn target(&self, asked: &Address, info: &ClassPortInfo) -> Result<Address, &'static str> {
        let mut target = *asked;
        (target.qp, target.qkey) = (info.redirect_qp(), info.redirect_q_key());
        target.sl = info.redirect_sl();
        let (lid, gid) = (info.redirect_lid(), info.redirect_gid());
        if gid != Gid::default() {
            let mut grh = asked.grh.unwrap_or(Grh::new(gid));
            (grh.gid, grh.flow_label) = (gid, info.redirect_flow_label());
            grh.traffic_class = info.redirect_traffic_class();
            target.grh = Some(grh);
        }
        match lid {
            // Only RoCE, which has no LIDs, can go to a GID without asking for a path.
            Lid(0) if gid != Gid::default() && asked.lid != Lid(0) => {
                return Err("it names a GID but no LID");
            }
            Lid(0) => {}
            lid if lid.is_unicast() => target.lid = lid,
            _ => return Err("its LID is not unicast"),
        }
        if target.qp == 0 {
            return Err("it names QP 0");
        }
        let partition = info.redirect_p_key() & !MEMBERSHIP_BIT;
        let is_wanted = |pkey: &u16| pkey & !MEMBERSHIP_BIT == partition;
        let present = self.pkeys.get(usize::from(asked.pkey_index));
        if partition != 0 && !present.is_some_and(is_wanted) {
            let index = self.pkeys.iter().position(is_wanted);
            target.pkey_index = index.ok_or("the local port lacks its P_Key")? as u16;
        }
        Ok(target)
    }
}
