//! The agents registered on a port, under the kernel's rules.

use madrigal_device::driver::Listen;
use madrigal_wire::{Class, Mad};
use nix::errno::Errno;

const MAX_AGENTS: usize = 32;
const FIRST_RESERVED_CLASS: u8 = 0x50;

/// What a program asks of an agent.
#[derive(Clone, Copy)]
pub struct Registration {
    pub class: Class,
    pub version: u8,
    /// Counts only in vendor range 2.
    pub oui: u32,
    /// Bit n asks for unsolicited method n.
    pub methods: u128,
    pub rmpp_version: u8,
    /// The program sends and receives RMPP segments itself.
    pub user_rmpp: bool,
}

impl Registration {
    /// Whether this library cuts and joins the agent's RMPP messages.
    #[inline]
    pub fn has_rmpp(&self) -> bool {
        self.rmpp_version != 0 && !self.user_rmpp
    }

    fn is_valid(&self) -> bool {
        let class = self.class;
        let allows_rmpp = class.has_rmpp() || class == Class(0);
        (class.0 < FIRST_RESERVED_CLASS || class == Class::SUBNET_DIRECTED)
            && self.rmpp_version <= allows_rmpp.into()
            && (!class.has_oui() || (1..=0xff_ffff).contains(&self.oui))
    }

    fn service(&self) -> (Class, u8, Option<u32>) {
        let oui = self.class.has_oui().then_some(self.oui);
        (self.class, self.version, oui)
    }
}

#[derive(Default)]
pub struct Agents([Option<Registration>; MAX_AGENTS]);

impl Agents {
    /// Gives the lowest free id.
    pub fn add(&mut self, new: Registration) -> Result<u8, Errno> {
        if !new.is_valid() || self.methods_like(&new) & new.methods != 0 {
            return Err(Errno::EINVAL);
        }
        let vacant = self.0.iter().position(Option::is_none);
        let id = vacant.ok_or(Errno::ENOMEM)?;
        self.0[id] = Some(new);
        Ok(id as u8)
    }

    pub fn remove(&mut self, id: i32) -> Result<(u8, Registration), Errno> {
        let (id, &registration) = self.get(id)?;
        self.0[usize::from(id)] = None;
        Ok((id, registration))
    }

    #[inline]
    pub fn get(&self, id: i32) -> Result<(u8, &Registration), Errno> {
        let registration = self.0.get(id as usize).and_then(Option::as_ref);
        Ok((id as u8, registration.ok_or(Errno::EINVAL)?))
    }

    /// The agent that asked for an unsolicited MAD.
    pub fn listener(&self, mad: &Mad) -> Option<(u8, &Registration)> {
        let method = 1u128.checked_shl(mad.method().0.into())?;
        let service = (mad.class(), mad.class_version(), mad.oui());
        let mut agents = (0..MAX_AGENTS as i32).filter_map(|id| self.get(id).ok());
        agents.find(|(_, agent)| agent.service() == service && agent.methods & method != 0)
    }

    /// What the port must listen for now that `changed` has come or gone, if that matters.
    pub fn listen_like(&self, changed: &Registration) -> Option<Listen> {
        let (class, version, oui) = changed.service();
        let (oui, methods) = (oui.unwrap_or(0), self.methods_like(changed));
        (changed.methods != 0).then_some(Listen {
            class,
            version,
            oui,
            methods,
            any_version: false,
        })
    }

    fn methods_like(&self, other: &Registration) -> u128 {
        let agents = self.0.iter().flatten();
        let alike = agents.filter(|agent| agent.service() == other.service());
        alike.fold(0, |methods, agent| methods | agent.methods)
    }
}
