//! Options, help and exit statuses.

use crate::{Run, command, madrigal};

#[test]
fn help_has_examples() {
    for args in [
        &["--help"][..],
        &["devices", "--help"],
        &["discover", "--help"],
        &["inventory", "--help"],
        &["counters", "--help"],
        &["bench", "--help"],
    ] {
        assert!(
            madrigal(args)
                .done()
                .stdout
                .contains("Examples:\n  madrigal "),
            "{args:?}"
        );
    }
}

#[test]
fn misuse_is_status_2() {
    for args in [
        &[][..],
        &["frobnicate"],
        &["discover", "--timeout", "0"],
        &["--sim", "fat-tree:1", "discover", "--fabric", "socket"],
        &["--sim", "fat-tree:1", "bench", "--window", "0"],
    ] {
        assert_eq!(madrigal(args).exited(2).stdout, "");
    }
    let both = [
        ("MADRIGAL_SIM", "fat-tree:1"),
        ("MADRIGAL_FABRIC", "socket"),
    ];
    assert!(
        Run::of(command().arg("discover").envs(both))
            .exited(2)
            .stderr
            .contains("two fabrics")
    );
}
