use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal::health::{Check, Comparison, Diff, Kind, Report, check, diff};
use madrigal::snapshot::{Cause, FactState, Filter, Scope, Snapshot, Stage, Value};
use madrigal::{Counter, Simulator};

use crate::start;

fn kinds(report: &Report) -> Vec<Kind> {
    report.findings.iter().map(|finding| finding.kind).collect()
}

#[test]
fn a_program_checks_saves_loads_and_compares() {
    let (fabric, _, survey) = start("fat-tree:36");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("before.json.gz");
    let before = survey.take().unwrap();
    assert!(check(&before).healthy && before.taken().is_some());
    before.save(&path).unwrap();

    fabric
        .set_counter("leaf002", 3, Counter::SymbolErrorCounter, 12)
        .unwrap();
    fabric
        .control(&["set-fact", "leaf001", "0", "firmware", "1.2.3"])
        .unwrap();
    fabric
        .control(&["set-fact", "host00004 HCA-1", "0", "serial", "MT42"])
        .unwrap();
    let after = survey.take().unwrap();
    let report = check(&after);
    assert_eq!(kinds(&report), [Kind::ERRORS, Kind::MIXED_FIRMWARE]);
    let finding = &report.findings[0];
    assert_eq!(
        (finding.location.description.as_str(), finding.location.port),
        ("leaf002", Some(3))
    );
    assert!(finding.detail.found == 12 && finding.detail.expected == 10);

    let comparison = diff(&Snapshot::load(&path).unwrap(), &after);
    let changes = Vec::from_iter(comparison.changes.iter().map(|it| it.kind.name()));
    assert_eq!(
        changes,
        ["node_replaced", "errors_grown", "firmware_changed"]
    );
    assert_eq!(comparison.changes[0].detail.new, "MT42");

    let text = serde_json::to_string(&(&report, &comparison)).unwrap();
    let again: (Report, Comparison) = serde_json::from_str(&text).unwrap();
    assert_eq!(again, (report, comparison));
}

#[test]
fn what_was_not_read_is_never_called_healthy() {
    let (fabric, _, survey) = start("fat-tree:36");
    let leaf = Filter::default().nodes(["leaf001"]);
    fabric
        .set_counter("leaf002", 3, Counter::SymbolErrorCounter, 12)
        .unwrap();
    let part = survey.clone().filter(leaf.clone()).take().unwrap();
    assert!(Check::default().filter(leaf).run(&part).healthy);
    let port = part.topology().find("leaf002").unwrap().port(3).unwrap();
    assert_eq!(
        part.fact(port, "SymbolErrorCounter"),
        FactState::Unknown(Cause::NotAsked)
    );

    let nodes_alone = survey
        .clone()
        .facts(|fact| fact.scope() == Scope::Node)
        .take()
        .unwrap();
    for snapshot in [part, nodes_alone] {
        let report = check(&snapshot);
        assert!(!report.healthy && !report.complete && report.findings.is_empty());
    }
    let of_file = check(&Snapshot::load("fat-tree:36").unwrap());
    assert!(of_file.not_covered.contains(&"counters".into()));
    let nobody = Check::default().filter(Filter::default().nodes(["leaf999"]));
    assert!(!nobody.run(&survey.take().unwrap()).complete);
}

#[test]
fn progress_goes_through_every_stage_to_its_end() {
    let (_fabric, _, survey) = start("fat-tree:36");
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&seen);
    let survey =
        survey.on_progress(move |it| sink.lock().unwrap().push((it.stage, it.done, it.total)));
    let nodes = survey.take().unwrap().topology().node_count();
    let seen = seen.lock().unwrap();
    assert!(seen.is_sorted());
    let ends = Vec::from_iter(seen.chunk_by(|a, b| a.0 == b.0).map(|it| it[it.len() - 1]));
    let whole = |stage| (stage, nodes, Some(nodes));
    assert_eq!(
        ends,
        [
            (Stage::Discovery, nodes, None),
            whole(Stage::Links),
            whole(Stage::Facts)
        ]
    );
}

#[test]
fn a_stopped_survey_gives_what_it_has() {
    let (_fabric, client, survey) = start("fat-tree:648");
    let survey = survey.on_progress(move |it| {
        if it.stage == Stage::Facts && it.done == 1 {
            client.stop();
        }
    });
    let snapshot = survey.take().unwrap();
    let origin = snapshot.topology().origin().unwrap();
    assert_eq!(
        snapshot.fact(origin, "PortRcvErrors"),
        FactState::Known(Value::Count(0))
    );
    assert!(
        snapshot
            .gaps()
            .iter()
            .all(|gap| gap.cause == Cause::Stopped)
    );
    let report = check(&snapshot);
    assert!(!report.complete && report.findings.is_empty());
}

/// The runtime has one thread, which goes on to restore the node that the survey is waiting for.
#[tokio::test]
async fn the_async_forms_leave_the_runtime_free() {
    let (fabric, _, survey) = start("fat-tree:4");
    fabric.silence("host00002 HCA-1").unwrap();
    let task = tokio::spawn(async move { survey.take_async().await });
    tokio::time::sleep(Duration::from_millis(50)).await;
    fabric.restore("host00002 HCA-1").unwrap();
    let snapshot = task.await.unwrap().unwrap();
    assert!(Check::default().run_async(&snapshot).await.healthy);

    let folder = tempfile::tempdir().unwrap();
    snapshot
        .save_async(folder.path().join("kept"))
        .await
        .unwrap();
    let kept = Snapshot::load_async(folder.path().join("kept"))
        .await
        .unwrap();
    assert_eq!(
        Diff::default().run_async(&kept, &snapshot).await.changes,
        []
    );
}

#[tokio::test]
async fn dropping_the_future_stops_the_survey_and_spares_its_client() {
    let fabric = Simulator::start("fat-tree:4").unwrap();
    let endless = madrigal::Options::default().timeout(Duration::from_secs(3600));
    let gsi = madrigal::Gsi::open_with(&[fabric.port().unwrap()], endless).unwrap();
    let (sender, mut stages) = tokio::sync::mpsc::unbounded_channel();
    let survey = madrigal::snapshot::Survey::new(&gsi.client().unwrap());
    let watched = survey
        .clone()
        .on_progress(move |it| _ = sender.send(it.stage));
    fabric.silence("host00002 HCA-1").unwrap();
    let gave_up = tokio::time::timeout(Duration::from_millis(200), watched.take_async()).await;
    assert!(gave_up.is_err());
    // The channel closes only when the survey's thread has let go of its observer.
    drop(watched);
    while stages.recv().await.is_some() {}
    fabric.restore("host00002 HCA-1").unwrap();
    assert!(survey.take().unwrap().gaps().is_empty());
}
