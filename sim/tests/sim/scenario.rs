//! Scenarios, on virtual time.

use std::time::Duration;

use madrigal_device::DeviceError;
use madrigal_device::driver::OpenRings;
use madrigal_sim::{Scenario, Simulator, StartError};
use madrigal_wire::PortState;

use crate::probe::Probe;

const NANOSECOND: Duration = Duration::from_nanos(1);

fn start(text: &str) -> Result<Simulator, StartError> {
    let scenario = Scenario::parse("f", text.as_bytes())?;
    Simulator::builder()
        .virtual_time()
        .scenario(scenario)
        .start("fat-tree:36")
}

#[test]
fn each_step_comes_at_its_exact_time() {
    let clean = "1m link-up 7 1\n1.5s link-down 'host00007 HCA-1' 1\n+250ms heal\n+0s link-down 7 1\n+1us heal\n30s link-down leaf001 7";
    let untidy = format!(
        "\u{feff}# flaps\r\n\r\n {}",
        clean
            .replace('\n', " # why\r\n\t")
            .replace("s l", "s\u{a0}\t l")
    );
    for text in [clean, &untidy] {
        let fabric = start(text).unwrap();
        let port = fabric.port_on(7).unwrap();
        let mut is_up = true;
        for micros in [1_500_000, 1_750_001, 30_000_000, 60_000_000] {
            let wait = Duration::from_micros(micros) - fabric.elapsed().unwrap();
            for time in [wait - NANOSECOND, NANOSECOND] {
                fabric.sleep(time);
                is_up ^= time == NANOSECOND;
                assert_eq!(
                    port.query().unwrap().state == PortState::Active,
                    is_up,
                    "{micros}"
                );
            }
        }
    }
}

#[test]
fn steps_of_time_zero_precede_the_first_request() {
    let fabric = start("0s silence 2\n366d restore 2").unwrap();
    let mut probe = Probe::on(&fabric, 1);
    assert!(!probe.reaches(2));
    fabric.sleep(Duration::from_hours(366 * 24));
    assert!(probe.reaches(2));
}

#[test]
fn a_removal_fails_the_devices_clients() {
    let fabric = start("1h remove 2").unwrap();
    let rings = fabric.port_on(2).unwrap().open_rings().unwrap();
    rings.driver.collect().unwrap();
    fabric.sleep(Duration::from_hours(1));
    assert!(matches!(rings.driver.collect(), Err(DeviceError::Removed)));
}

#[test]
fn every_line_is_checked_before_the_start() {
    for (line, cause) in [
        ("5 loss 1", "`5` is not a time"),
        ("loss 1", "`loss` is not a time"),
        ("-1s loss 1", "is not a time"),
        ("+366d heal", "past the limit"),
        ("1s", "is not a command"),
        ("1s lose 1", "\"lose\" is not a command"),
        ("1s loss 101", "percentage"),
        ("1s stats", "nowhere to print"),
        ("1s silence \"oak", "quote"),
        (
            "1s silence \x1b[2J",
            r#"no node has the description "\x1b[2J""#,
        ),
        ("1s redirect 1 99", "LID 99"),
        ("1s link-down 1 2", "has no port 2"),
        ("1s set-counter 1 0 PortRcvErrors 1", "has no port 0"),
    ] {
        let error = start(&format!("1ns heal\n\n{line}\n2s heal"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("f:3: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn the_limit_on_steps_is_exact() {
    let text = "0 heal\n".repeat((1 << 18) + 1);
    let error = Scenario::parse("f", text.as_bytes()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "f:262145: more than the limit of 262144 steps"
    );
}

#[test]
fn the_latest_step_is_at_366_days() {
    start("366d heal").unwrap();
    let error = start("366d heal\n+1ns heal").unwrap_err().to_string();
    assert!(error.starts_with("f:2: ") && error.contains("past the limit"));
}
