//! Turns changes of a simulated node into the events of its adapter.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use madrigal_device::driver::DeviceDriver;
use madrigal_device::verbs::backend::EventSink;
use madrigal_device::verbs::{Event, PortEvent};
use madrigal_device::{DeviceError, PortAttributes};
use madrigal_wire::PortState;

/// A change that is undone sooner than this may go unreported.
const PERIOD: Duration = Duration::from_millis(20);

/// A thread that looks at the node's ports, until this is dropped.
pub struct Watcher {
    // Dropping the first ends the thread, and dropping the second joins it.
    _stop: mpsc::Sender<()>,
    _thread: jod_thread::JoinHandle,
}

impl Watcher {
    pub fn start(
        node: impl DeviceDriver + 'static,
        sink: EventSink,
    ) -> Result<Watcher, DeviceError> {
        let ports = node.query()?.port_numbers();
        let ports = ports.map(|number| Ok((number, node.query_port(number)?)));
        let mut ports = ports.collect::<Result<Vec<_>, DeviceError>>()?;
        let (_stop, stopped) = mpsc::channel();
        let watch = move || {
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                for (number, before) in &mut ports {
                    match node.query_port(*number) {
                        Ok(now) => changes(&std::mem::replace(before, now), before)
                            .for_each(|change| sink.report(Event::Port(*number, change))),
                        Err(DeviceError::Removed) => return sink.report_removal(),
                        Err(_) => {}
                    }
                }
            }
        };
        let thread = jod_thread::Builder::new().name("madrigal-events".into());
        let thread = thread.spawn(watch);
        let _thread = thread.map_err(DeviceError::os("start a thread"))?;
        Ok(Watcher { _stop, _thread })
    }
}

fn changes(before: &PortAttributes, now: &PortAttributes) -> impl Iterator<Item = PortEvent> {
    let [was_active, is_active] = [before, now].map(|port| port.state == PortState::Active);
    let changes = [
        (was_active && !is_active, PortEvent::Down),
        (before.lid != now.lid, PortEvent::LidChanged),
        (before.sm_lid != now.sm_lid, PortEvent::ManagerChanged),
        (!was_active && is_active, PortEvent::Active),
    ];
    changes
        .into_iter()
        .filter_map(|(has, it)| has.then_some(it))
}
