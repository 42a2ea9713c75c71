//! Options, help and exit statuses.

use crate::{Run, command, madrigal};

#[test]
fn the_help_of_every_command_has_examples() {
    let (mut paths, mut seen) = (vec![String::new()], 0);
    while let Some(path) = paths.pop() {
        let help = Run::of(command().args(path.split_whitespace()).arg("--help"))
            .done()
            .stdout;
        assert!(help.contains("Examples:\n  madrigal "), "madrigal{path}");
        let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        paths.extend(
            names
                .filter(|&name| name != "help")
                .map(|name| format!("{path} {name}")),
        );
        seen += 1;
    }
    assert!(seen > 20);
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
