//! A queue pair's states, and the attributes that each change of state takes.

#![forbid(unsafe_code)]

use super::{Access, AddressVector, Transport, VerbsError};

/// The state of a queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QueuePairState {
    /// As it was created.
    Reset,
    /// Receives may be posted.
    Init,
    /// It receives.
    ReadyToReceive,
    /// It sends too.
    ReadyToSend,
    /// It starts no more sends.
    SendDrained,
    /// A send failed, and the others are flushed. It still receives.
    SendError,
    /// All its requests are flushed.
    Error,
}

macro_rules! attributes {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// The attributes of a queue pair, or those of them that are to change.
        ///
        /// Each has a method of the same name that sets it.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct QueuePairAttributes {
            /// The state. A change without one keeps the present state.
            pub state: Option<QueuePairState>,
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        impl QueuePairAttributes {
            $(
                $(#[$doc])*
                #[must_use]
                pub fn $name(mut self, value: $type) -> Self {
                    self.$name = Some(value);
                    self
                }
            )*

            fn given(&self) -> Vec<&'static str> {
                let all = [$(self.$name.map(|_| stringify!($name))),*];
                all.into_iter().flatten().collect()
            }
        }
    };
}

attributes! {
    /// The local port's number.
    port: u8,
    /// The partition, as an index into the port's P_Key table.
    pkey_index: u16,
    /// The key that datagrams must bring. One with its top bit set needs CAP_NET_RAW.
    qkey: u32,
    /// What the peer may do.
    access: Access,
    /// The way to the peer.
    path: AddressVector,
    /// The path's MTU in bytes: a power of two from 256 to 4096.
    path_mtu: u32,
    /// The number of the peer's queue pair, 24 bits.
    remote_qp: u32,
    /// The first packet sequence number to expect, 24 bits.
    receive_psn: u32,
    /// The first packet sequence number to send, 24 bits.
    send_psn: u32,
    /// How many of the peer's reads and atomics it serves at once.
    responder_resources: u8,
    /// How many reads and atomics it has outstanding.
    initiator_depth: u8,
    /// How long the peer waits when no receive is posted: a code up to 31, where 12 is 0.64 ms.
    min_rnr_timer: u8,
    /// It waits 4.096 µs × 2^this for an acknowledgement: up to 31, where 0 is for ever.
    ack_timeout: u8,
    /// How often it tries again after a timeout, up to 7.
    retries: u8,
    /// How often it tries again when the peer has no receive posted: up to 7, which is for ever.
    rnr_retries: u8,
}

/// The names of the attributes that a change needs, and of those that it also takes (IBA volume 1,
/// 11.2.4.2).
fn rule(
    transport: Transport,
    from: QueuePairState,
    to: QueuePairState,
) -> Option<(&'static str, &'static str)> {
    use QueuePairState::*;
    use Transport::{Datagram as Ud, ReliableConnected as Rc, UnreliableConnected as Uc};

    let (at_init, while_sending) = match transport {
        Ud => ("port pkey_index qkey", "qkey"),
        Uc => ("port pkey_index access", "access"),
        Rc => ("port pkey_index access", "access min_rnr_timer"),
    };
    Some(match (from, to, transport) {
        (_, Reset, _) => ("", ""),
        (Reset, Init, _) => (at_init, ""),
        (Reset, ..) => return None,
        (_, Error, _) | (ReadyToSend, SendDrained, _) => ("", ""),
        (Init, Init, _) => ("", at_init),
        (Init, ReadyToReceive, Ud) | (SendDrained, SendDrained, Ud) => ("", "pkey_index qkey"),
        (Init, ReadyToReceive, Uc) => ("path path_mtu remote_qp receive_psn", "access pkey_index"),
        (Init, ReadyToReceive, Rc) => (
            "path path_mtu remote_qp receive_psn responder_resources min_rnr_timer",
            "access pkey_index",
        ),
        (ReadyToReceive, ReadyToSend, Ud | Uc) => ("send_psn", while_sending),
        (ReadyToReceive, ReadyToSend, Rc) => (
            "send_psn ack_timeout retries rnr_retries initiator_depth",
            while_sending,
        ),
        (ReadyToSend | SendDrained | SendError, ReadyToSend, _) => ("", while_sending),
        (SendDrained, SendDrained, Uc) => ("", "path access pkey_index"),
        (SendDrained, SendDrained, Rc) => (
            "",
            "port path ack_timeout retries rnr_retries initiator_depth responder_resources \
             access pkey_index min_rnr_timer",
        ),
        _ => return None,
    })
}

