//! Generating `madrigal.h`, which is checked in.

use anyhow::Result;

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail if the header is out of date.
    #[arg(long)]
    check: bool,
}

/// Starts over with cbindgen built in.
#[cfg(not(feature = "header"))]
pub fn run(options: &Options) -> Result<()> {
    crate::workspace::rerun_with_feature("header", options.check)
}

#[cfg(feature = "header")]
pub fn run(options: &Options) -> Result<()> {
    use std::fs;

    let folder = crate::workspace::root().join("ffi-abi");
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"));
    let preamble = fs::read_to_string(folder.join("src/native/preamble.h"))?;
    let builder = cbindgen::Builder::new()
        .with_config(config.map_err(anyhow::Error::msg)?)
        .with_header(preamble.trim_end())
        .with_src(folder.join("src/native/mod.rs"));
    let mut header = Vec::new();
    builder.generate()?.write(&mut header);

    let path = folder.join("include/madrigal/madrigal.h");
    crate::workspace::update(&path, &header, "header", options.check)
}
