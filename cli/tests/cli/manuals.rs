//! The man pages and completions that installers ask for.

use std::fs;
use std::process::Command;

use crate::madrigal;

#[test]
fn each_command_has_a_page_and_completes() {
    let share = tempfile::tempdir().unwrap();
    madrigal(&["--write-manuals", share.path().to_str().unwrap()]).done();
    let read = |path: &str| fs::read_to_string(share.path().join(path)).unwrap();
    assert!(read("man/man1/madrigal.1").contains(r"madrigal\-discover(1)"));
    assert!(read("man/man1/madrigal-sim-serve.1").contains(r"\-\-socket"));
    assert!(read("zsh/site-functions/_madrigal").contains("inventory"));
    assert!(read("fish/vendor_completions.d/madrigal.fish").contains("inventory"));

    let script = r#". "$0"; COMP_WORDS=(madrigal inv); COMP_CWORD=1
        _madrigal madrigal inv madrigal; echo "${COMPREPLY[@]}""#;
    let completions = share.path().join("bash-completion/completions/madrigal");
    let bash = Command::new("bash")
        .args(["-c", script])
        .arg(completions)
        .output();
    assert_eq!(bash.unwrap().stdout, b"inventory\n");
}
