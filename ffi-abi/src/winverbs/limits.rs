//! How often `Notify` looks at a port, as docs/limits.md gives it.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::eventfd::{EfdFlags, EventFd};

use super::overlapped::{Outcome, Promise};
use super::requests::{Requests, Source};

/// Like a port without events.
struct Polled;

impl Source for Polled {
    fn descriptor(&self) -> Option<io::Result<OwnedFd>> {
        None
    }

    fn is_polled(&self) -> bool {
        true
    }
}

/// Like a completion queue.
struct Notified(EventFd);

impl Source for Notified {
    fn descriptor(&self) -> Option<io::Result<OwnedFd>> {
        Some(self.0.as_fd().try_clone_to_owned())
    }

    fn refresh(&self) {
        let _ = self.0.read();
    }
}

/// Makes a request that lasts until it is cancelled.
fn wait_on(requests: &Requests, source: Arc<dyn Source>, look: impl Fn() + Send + 'static) {
    let promise = Promise::new(&zerocopy::FromZeros::new_zeroed(), 1).unwrap();
    let attempt = move || {
        look();
        None::<Outcome>
    };
    assert!(requests.start(promise, source, || Ok(attempt)).is_err());
}

#[test]
#[ignore = "measures real time"]
fn notify_looks_every_100_ms_whatever_else_wakes_its_thread() {
    let requests = Requests::new().unwrap();
    let queue = Arc::new(Notified(
        EventFd::from_flags(EfdFlags::EFD_NONBLOCK).unwrap(),
    ));
    let (sender, looks) = mpsc::channel();
    thread::scope(|scope| {
        let look = move || sender.send(Instant::now()).unwrap();
        scope.spawn(|| wait_on(&requests, Arc::new(Polled), look));
        scope.spawn(|| wait_on(&requests, queue.clone(), || ()));
        for _ in 0..25 {
            thread::sleep(Duration::from_millis(80));
            queue.0.write(1).unwrap();
        }
        requests.close();
    });
    let looks = Vec::from_iter(looks.try_iter());
    let mut pauses = Vec::from_iter(looks.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()));
    pauses.sort_unstable();
    assert!((99..110).contains(&pauses[pauses.len() / 2]), "{pauses:?}");
}
