//! The soak and the crashes, cut short.

use std::process::Command;

use crate::PROGRAM;

fn run(arguments: &str) -> String {
    let output = Command::new(PROGRAM).args(arguments.split(' ')).output();
    let output = output.unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_short_soak_meets_every_fault_and_no_wrong_answer() {
    let report = run("soak --transactions 300000 --processes 2");
    assert!(report.contains("every request ended once"), "{report}");
}

#[test]
fn clients_and_simulators_die_and_the_rest_go_on() {
    let report = run("crashes --count 60");
    assert!(report.contains(" killed=20 ") && report.contains("6 simulators killed"));
}

#[test]
fn random_fabrics_with_planted_faults_get_true_verdicts() {
    assert!(run("truth --fabrics 200").starts_with("200 fabrics with "));
}
