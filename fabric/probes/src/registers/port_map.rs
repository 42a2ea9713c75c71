//! A switch's own numbers for its ports, which PLIB gives one by one.

use madrigal_wire::{Bits, Register};

/// In PLIB.
pub const INFINIBAND_PORT: Bits = Bits::new(0, 9, 0);

/// What is known so far of one switch, or of all that are the same board.
#[derive(Default)]
pub(super) struct PortMap {
    /// For each local port from 1 that has been asked about: its InfiniBand port, or 0.
    ports: Vec<Option<u16>>,
    /// Where the search goes on, so that requests that are in flight together differ.
    next: usize,
}

pub(super) enum Search {
    Found(u8),
    Absent,
    /// This local port has yet to be asked about.
    Ask(u8),
}

impl PortMap {
    pub fn query() -> Register {
        Register::new(Register::PLIB, 0x10)
    }

    /// Looks for the InfiniBand `port` among the local ports from 1 to `last`.
    pub fn search(&mut self, port: u8, last: u8) -> Search {
        self.ports.resize(last.into(), None);
        if let Some(index) = self.ports.iter().position(|&it| it == Some(port.into())) {
            return Search::Found(index as u8 + 1);
        }
        let mut order = (self.next..self.ports.len()).chain(0..self.next);
        let Some(index) = order.find(|&index| self.ports[index].is_none()) else {
            return Search::Absent;
        };
        self.next = index + 1;
        Search::Ask(index as u8 + 1)
    }

    /// Takes in what a `local` port that [`search`](Self::search) named has turned out to be.
    pub fn note(&mut self, local: u8, answer: Option<&Register>) {
        let port = answer.map_or(0, |it| it.get(INFINIBAND_PORT) as u16);
        if let Some(entry) = self.ports.get_mut(usize::from(local) - 1) {
            *entry = Some(port);
        }
    }
}
