//! The agent of access registers.

use madrigal_gsi::{Agent, Verdict};
use madrigal_wire::{Kind, Mad, Register};

use super::{RegisterRefusal, RegisterTransport};

/// The source sees at least so many bytes, which is all of any register that we know.
const LONGEST: usize = 256;

/// Serves queries of access registers by all three transports, and refuses every write.
///
/// Its source is given a register that holds the query, and fills it in. For a client to ask by blocks,
/// the node's GeneralInfo must announce them.
///
/// ```
/// # use {madrigal_classes::*, madrigal_wire::*};
/// let agent = RegisterAgent::new(|register: &mut Register| match register.id() {
///     Register::MSGI => Ok(register.put(0, b"SN0001")),
///     _ => Err(RegisterRefusal::Register),
/// });
/// ```
#[derive(Clone, Debug)]
pub struct RegisterAgent<S>(S);

impl<S: FnMut(&mut Register) -> Result<(), RegisterRefusal>> RegisterAgent<S> {
    /// An agent that has the registers of `source`.
    pub fn new(source: S) -> RegisterAgent<S> {
        RegisterAgent(source)
    }

    /// Like [`Agent::answer`], for a source that cannot move to another thread.
    pub fn serve(&mut self, mad: &mut Mad) -> Verdict {
        let transport = RegisterTransport::of(mad).filter(|_| mad.kind() == Kind::Request);
        let Some(transport) = transport else {
            return Verdict::Pass;
        };
        let outcome = transport.asked(mad).and_then(|(id, wanted)| {
            let room = &mut mad.bytes_mut()[transport.place()][..wanted.len()];
            let mut register = Register::new(id, wanted.end.max(LONGEST));
            register.put(0, room);
            self.0(&mut register)?;
            room.copy_from_slice(&register.bytes()[wanted]);
            Ok(())
        });
        transport.respond(mad, outcome);
        Verdict::Reply
    }
}

impl<S: FnMut(&mut Register) -> Result<(), RegisterRefusal> + Send> Agent for RegisterAgent<S> {
    fn answer(&mut self, mad: &mut Mad) -> Verdict {
        self.serve(mad)
    }
}
