//! A health agent: it checks a fabric again and again, and says what has changed in between.
//!
//! It runs on a simulated fabric, and breaks that a little. On real adapters, take the port from
//! `madrigal::Provider::from_environment()?.default_port()?` instead.

use std::error::Error;
use std::time::Duration;

use madrigal::health::{Check, Diff};
use madrigal::snapshot::{Snapshot, Survey};
use madrigal::{Counter, Gsi, Simulator};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let fabric = Simulator::start("fat-tree:36")?;
    let survey = Survey::new(&Gsi::open(&fabric.port()?)?.client()?);
    let check = Check::default().threshold("SymbolErrorCounter=5".parse()?);

    let mut before: Option<Snapshot> = None;
    let mut ticks = tokio::time::interval(Duration::from_millis(100));
    for round in 1..=3 {
        ticks.tick().await;
        // A survey that takes too long is dropped, which stops it.
        let now = tokio::time::timeout(Duration::from_secs(60), survey.take_async()).await??;

        let report = check.run_async(&now).await;
        println!("round {round}: healthy: {}", report.healthy);
        for finding in &report.findings {
            println!("  {finding}");
        }
        if let Some(before) = &before {
            for change in Diff::default().run_async(before, &now).await.changes {
                println!("  {change}");
            }
        }
        before = Some(now);

        fabric.set_counter("leaf002", 3, Counter::SymbolErrorCounter, 4 * round)?;
    }
    Ok(())
}
