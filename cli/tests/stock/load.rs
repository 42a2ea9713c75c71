//! Many clients, and many requests from one.

use madrigal_test_support::have_program;

use crate::fabric::{Fabric, Running, assert_has, compile, eventually};

fn with_madrate() -> Option<Fabric> {
    let fabric = Fabric::start(&["fat-tree:648"]);
    compile("qa/bench/madrate.c", fabric.scratch()).map(|_| fabric)
}

#[test]
fn four_thousand_requests_in_flight_are_all_answered() {
    let Some(fabric) = with_madrate() else { return };
    let mut madrate = fabric.command(fabric.scratch().join("madrate"));
    madrate.args("-w 4096 -n 20000 -t 2000 1 648".split(' '));
    assert_has(
        &Running::start(&mut madrate).succeed(),
        "ok=20000 timed_out=0 wrong=0 stray=0 lost=0",
    );
}

#[test]
fn two_hundred_processes_work_at_once() {
    const SERVERS: u16 = 200;
    if !have_program("ibping", "infiniband-diags") {
        return;
    }
    let fabric = Fabric::start(&["fat-tree:648"]);
    let lids = 2..2 + SERVERS;
    let _servers: Vec<_> = lids
        .clone()
        .map(|lid| fabric.spawn_on(&lid.to_string(), "ibping -S"))
        .collect();
    // All servers stay attached while a client for each runs on yet another node.
    let ping = |lid: u16| {
        fabric.spawn_on(
            &(lid + SERVERS).to_string(),
            &format!("ibping -t 20000 -f -c 20 {lid}"),
        )
    };
    let mut unanswered: Vec<_> = lids.collect();
    eventually("every server's answers", || {
        let clients: Vec<_> = unanswered.drain(..).map(|lid| (lid, ping(lid))).collect();
        for (lid, client) in clients {
            if !client.succeed().contains(&format!(
                "(Lid {lid}) ibping statistics ---\n20 packets transmitted, 20 received"
            )) {
                unanswered.push(lid);
            }
        }
        unanswered.is_empty().then_some(())
    });
}
