//! The typed clients, on a simulated fabric.

mod baseboard;
mod own;
mod perf;
mod register;
mod smp;
mod vendor;

use std::sync::{Arc, Mutex};

use madrigal::{Agent, Class, Client, Gsi, Lid, Mad, Simulator, Verdict};

/// A host other than the one that the client is on.
const NODE: Lid = Lid(9);

/// A fabric on virtual time, where a timeout costs nothing and never comes by chance.
fn fabric() -> (Simulator, Client) {
    connect(
        Simulator::builder()
            .virtual_time()
            .start("fat-tree:16")
            .unwrap(),
    )
}

fn connect(sim: Simulator) -> (Simulator, Client) {
    let client = Gsi::open(&sim.port().unwrap()).unwrap().client().unwrap();
    (sim, client)
}

/// The requests that an agent has been given.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<Mad>>>);

impl Seen {
    /// Those since the last call.
    fn take(&self) -> Vec<Mad> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Puts `agent` on [`NODE`] in place of its own.
fn install(sim: &Simulator, class: Class, agent: impl Agent + 'static) -> Seen {
    install_altered(sim, class, agent, |_| Verdict::Reply)
}

/// Like [`install`], with `alter` applied to each of the agent's responses.
fn install_altered(
    sim: &Simulator,
    class: Class,
    mut agent: impl Agent + 'static,
    mut alter: impl FnMut(&mut Mad) -> Verdict + Send + 'static,
) -> Seen {
    let seen = Seen::default();
    let log = seen.clone();
    let watched = move |mad: &mut Mad| {
        log.0.lock().unwrap().push(*mad);
        match agent.answer(mad) {
            Verdict::Reply => alter(mad),
            other => other,
        }
    };
    sim.add_agent(NODE, class, watched).unwrap();
    seen
}
