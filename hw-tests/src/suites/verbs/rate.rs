//! The benchmark's rows for verbs: the safe handles beside the same loop in C.
//!
//! A queue pair that is connected to itself writes 64 bytes, in chains of which only the last
//! is signalled, and polls until each chain has completed.

use anyhow::{Result, ensure};
use madrigal::verbs::{Access, SendRequest};

use super::side::Side;
use crate::Need::{Connected, Program};
use crate::{Contestant, Lab, Process, Role, Row, Suite, Target, serve_rounds};

pub const SUITE: Suite = Suite {
    name: "verbs_rate",
    tests: &[],
    roles: &[WRITER],
    rows: &[
        row(
            "one_by_one",
            "write",
            &contestants::<1>(&[Target::Rate(0.95)]),
        ),
        row(
            "chains_of_32",
            "write",
            &contestants::<32>(&[Target::Rate(0.95)]),
        ),
        // No work of the adapter's or the kernel's hides what a handle costs.
        row("empty_polls", "poll", &contestants::<0>(&[])),
    ],
};

const IN_C: &str = "verbs-loop";

const WRITER: Role = Role {
    name: "verbs-loop",
    run: |lab, arguments| contend(lab, arguments[0].parse()?),
};

const fn row(name: &'static str, unit: &'static str, contestants: &'static [Contestant]) -> Row {
    Row {
        name,
        unit,
        needs: &[Connected, Program(IN_C)],
        responder: |_| Ok(None),
        contestants,
    }
}

const fn contestants<const CHAIN: usize>(targets: &'static [Target]) -> [Contestant; 2] {
    [
        Contestant {
            name: "C, libibverbs",
            start: |lab| Process::start(IN_C, lab.program(IN_C).arg(CHAIN.to_string())),
            targets: &[],
        },
        Contestant {
            name: "madrigal",
            start: |lab| lab.start_here(&WRITER, &[&CHAIN.to_string()]),
            targets,
        },
    ]
}

fn contend(lab: &Lab, chain: usize) -> Result<()> {
    let side = Side::open(lab)?;
    let (pair, region) = (
        side.reliable()?,
        side.domain.region(64, Access::REMOTE_WRITE)?,
    );
    side.join(&pair, &side.end, pair.number(), [0, 0])?;
    let (mut free, place) = (side.domain.buffers(64, 64)?, region.remote());
    let (mut requests, mut done) = (Vec::with_capacity(64), Vec::with_capacity(64));
    if chain == 0 {
        return serve_rounds(|count| {
            for _ in 0..count {
                ensure!(side.completions.poll(&mut done, 16)? == 0);
            }
            Ok(())
        });
    }
    serve_rounds(|count| {
        for first in (0..count).step_by(chain) {
            let last = count.min(first + chain as u64) - 1;
            for id in first..=last {
                let request = SendRequest::write(id, free.pop().unwrap(), place);
                requests.push(if id == last {
                    request
                } else {
                    request.unsignalled()
                });
            }
            pair.post_sends(&mut requests)?;
            while side.completions.poll(&mut done, 16)? == 0 {}
            ensure!(done.last().is_some_and(|it| it.is_ok() && it.id() == last));
            free.extend(done.drain(..).filter_map(|it| it.into_buffer()));
        }
        Ok(())
    })
}
