//! What has happened to the datagrams so far.

use std::fmt;

macro_rules! statistics {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Counts since the simulator started. Prints as a line of `name=value` for each.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Statistics {
            $($(#[$doc])* pub $field: u64,)*
        }

        impl fmt::Display for Statistics {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $(writeln!(f, "{}={}", stringify!($field), self.$field)?;)*
                Ok(())
            }
        }
    };
}

statistics! {
    /// The ports that clients have open now.
    clients,
    /// Datagrams that clients sent.
    sent,
    /// Datagrams that clients were given.
    delivered,
    /// Dropped as short, or for an impossible header.
    malformed,
    /// Dropped because no way leads to the address, or the port there refuses the P_Key or GID.
    unroutable,
    /// Dropped because nobody at the destination takes them.
    unclaimed,
    /// Dropped because their client has too many unread.
    unread,
    /// Requests dropped for a wrong M_Key, vendor key or performance key.
    key_violations,
    /// Dropped by the loss fault.
    lost,
    /// Delivered twice by the duplication fault.
    duplicated,
    /// Held back by the reordering fault.
    reordered,
    /// Requests answered with busy.
    busy,
    /// Requests answered with a redirection.
    redirected,
    /// Requests that a silent node ignored.
    silenced,
    /// Requests dropped because a management processor's queue was full.
    overflowed,
    /// Traps sent, repeats included.
    traps,
    /// SMPs that clients sent, answers aside.
    smps,
    /// Of those, the ones that went by LID.
    lid_routed_smps,
    /// The most SMPs that one client has had on their way or queued at once.
    peak_smps,
    /// Requests for access registers.
    register_requests,
    /// General-services requests that went on another service level than their path's.
    wrong_sl,
}
