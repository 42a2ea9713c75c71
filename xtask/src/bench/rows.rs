//! What is measured, against what, and the targets.

use super::commands::*;
use super::lab::Build::{self, Other, Ours, SlowPaths};
use super::lab::On::{DeadHosts, Ibsim, PartlySilent, Sim, SlowAgents};
use super::lab::Shape::{Swept, Tree};
use super::process::{cpu_seconds, peak_mebibytes};
use super::row::Unit::{Mebibytes, PerSecond, PercentOfCore, Seconds, Smps};
use super::row::{Measure, Row, Rows};
use super::{export, manners, starting, verbs};

/// The jobs that two builds are compared on.
const JOBS: [(&str, &str, Job); 4] = [
    ("one", "Round trips, 1 in flight", Job::RoundTrips(1)),
    ("64", "Round trips, 64 in flight", Job::RoundTrips(64)),
    ("discover", "Discovery", Job::Discover(Swept)),
    ("counters", "Counters", Job::Counters(Swept)),
];

/// How much longer dead nodes may make a sweep.
const DEAD_NODES_SECONDS: f64 = 5.0;

/// Every row. Those that need another build are there only if one is given.
pub fn all(has_other_build: bool) -> Vec<Row> {
    let mut rows = Rows::default();
    rates(&mut rows);
    dispatcher(&mut rows);
    sweeps(&mut rows);
    slow_agents(&mut rows);
    simulator(&mut rows);
    growth(&mut rows);
    super::diagnosis::add(&mut rows);
    super::routing::add(&mut rows);
    super::plans::add(&mut rows);
    other_clients(&mut rows);
    exporter(&mut rows);
    verbs::rows(&mut rows);
    super::null::add(&mut rows);
    super::large::add(&mut rows);
    fast_paths(&mut rows);
    if has_other_build {
        against(&mut rows);
    }
    rows.0
}

fn rates(rows: &mut Rows) {
    for (name, window, of_floor) in [("one", 1, 0.65), ("64", 64, 0.8), ("256", 256, 0.8)] {
        let title = format!("PortCounters round trips, {window} in flight");
        rows.add(&format!("rate-{name}"), PerSecond, &title)
            .by_placement()
            .with_load("madrigal bench", counted_round_trips(window))
            .with("ring-floor", ring_floor(window))
            .target(of_floor);
        rows.add(&format!("ibsim-rate-{name}"), PerSecond, &title)
            .with("madrigal bench", round_trips(window))
            .with("madrate on ibsim", madrate(Ibsim, window))
            .target((window == 64).then_some(10.0));
    }
    for (name, window) in [("shared-core-one", 1), ("shared-core-64", 64)] {
        let title = format!("Client and simulator on one core, {window} in flight");
        rows.add(name, PerSecond, &title)
            .with("madrigal bench", on_one_core(OURS, round_trips(window)))
            .with("the same on two cores", round_trips(window))
            .with(
                "madrate on ibsim",
                on_one_core(Ibsim, madrate(Ibsim, window)),
            );
    }
}

fn dispatcher(rows: &mut Rows) {
    rows.add("clients", PerSecond, "A full dispatcher, 64 in flight")
        .with("255 clients registered", round_trips_among("255"))
        .with("1 client", round_trips_among("1"))
        .target(0.9);
    rows.add("rmpp", PerSecond, "SA tables over RMPP")
        .with("segments", rmpp_segments)
        .with("plain round trips, 64 in flight", round_trips(64))
        .target(0.5);
    rows.add("silent", Seconds, "Counters of known ports, 100 µs agents")
        .with("1% of the nodes silent", sweep_known_ports(PartlySilent))
        .with("healthy, plus 5 s", |lab| {
            Ok(sweep_known_ports(SlowAgents)(lab)? + DEAD_NODES_SECONDS)
        })
        .target(1.0)
        .with("healthy", sweep_known_ports(SlowAgents));
}

fn sweeps(rows: &mut Rows) {
    let discover = |on| Job::Discover(Swept).by(Ours, on, Seconds);
    rows.add("discover", Seconds, "Discovery, output included")
        .with("madrigal discover", discover(OURS))
        .with("ibnetdiscover on ibsim", ibnetdiscover(Ibsim, &[]))
        .target(40.0);
    rows.add("discover-ibsim", Seconds, "Discovery, both on ibsim")
        .with("madrigal discover", discover(Ibsim))
        .with("ibnetdiscover", ibnetdiscover(Ibsim, &[]))
        .target(2.0);
    rows.add("counters", Seconds, "Counters, discovery included")
        .with("madrigal counters", counters())
        .with("ibqueryerrors on ibsim", ibqueryerrors(Ibsim))
        .target(50.0);
}

