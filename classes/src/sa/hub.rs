//! What all the subscriptions of a dispatcher share: the registration that takes their Reports, and
//! the thread that keeps them in force.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use madrigal_device::DeviceError;
use madrigal_gsi::{Client, Disposition, Gsi, Incoming, Registration};
use madrigal_wire::{AttributeId, Class, Method, Status};

use super::SaError;
use super::subscribers::Subscribers;

/// The pause between checks. Even after a check that goes unanswered, the next is within 10 s.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Hub {
    pub subscribers: Arc<Subscribers>,
    /// Makes the checks, so that stopping a subscriber's own client does not end them.
    pub client: Client,
    /// The thread ends when the sender is dropped.
    checker: Option<(Sender<()>, JoinHandle<()>)>,
    _registration: Registration,
}

impl Hub {
    /// The dispatcher's hub, which lives for as long as it has subscriptions.
    pub fn of(gsi: &Gsi) -> Result<Arc<Hub>, SaError> {
        gsi.shared(|| Hub::start(gsi))
    }

    fn start(gsi: &Gsi) -> Result<Hub, SaError> {
        let (client, subscribers) = (gsi.client()?, Arc::<Subscribers>::default());
        let [for_reports, for_losses, for_checks] = [(); 3].map(|()| Arc::clone(&subscribers));
        let registration = gsi
            .register(Class::SUBNET_ADMIN)
            .reports()
            .on_port_lost(move |port, error| {
                for each in for_losses.on_port(port) {
                    each.inbox.fail(error);
                }
            })
            .on_receive(move |report| take_report(&for_reports, report))?;
        let (sender, ended) = mpsc::channel();
        let ports = gsi.ports().len() as u16;
        let check = move || {
            while ended.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                (0..ports).for_each(|port| for_checks.check(port));
            }
        };
        let thread = thread::Builder::new().name("madrigal-sa".into());
        let thread = thread
            .spawn(check)
            .map_err(DeviceError::os("start a thread"))?;
        Ok(Hub {
            subscribers,
            client,
            checker: Some((sender, thread)),
            _registration: registration,
        })
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.client.stop();
        if let Some((sender, thread)) = self.checker.take() {
            drop(sender);
            // A subscriber's waker runs on that thread, and may drop the subscription.
            if thread.thread().id() != thread::current().id() {
                _ = thread.join();
            }
        }
    }
}

/// Answers a Report once, however many subscribers want it, and hands out its notice.
fn take_report(subscribers: &Subscribers, report: &mut Incoming) -> Disposition {
    let request = *report.mad();
    if (request.method(), request.attribute_id()) != (Method::REPORT, AttributeId::NOTICE) {
        return Disposition::NotFound;
    }
    let chosen = subscribers.wanting(report);
    report.mad_mut().make_response(Status::OK);
    // If the answer is lost, the administrator asks again.
    _ = report.reply();
    // Later clients of the dispatcher see the same datagram.
    *report.mad_mut() = request;
    for each in chosen {
        each.inbox.push(request.data_as());
    }
    Disposition::Completed
}