impl QueuePairAttributes {
    /// A change to `state`, with no other attribute yet.
    pub fn to(state: QueuePairState) -> QueuePairAttributes {
        QueuePairAttributes {
            state: Some(state),
            ..QueuePairAttributes::default()
        }
    }

    /// Says what the kernel would only call EINVAL.
    pub(super) fn check(
        &self,
        transport: Transport,
        from: QueuePairState,
    ) -> Result<(), VerbsError> {
        let to = self.state.unwrap_or(from);
        let start = || format!("a queue pair cannot go from {from:?} to {to:?}");
        let refusal = |why: &str| VerbsError::Invalid(start() + why);
        let order = ": the order is Reset, Init, ReadyToReceive, ReadyToSend";
        let (needed, optional) = rule(transport, from, to).ok_or_else(|| refusal(order))?;
        let (needed, optional) = (needed.split_whitespace(), optional.split_whitespace());
        let mut given = self.given();
        let missing = Vec::from_iter(needed.clone().filter(|name| !given.contains(name)));
        if !missing.is_empty() {
            return Err(VerbsError::MissingAttributes { from, to, missing });
        }
        let allowed = Vec::from_iter(needed.chain(optional));
        given.retain(|name| !allowed.contains(name));
        if !given.is_empty() {
            return Err(refusal(&format!(" and set {}", given.join(", "))));
        }
        self.check_ranges()
    }

    /// The kernel would cut these short in silence.
    fn check_ranges(&self) -> Result<(), VerbsError> {
        let wide = |value: Option<u8>| value.map(u32::from);
        let fields = [
            ("remote_qp", self.remote_qp, 24),
            ("receive_psn", self.receive_psn, 24),
            ("send_psn", self.send_psn, 24),
            ("min_rnr_timer", wide(self.min_rnr_timer), 5),
            ("ack_timeout", wide(self.ack_timeout), 5),
            ("retries", wide(self.retries), 3),
            ("rnr_retries", wide(self.rnr_retries), 3),
        ];
        for (name, value, bits) in fields {
            value.map_or(Ok(()), |value| check_width(name, value, bits))?;
        }
        if let Some(mtu) = self.path_mtu
            && !matches!(mtu, 256 | 512 | 1024 | 2048 | 4096)
        {
            let why = format!("path_mtu is {mtu}, not 256, 512, 1024, 2048 or 4096");
            return Err(VerbsError::Invalid(why));
        }
        self.path.as_ref().map_or(Ok(()), check_vector)
    }
}

#[inline]
pub(super) fn check_width(name: &str, value: u32, bits: u32) -> Result<(), VerbsError> {
    #[cold]
    fn too_wide(name: &str, value: u32, most: u32) -> VerbsError {
        VerbsError::invalid(format!("{name} is {value}, and may be at most {most}"))
    }
    match (1 << bits) - 1 {
        most if value > most => Err(too_wide(name, value, most)),
        _ => Ok(()),
    }
}

pub(super) fn check_vector(vector: &AddressVector) -> Result<(), VerbsError> {
    check_width("sl", vector.sl.into(), 4)?;
    check_width("path_bits", vector.path_bits.into(), 7)?;
    check_width("flow_label", vector.grh.map_or(0, |grh| grh.flow_label), 20)
}
