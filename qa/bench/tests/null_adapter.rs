//! The loads on the null adapter run, and pass their own checks. So libibverbs' path runs without a guest too.

use std::path::Path;
use std::process::Command;

use madrigal_test_support::{Ibsim, OpenSm};

fn compile(source: &str, output: &Path, flags: &[&str]) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(source);
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "-o"])
        .args([output, &source]);
    assert!(cc.args(flags).status().unwrap().success());
}

#[test]
fn rust_and_c_do_the_same_work_on_it() {
    if !Path::new("/usr/include/infiniband/verbs.h").exists() {
        return madrigal_test_support::skip("libibverbs-dev is not installed");
    }
    let (tree, mut text) = (madrigal::topology::fat_tree(4).unwrap(), Vec::new());
    tree.write_ibnetdiscover(&mut text).unwrap();
    let Some(fabric) = Ibsim::start_or_skip(text, OpenSm::Once) else {
        return;
    };
    let [adapter, in_c] = ["libibverbs.so.1", "load"].map(|name| fabric.scratch().join(name));
    compile("null/adapter.c", &adapter, &["-shared", "-fPIC"]);
    compile(
        "null/libibverbs-load.c",
        &in_c,
        &[adapter.to_str().unwrap()],
    );

    let in_rust = Path::new(env!("CARGO_BIN_EXE_madrigal-bench"));
    let works = [
        "writes 1",
        "writes 32",
        "empty-polls",
        "mads 4 1",
        "mads 4 64",
    ];
    let runs = works
        .into_iter()
        .flat_map(|work| [(in_rust, work), (&in_c, work)]);
    for (program, work) in runs.chain([(in_rust, "writes 1 --shared")]) {
        let mut load = fabric.command(program);
        load.env("LD_LIBRARY_PATH", fabric.scratch())
            .env_remove("MADRIGAL_DRIVER");
        let output = load.args(work.split(' ')).arg("6400").output().unwrap();
        let has_rate = output.stdout.starts_with(b"per_second=");
        assert!(output.status.success() && has_rate, "{load:?}: {output:?}");
    }
}
