//! Snapshots, health and the monitor, as a program that depends on `madrigal` uses them.

mod monitor;
mod verdicts;

use madrigal::snapshot::Survey;
use madrigal::{Client, Gsi, Simulator};

fn start(source: &str) -> (Simulator, Client, Survey) {
    let fabric = Simulator::start(source).unwrap();
    let client = Gsi::open(&fabric.port().unwrap())
        .unwrap()
        .client()
        .unwrap();
    let survey = Survey::new(&client);
    (fabric, client, survey)
}