/// With agents that take 100 µs, and so bound by the window of 8 SMPs.
fn slow_agents(rows: &mut Rows) {
    use manners::*;
    const NO_ROUTES: &[&str] = &["--skip", "routes"];
    rows.add("slow-discover", Seconds, "Discovery, on 100 µs agents")
        .with(
            "madrigal discover",
            Job::Discover(Swept).by(Ours, SlowAgents, Seconds),
        )
        .with("its SMPs × 100 µs ÷ 8", discovery_limit)
        .target(0.8)
        .with(
            "ibnetdiscover -o 8",
            ibnetdiscover(SlowAgents, &["-o", "8"]),
        )
        .target(3.5);
    rows.add("slow-check", Seconds, "A check, on 100 µs agents")
        .with("madrigal check", check(SlowAgents, Seconds, &[]))
        .with("ibqueryerrors --skip-sl", ibqueryerrors_verdict)
        .target(5.0);
    rows.add(
        "slow-check-no-routes",
        Seconds,
        "The same, without the tables",
    )
    .with("check --skip routes", check(SlowAgents, Seconds, NO_ROUTES))
    .with("ibqueryerrors --skip-sl", ibqueryerrors_verdict)
    .target(5.0);
    rows.add(
        "slow-check-smps",
        Smps,
        "Its SMPs, besides those for tables",
    )
    .with("check --skip routes", check(SlowAgents, Smps, NO_ROUTES))
    .with("its budget on Selene", |_| Ok(58_000.0))
    .target(1.0);
    rows.add("slow-dead", Seconds, "A check, with 1% of the hosts dead")
        .with("madrigal check", check(DeadHosts, Seconds, &[]))
        .with("healthy, plus 5 s", |lab| {
            Ok(check(SlowAgents, Seconds, &[])(lab)? + DEAD_NODES_SECONDS)
        })
        .target(1.0);
    rows.add(
        "slow-export-quiet",
        Smps,
        "The exporter's SMPs in a sweep of a quiet fabric",
    )
    .with("madrigal export", export::quiet_smps)
    .with("one for each switch", switches)
    .target(1.0);
    for (name, unit, budget) in [
        ("slow-export-change-time", Seconds, 10.0),
        ("slow-export-change-smps", Smps, 500.0),
    ] {
        rows.add(
            name,
            unit,
            "The exporter, until it shows that a link is down",
        )
        .with("madrigal export", export::after_a_change(unit))
        .with("its budget", move |_| Ok(budget))
        .target(1.0);
    }
}

fn counters() -> impl Measure {
    Job::Counters(Swept).by(Ours, OURS, Seconds)
}

fn simulator(rows: &mut Rows) {
    use starting::*;
    rows.add("load-time", Seconds, "Loading the fabric")
        .with("sim serve, to a routed answer", load_ours(Swept, Seconds))
        .with("ibsim's CPU time, without routes", load_ibsim(cpu_seconds))
        .target(3.0);
    rows.add("load-memory", Mebibytes, "Peak memory once it is loaded")
        .with("sim serve", load_ours(Swept, Mebibytes))
        .with("ibsim", load_ibsim(peak_mebibytes))
        .target(2.0);
    rows.add("swept-memory", Mebibytes, "Peak memory after all counters")
        .with("sim serve", memory_after(OURS, counters()))
        .with("ibsim", memory_after(Ibsim, ibqueryerrors(Ibsim)));
    rows.add("idle", PercentOfCore, "An idle daemon with a client")
        .with("both processes", idle_load)
        .with("the most that counts as asleep", |_| Ok(1.0))
        .target(1.0);
    rows.add("bring-up-time", Seconds, "To a routed answer, 11,664 hosts")
        .with("sim serve", load_ours(Tree(LARGE), Seconds))
        .with("ibsim and OpenSM", bring_up_ibsim_time)
        .target(50.0);
    rows.add("bring-up-memory", Mebibytes, "Peak memory then")
        .with("sim serve", load_ours(Tree(LARGE), Mebibytes))
        .with("ibsim, without OpenSM's", bring_up_ibsim_memory)
        .target(3.0);
}

