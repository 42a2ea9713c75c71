//! The benchmark's rows for MADs: PortCounters round trips, every response checked.

use anyhow::{Result, ensure};
use madrigal::{DriverChoice, Gsi, Provider};

use super::bypass::require_bypass;
use super::exchanges::{self, AGENTS, counters_request, symbol_errors, symbol_errors_in};
use crate::Need::{Kernel, Peer, Program, Remote, Root, Verbs};
use crate::{Contestant, Lab, Process, Role, Row, Suite, Target, serve_rounds};

pub const SUITE: Suite = Suite {
    name: "rate",
    tests: &[],
    roles: &[UMAD_CLIENT, BYPASS_CLIENT, REDIRECTING_AGENTS],
    rows: &[
        row(
            "1_in_flight",
            &[
                stock::<1>(),
                umad::<1>(&[Target::Rate(1.0)]),
                bypass::<1>(BYPASS),
            ],
        ),
        row(
            "64_in_flight",
            &[
                stock::<64>(),
                umad::<64>(&[Target::Rate(1.0), Target::Calls(0.25)]),
                bypass::<64>(BYPASS),
            ],
        ),
        redirected(
            "1_in_flight_redirected",
            &[
                stock::<1>(),
                umad::<1>(&[Target::Rate(1.0)]),
                bypass::<1>(BYPASS),
            ],
        ),
        redirected(
            "64_in_flight_redirected",
            &[
                stock::<64>(),
                umad::<64>(&[Target::Rate(1.0)]),
                bypass::<64>(BYPASS),
            ],
        ),
    ],
};

const BYPASS: &[Target] = &[Target::Rate(2.0), Target::MostCalls(3.0)];

const C_CLIENT: &str = "umad-client";

const UMAD_CLIENT: Role = Role {
    name: "rate-umad",
    run: |lab, arguments| contend(lab, &lab.provider(), arguments),
};

const BYPASS_CLIENT: Role = Role {
    name: "rate-bypass",
    run: |lab, arguments| contend(lab, &lab.provider().using(DriverChoice::Bypass), arguments),
};

const REDIRECTING_AGENTS: Role = Role {
    name: "rate-redirecting",
    run: |lab, _| {
        let port = lab.port_of(&lab.provider().using(DriverChoice::Bypass))?;
        let _agents = exchanges::serve(&Gsi::open(&port)?, |registrar| registrar.redirect())?;
        crate::say("ready");
        crate::wait_for_end()
    },
};

const fn row(name: &'static str, contestants: &'static [Contestant]) -> Row {
    Row {
        name,
        unit: "MAD",
        needs: &[Remote, Kernel, Program(C_CLIENT)],
        responder: |lab| match lab.peer() {
            Ok(_) => lab.start(&AGENTS, &[])?.ready().map(Some),
            Err(_) => Ok(None),
        },
        contestants,
    }
}

/// The responder is on bypass too. Every contestant follows its redirect.
const fn redirected(name: &'static str, contestants: &'static [Contestant]) -> Row {
    Row {
        needs: &[Peer, Kernel, Verbs, Root, Program(C_CLIENT)],
        responder: |lab| lab.start(&REDIRECTING_AGENTS, &[])?.ready().map(Some),
        ..row(name, contestants)
    }
}

const fn stock<const WINDOW: u16>() -> Contestant {
    Contestant {
        name: "C, libibumad",
        start: |lab| Process::start(C_CLIENT, lab.program(C_CLIENT).args(task(lab, WINDOW)?)),
        targets: &[],
    }
}

const fn umad<const WINDOW: u16>(targets: &'static [Target]) -> Contestant {
    Contestant {
        name: "madrigal, umad",
        start: |lab| start(lab, &UMAD_CLIENT, WINDOW),
        targets,
    }
}

const fn bypass<const WINDOW: u16>(targets: &'static [Target]) -> Contestant {
    Contestant {
        name: "madrigal, bypass",
        start: |lab| {
            require_bypass(lab)?;
            start(lab, &BYPASS_CLIENT, WINDOW)
        },
        targets,
    }
}

fn start(lab: &Lab, role: &Role, window: u16) -> Result<Process> {
    lab.start_here(role, &task(lab, window)?.each_ref().map(String::as_str))
}

/// The arguments of every contestant, as `programs/umad-client.c` describes them. Only our own
/// agent's values are known beforehand.
fn task(lab: &Lab, window: u16) -> Result<[String; 3]> {
    let is_ours = exchanges::perf_client(&lab.gsi()?.client()?, lab.remote()?).is_ok();
    ensure!(is_ours || !lab.is_guest(), "the agent does not answer");
    let (ports, first_value) = match is_ours {
        true => (exchanges::PORTS, symbol_errors(1)),
        false => (1, 0),
    };
    Ok([window.into(), ports.into(), first_value].map(|it: u64| it.to_string()))
}

fn contend(lab: &Lab, provider: &Provider, task: &[String]) -> Result<()> {
    let (window, ports, first_value): (u16, u8, u64) =
        (task[0].parse()?, task[1].parse()?, task[2].parse()?);
    let options = lab.options().window(window, window);
    let client = Gsi::open_with(&[lab.port_of(provider)?], options)?.client()?;
    let (mut batch, agent) = (client.batch().limit(window.into()), lab.remote()?);
    serve_rounds(|count| {
        let ports = (1..=ports).cycle().take(count as usize);
        let requests = ports.map(|port| (port, counters_request(agent, port)));
        batch.run(requests, |port, result| {
            let value = symbol_errors_in(result.unwrap());
            assert!(first_value == 0 || value == first_value + u64::from(port) - 1);
        });
        Ok(())
    })
}
