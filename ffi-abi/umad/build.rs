//! Compiles the C frames in which threads wait.

fn main() {
    println!("cargo::rerun-if-changed=src/wait.c");
    cc::Build::new()
        .file("src/wait.c")
        .compile("madrigal_umad_wait");
}
