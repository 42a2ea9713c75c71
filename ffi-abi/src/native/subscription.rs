//! The notices that the subnet administrator reports.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use madrigal::Subscription;
use madrigal::wire::{InformInfo, Notice};
use zerocopy::{Immutable, IntoBytes};

use super::client::mdg_client;
use super::device::mdg_gid;
use super::gsi::Dispatcher;
use super::{Failure, Handle, Lookup, call, create, handle, mdg_result, query, size};
use crate::boundary::{In, Out, without_signals};

/// A queue of the notices that the subnet administrator reports. Each event is given once.
pub struct mdg_subscription;
handle!(mdg_subscription => Arc<Subscribed>);

pub struct Subscribed {
    subscription: Mutex<Subscription>,
    _dispatcher: Arc<Dispatcher>,
}

impl Subscribed {
    /// Queueing behind a wait would make a timeout untrue.
    fn enter(&self) -> Result<MutexGuard<'_, Subscription>, Failure> {
        let busy = "another thread is using the subscription";
        self.subscription.try_lock().or_else(|error| match error {
            TryLockError::Poisoned(poisoned) => Ok(poisoned.into_inner()),
            TryLockError::WouldBlock => Err(Failure::new(mdg_result::MDG_ERROR_STATE, busy)),
        })
    }
}

/// A generic notice.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_notice {
    pub size: u32,
    pub producer_type: u32,
    /// Such as 64 or 65, a port that came or went, or 128, a switch whose link changed.
    pub trap_number: u16,
    pub issuer_lid: u16,
    /// The port that it is about, where the trap names one by LID; else 0.
    pub subject_lid: u16,
    pub notice_type: u8,
    pub reserved: u8,
    /// The port or group that it is about, where the trap names one by GID; else zeros.
    pub subject_gid: mdg_gid,
    /// The whole Notice attribute, as it is on the wire.
    pub bytes: [u8; 80],
}

impl From<Notice> for mdg_notice {
    fn from(notice: Notice) -> Self {
        mdg_notice {
            size: size::<Self>(),
            producer_type: notice.producer_type(),
            trap_number: notice.trap_number(),
            issuer_lid: notice.issuer_lid().0,
            subject_lid: notice.subject_lid().map_or(0, |lid| lid.0),
            notice_type: notice.notice_type(),
            reserved: 0,
            subject_gid: notice.subject_gid().unwrap_or_default().into(),
            bytes: *notice.bytes(),
        }
    }
}

/// Subscribes to the generic traps with these numbers; with a `count` of 0, to all. Under
/// MDG_GSI_MANUAL_CALLBACKS, notices are queued only by mdg_gsi_run_callbacks.
///
/// Ownership: free `*subscription`, which keeps the dispatcher alive. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_subscription_new(
    client: *mut mdg_client,
    traps: In<u16>,
    count: usize,
    subscription: Out<*mut mdg_subscription>,
) -> mdg_result {
    create(subscription, "subscription", || {
        let requester = client.get()?;
        let interests = match traps.array(count, "traps")? {
            [] => vec![InformInfo::all_generic()],
            traps => traps.iter().copied().map(InformInfo::trap).collect(),
        };
        let sa = requester.sa()?;
        Ok(Arc::new(Subscribed {
            subscription: Mutex::new(without_signals(|| sa.subscribe(&interests))?),
            _dispatcher: Arc::clone(&requester.dispatcher),
        }))
    })
}

/// Unsubscribes.
///
/// Ownership: ends the handle. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_subscription_free(subscription: *mut mdg_subscription) -> mdg_result {
    Handle::release(subscription)
}

/// Takes the next notice. MDG_ERROR_TIMEOUT if none comes in time. After MDG_ERROR_MISSED, which
/// stands where notices were lost or the subnet manager changed, the subscription goes on.
///
/// Ownership: nothing is kept. Threads: one at a time, or MDG_ERROR_STATE; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_subscription_next(
    subscription: *mut mdg_subscription,
    timeout_ms: u32,
    notice: Out<mdg_notice>,
) -> mdg_result {
    query(notice, "notice", || {
        let timeout = Duration::from_millis(timeout_ms.into());
        let next = subscription.get()?.enter()?.next_timeout(timeout)?;
        let none = || Failure::new(mdg_result::MDG_ERROR_TIMEOUT, "no notice came in time");
        Ok(next.ok_or_else(none)?.into())
    })
}

/// Checks now that the administrator still knows the subscription, and subscribes again if not.
/// The library also does that by itself, every 2 s.
///
/// Ownership: nothing is kept. Threads: one at a time, or MDG_ERROR_STATE; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_subscription_renew(subscription: *mut mdg_subscription) -> mdg_result {
    call(|| Ok(subscription.get()?.enter()?.renew()?))
}
