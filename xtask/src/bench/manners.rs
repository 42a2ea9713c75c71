//! The measurements of sweeps that the window of SMPs bounds, on agents that take 100 µs.

use anyhow::{Result, ensure};

use super::commands::Job;
use super::lab::{Build, Lab, On, Shape};
use super::process::{finish, finish_with};
use super::row::{Measure, Unit};

/// The seconds that a discovery would take if the default window of 8 were always full.
pub fn discovery_limit(lab: &Lab) -> Result<f64> {
    let discover = Job::Discover(Shape::Swept).by(Build::Ours, On::SlowAgents, Unit::Seconds);
    let simulator = lab.simulator(Shape::Swept, On::SlowAgents)?;
    Ok(simulator.counting_smps(|| discover(lab))?.1 * 100e-6 / 8.0)
}

/// The time or the SMPs of `madrigal check`, which must find the dead hosts and nothing else. A real
/// fabric may lack some cables, so `miswired` does not count.
pub fn check(on: On, unit: Unit, options: &'static [&str]) -> impl Measure {
    move |lab| {
        let (simulator, fabric) = (lab.simulator(Shape::Swept, on)?, lab.fabric(Shape::Swept)?);
        let dead = fabric.dead_hosts().filter(|_| on == On::DeadHosts);
        let dead = dead.flat_map(|host| host.cabled_ports()).count();
        let mut check = simulator.command(lab.madrigal(Build::Ours));
        check
            .args(["check", "--json", "--ignore", "miswired"])
            .args(options);
        let status = if dead == 0 { 0 } else { 3 };
        let (report, smps) = simulator.counting_smps(|| finish_with(&mut check, status))?;
        let found =
            ["\"kind\":", "\"kind\":\"silent\""].map(|it| report.output.matches(it).count());
        ensure!(
            found == [dead; 2],
            "{found:?} findings and silent nodes, not {dead}"
        );
        Ok(if unit == Unit::Smps {
            smps
        } else {
            report.seconds
        })
    }
}

/// Like `check`, it prints only the ports with errors.
pub fn ibqueryerrors_verdict(lab: &Lab) -> Result<f64> {
    let mut command = lab
        .simulator(Shape::Swept, On::SlowAgents)?
        .command("ibqueryerrors");
    let verdict = finish(command.arg("--skip-sl"))?;
    let nodes = lab.fabric(Shape::Swept)?.nodes().count();
    let is_whole = verdict
        .output
        .contains(&format!(" {nodes} nodes checked, 0 bad"));
    ensure!(is_whole, "it has not checked {nodes} nodes");
    Ok(verdict.seconds)
}

pub fn switches(lab: &Lab) -> Result<f64> {
    let fabric = lab.fabric(Shape::Swept)?;
    Ok(fabric.nodes().filter(|node| node.is_switch()).count() as f64)
}
