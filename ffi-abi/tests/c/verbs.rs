//! The lab's programs for datagram verbs, here also under valgrind.

use crate::harness::Program;

fn run(package: &str, name: &str) {
    let source = format!("{}/../hw-tests/programs/{name}", env!("CARGO_MANIFEST_DIR"));
    if let Some(program) = Program::build(package, &source) {
        program.run_on("fat-tree:4", &[]);
    }
}

#[test]
fn datagrams_through_madrigal_h() {
    run("madrigal", "native-datagrams.c");
}

#[test]
fn datagrams_through_winverbs_h() {
    run("madrigal-winverbs", "winverbs-datagrams.c");
}
