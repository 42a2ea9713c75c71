//! Verbs on memory that is named by address and key, for the bypass driver and the C interfaces.
//!
//! The raw handles are types of their own. A raw completion queue takes only raw queue pairs, so
//! the ids of raw requests never meet the buffers that a safe queue keeps for its requests.
//!
//! ```
//! use madrigal_device::verbs::raw::{RawCompletionQueue, RawDomain, WorkCompletion};
//! use madrigal_device::verbs::{Capacity, Transport};
//!
//! # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
//! let context = port.device().verbs()?;
//! let (domain, queue) = (RawDomain::new(&context)?, RawCompletionQueue::new(&context, 16)?);
//! let pair = domain.queue_pair(Transport::Datagram, Capacity::new(8, 8), [&queue; 2], None)?;
//! pair.activate_datagram(port.number(), 0, 0x1234)?;
//! assert_eq!(queue.poll(&mut [WorkCompletion::default(); 16])?, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod domain;
mod endpoint;
mod queues;
mod work;

pub use super::memory::Registration;
pub use action::{Action, Extra, Kind, SendLimits};
pub use domain::{RawAddressHandle, RawDomain, RawWindow};
pub use endpoint::{EndpointSummary, RawEndpoint};
pub use queues::{RawCompletionQueue, RawQueuePair, RawSharedQueue};
pub use work::*;
