//! The runner's own promises: a run that shows nothing, or hangs, is no success.

use std::process::Command;

use madrigal_test_support::{Ibsim, OpenSm, have_program};

const SUITE: &str = env!("CARGO_BIN_EXE_madrigal-hw-tests");

/// Whether it succeeded, and all that it printed.
fn run(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

fn simulated() -> Command {
    let mut suite = Command::new(SUITE);
    suite.arg("--sim");
    suite
}

#[test]
fn a_run_of_nothing_fails() {
    for (filter, totals) in [
        ("no such test", "0 passed, 0 failed, 0 skipped"),
        ("we_send_the_kernel", "0 passed, 0 failed, 1 skipped"),
    ] {
        let (has_passed, text) = run(simulated().arg(filter));
        assert!(!has_passed && text.contains(totals), "{text}");
    }
}

#[test]
fn a_test_past_its_time_limit_fails_and_the_xml_tells_each_verdict() {
    if !have_program("xmllint", "libxml2-utils") {
        return;
    }
    let xml = tempfile::NamedTempFile::new().unwrap();
    let mut suite = simulated();
    // The first takes two seconds at the least.
    suite.args(["timeouts::a_late_response", "we_send_the_kernel"]);
    let (has_passed, text) = run(suite.args(["--time-limit=1", "--junit"]).arg(xml.path()));
    assert!(!has_passed && text.contains("0 passed, 1 failed"), "{text}");

    let query = "concat(//testsuite/@tests, '|', //failure/@message, '|', //skipped/@message)";
    let (_, found) = run(Command::new("xmllint")
        .args(["--xpath", query])
        .arg(xml.path()));
    assert_eq!(
        found.trim(),
        "2|it did not end in 1 s|needs Linux's RDMA stack"
    );
}

#[test]
fn the_guests_tests_run_nowhere_else() {
    let (has_passed, text) = run(Command::new(SUITE).args(["--guest", "open_by_guid"]));
    assert!(
        !has_passed && text.contains("not the project's guest"),
        "{text}"
    );
}

/// As an operator would run it, but on ibsim with OpenSM.
#[test]
fn a_lab_with_only_a_remote_lid_is_asked() {
    const FABRIC: &str = "Switch 4 \"leaf\"\n[1] \"here\"[1]\n[2] \"there\"[1]\n\n\
                          Ca 1 \"here\"\n[1] \"leaf\"[1]\n\nCa 1 \"there\"\n[1] \"leaf\"[2]\n";
    if !have_program("ibnetdiscover", "infiniband-diags") {
        return;
    }
    let Some(ibsim) = Ibsim::start_or_skip(FABRIC, OpenSm::Running) else {
        return;
    };
    let mut suite = ibsim.command(SUITE);
    suite.args([
        "--peer",
        "3",
        "fabric::the_local",
        "fabric::the_remote",
        "ibnetdiscover",
        "fabric::every_port",
    ]);
    let (has_passed, text) = run(suite.args(["backwards", "exchanges::vpd_is_read"]));
    assert!(has_passed, "{text}");
    assert!(text.contains("5 passed, 0 failed, 1 skipped"), "{text}");
    assert!(text.contains("needs a second port"), "{text}");
}
