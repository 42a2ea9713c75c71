//! The suite's one program: the runner, each test's process, and each peer's.

#![forbid(unsafe_code)]

fn main() -> anyhow::Result<std::process::ExitCode> {
    madrigal_hw_tests::main()
}
