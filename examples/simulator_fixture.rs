//! Tests a small monitoring function against a simulated fabric.
//!
//! In your own crate the three scenarios would be `#[test]` functions. They run on virtual time,
//! so waiting for a dead port costs nothing, and the seed makes every run the same.

use std::error::Error;

use madrigal::{Client, Counter, Gsi, Lid, PerfClient, Simulator};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Debug, PartialEq)]
enum Health {
    Good,
    Noisy,
    Unreachable,
}

/// The code under test. It knows nothing of the simulator.
fn health(client: &Client, host: Lid) -> Health {
    match PerfClient::new(client).counters(host, 1) {
        Ok(reading) if reading.get(Counter::SymbolErrorCounter) > Some(100) => Health::Noisy,
        Ok(_) => Health::Good,
        Err(_) => Health::Unreachable,
    }
}

/// A fabric whose hosts have the LIDs 1 to 36, and a client on the first.
fn fixture() -> Outcome<(Simulator, Client)> {
    let fabric = Simulator::builder()
        .virtual_time()
        .seed(1)
        .start("fat-tree:36")?;
    let client = Gsi::open(&fabric.port()?)?.client()?;
    Ok((fabric, client))
}

fn symbol_errors_make_a_host_noisy() -> Outcome {
    let (fabric, client) = fixture()?;
    fabric.set_counter("host00020 HCA-1", 1, Counter::SymbolErrorCounter, 5000)?;
    assert_eq!(health(&client, Lid(20)), Health::Noisy);
    assert_eq!(health(&client, Lid(21)), Health::Good);
    Ok(())
}

fn a_host_is_unreachable_while_its_cable_is_out() -> Outcome {
    let (fabric, client) = fixture()?;
    fabric.link_down(Lid(20), 1)?;
    assert_eq!(health(&client, Lid(20)), Health::Unreachable);
    fabric.link_up(Lid(20), 1)?;
    assert_eq!(health(&client, Lid(20)), Health::Good);
    Ok(())
}

fn a_little_loss_raises_no_alarm() -> Outcome {
    let (fabric, client) = fixture()?;
    fabric.set_loss(0.03)?;
    assert!((1..=36).all(|host| health(&client, Lid(host)) == Health::Good));
    assert!(fabric.statistics()?.lost > 0);
    Ok(())
}

fn main() -> Outcome {
    symbol_errors_make_a_host_noisy()?;
    a_host_is_unreachable_while_its_cable_is_out()?;
    a_little_loss_raises_no_alarm()?;
    println!("3 scenarios passed");
    Ok(())
}
