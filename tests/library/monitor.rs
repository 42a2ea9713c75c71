use std::time::Duration;

use madrigal::monitor::{Frame, LinkState, Monitor, MonitorBuilder, Stop};
use madrigal::{Counter, Provider, Simulator};

/// Far more frames than any change here takes to show.
const ENOUGH: usize = 1000;

fn monitor(fabric: &Simulator) -> MonitorBuilder {
    Monitor::builder(Provider::with_driver(fabric.driver())).interval(Duration::from_millis(20))
}

fn new_errors(frame: &Frame) -> u64 {
    frame.samples.iter().map(|sample| sample.new_errors()).sum()
}

#[test]
fn frames_follow_errors_and_links_until_stopped() {
    let (fabric, stop) = (Simulator::start("fat-tree:36").unwrap(), Stop::default());
    let mut monitor = monitor(&fabric)
        .patient(true)
        .stopped_by(&stop)
        .start()
        .unwrap();
    assert!(
        monitor
            .next()
            .unwrap()
            .rows()
            .all(|row| row.error.is_none())
    );

    fabric
        .set_counter("leaf002", 3, Counter::SymbolErrorCounter, 12)
        .unwrap();
    let frame = serde_json::to_value(&*monitor.next().unwrap()).unwrap();
    let mut ports = frame["ports"].as_array().unwrap().iter();
    let port = ports
        .find(|it| it["description"] == "leaf002" && it["port"] == 3)
        .unwrap();
    assert_eq!(port["facts"]["SymbolErrorCounter"], 12);
    assert_eq!(port["new_errors"]["SymbolErrorCounter"], 12);

    fabric.link_down("leaf002", 3).unwrap();
    let down = |frame: &Frame| {
        frame
            .rows()
            .filter(|it| it.link == Some(LinkState::Down))
            .count()
    };
    assert!(monitor.by_ref().take(ENOUGH).any(|frame| down(&frame) == 2));
    stop.ask();
    assert!(monitor.next().is_none());
}

#[tokio::test]
async fn frames_come_to_a_runtime_and_a_failed_start_is_an_error() {
    let fabric = Simulator::start("fat-tree:4").unwrap();
    let nobody = madrigal::snapshot::Filter::default().nodes(["leaf999"]);
    let error = monitor(&fabric)
        .traps(false)
        .filter(nobody)
        .start_async()
        .await
        .unwrap_err();
    assert!(error.to_string().contains("leaf999"), "{error}");

    let mut frames = monitor(&fabric).patient(true).start_async().await.unwrap();
    assert_eq!(new_errors(&frames.next().await.unwrap()), 0);
    fabric
        .set_counter("leaf001", 2, Counter::PortRcvErrors, 5)
        .unwrap();
    for _ in 0..ENOUGH {
        if new_errors(&frames.next().await.unwrap()) == 5 {
            return;
        }
    }
    panic!("the errors never showed");
}