fn growth(rows: &mut Rows) {
    let jobs: [(_, fn(_) -> _); 2] = [("discover", Job::Discover), ("counters", Job::Counters)];
    for (cost, unit, target) in [("time", Seconds, 0.667), ("memory", Mebibytes, 1.0)] {
        for (name, job) in jobs {
            let (name, title) = (
                format!("growth-{name}-{cost}"),
                format!("{name}, for 1,000 ports"),
            );
            let row = rows.add(&name, unit, &title);
            for (label, shape) in [
                ("40,000 hosts", Tree("40000")),
                ("4,000 hosts", Tree("4000")),
            ] {
                let whole = job(shape).by(Ours, OURS, unit);
                row.with(label, move |lab| {
                    Ok(whole(lab)? * 1000.0 / lab.fabric(shape)?.cabled_ports() as f64)
                });
            }
            row.target(target);
        }
    }
}

fn other_clients(rows: &mut Rows) {
    rows.add("stock-madrate", PerSecond, "madrate, 64 in flight")
        .with("on our simulator", madrate(OURS, 64))
        .with("on ibsim", madrate(Ibsim, 64))
        .target(15.0);
    rows.add("stock-discover", Seconds, "ibnetdiscover")
        .with("on our simulator", ibnetdiscover(OURS, &[]))
        .with("on ibsim", ibnetdiscover(Ibsim, &[]))
        .target(4.0);
    rows.add("stock-opensm", Seconds, "opensm --once on fat-tree:648")
        .with("on our simulator", starting::opensm(OURS))
        .with("on ibsim", starting::opensm(Ibsim))
        .target(1.5);
    let iba = round_trips_from_c("iba-rate", "madrigal-iba");
    rows.add("c-batch", PerSecond, "Round trips from C, 64 in flight")
        .by_placement()
        .with_load(
            "mdg_client_stream",
            round_trips_from_c("c-rate", "madrigal"),
        )
        .with_load("madrigal bench", counted_round_trips(64))
        .target(0.9);
    rows.add("c-iba", PerSecond, "IbAccess callbacks, 64 in flight")
        .by_placement()
        .with_load("iba_gsi_post_send", iba)
        .with_load("madrigal bench", counted_round_trips(64))
        .target(0.6);
}

fn exporter(rows: &mut Rows) {
    const LOAD: &str = "The exporter: a sweep every second, and a scrape in ten";
    rows.add("export-load", PercentOfCore, LOAD)
        .with("madrigal export", export::load(Ours))
        .with("its budget", |_| Ok(20.0))
        .target(1.0);
    rows.add("export-memory", Mebibytes, "Its peak memory, while scraped")
        .with("after 1,000 sweeps", |lab| Ok(export::long_run(lab)?[1]))
        .with("after 100", |lab| Ok(export::long_run(lab)?[0]))
        .target(0.95)
        .with("its budget", |_| Ok(150.0))
        .target(1.0);
    rows.add("export-scrape", Seconds, "Every port's counters, on demand")
        .with("a scrape with gzip", export::scrape_time("gzip"))
        .with("a scrape without", export::scrape_time("identity"))
        .with("ibqueryerrors on that fabric", ibqueryerrors(SlowAgents))
        .target(10.0)
        .with("ibqueryerrors on ibsim", ibqueryerrors(Ibsim))
        .target(10.0);
}

/// One fast path is the client's and one the simulator's, so two binaries give all four cases.
fn fast_paths(rows: &mut Rows) {
    for &(name, title, job) in &JOBS[..3] {
        let by = |client, simulator| job.by(client, Sim(simulator), job.speed());
        rows.add(&format!("fast-{name}"), job.speed(), title)
            .with("both fast paths", by(Ours, Ours))
            .with("without the transactions'", by(SlowPaths, Ours))
            .with("without the simulator's", by(Ours, SlowPaths))
            .with("without either", by(SlowPaths, SlowPaths));
    }
}

fn against(rows: &mut Rows) {
    fn compare<M: Measure>(row: &mut Row, by: impl Fn(Build) -> M) {
        row.with("this build", by(Ours))
            .with("the other", by(Other));
    }
    for (name, title, job) in JOBS {
        for (cost, unit) in [("time", job.speed()), ("memory", Mebibytes)] {
            let row = rows.add(&format!("against-{name}-{cost}"), unit, title);
            compare(row, |build| job.by(build, Sim(build), unit));
        }
    }
    let row = rows.add("against-sim-memory", Mebibytes, "sim serve, once swept");
    compare(row, |build| {
        starting::memory_after(
            Sim(build),
            Job::Counters(Swept).by(build, Sim(build), Seconds),
        )
    });
    let row = rows.add("against-export-time", PercentOfCore, "A sweep a second");
    compare(row, export::load);
    let row = rows.add("against-export-memory", Mebibytes, "After 100 sweeps");
    compare(row, export::peak);
}
