//! Stock tools, and an agent that redirects to the bypass driver's queue pair.

use madrigal::{Class, Counter, CounterTable, DriverChoice, Gsi, PerfAgent, Provider};

use crate::fabric::{Fabric, assert_has, field};

#[test]
fn perfquery_follows_a_redirect() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let socket = fabric.run("printenv MADRIGAL_FABRIC");
    let provider = Provider::simulator(socket.trim_end()).using(DriverChoice::Bypass);
    let port = provider.default_port().unwrap();
    let (gsi, mut counters) = (Gsi::open(&port).unwrap(), CounterTable::new(1..=1));
    counters.set(1, Counter::SymbolErrorCounter, 4321);
    let registrar = gsi.register(Class::PERFORMANCE).redirect();
    let _agent = registrar.serve(PerfAgent::new(counters)).unwrap();

    let line = format!("perfquery {} 1", port.query().unwrap().lid);
    let output = fabric.spawn_on("7", &line).succeed();
    assert_eq!(field(&output, "SymbolErrorCounter"), "4321");
    assert_ne!(gsi.statistics().sent_by_bypass, 0);
}

/// The manual warns of this.
#[test]
fn vendstat_does_not() {
    let Some(fabric) = Fabric::small() else {
        return;
    };
    let agent = fabric.spawn_on("7", "madrigal agent --redirect");
    agent.await_output("serving");
    assert_has(
        &fabric.try_run("vendstat -d -N 7").unwrap_err(),
        "status 0x2",
    );
}
