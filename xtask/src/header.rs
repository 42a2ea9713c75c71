//! Generating `madrigal.h`, which is checked in.

use anyhow::Result;

pub fn run(check: bool) -> Result<()> {
    let folder = crate::workspace::root().join("ffi-abi");
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"));
    let preamble = std::fs::read_to_string(folder.join("src/native/preamble.h"))?;
    let sources = tempfile::tempdir()?;
    copy_with_plain_pointers(&folder.join("src/native"), sources.path())?;
    let builder = cbindgen::Builder::new()
        .with_config(config.map_err(anyhow::Error::msg)?)
        .with_header(preamble.trim_end())
        .with_src(sources.path().join("mod.rs"));
    let mut header = Vec::new();
    builder.generate()?.write(&mut header);

    let path = folder.join("include/madrigal/madrigal.h");
    crate::workspace::update(&path, &header, "header", check)
}

/// cbindgen writes an optional reference as a plain pointer, but would give each use of the
/// library's `In`, `Out` and `InOut` a name of its own.
fn copy_with_plain_pointers(from: &std::path::Path, to: &std::path::Path) -> Result<()> {
    use std::fs;

    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            fs::create_dir(&copy)?;
            copy_with_plain_pointers(&entry.path(), &copy)?;
        } else {
            let source = fs::read_to_string(entry.path())?.replace(" In<In<", " In<Option<&");
            let source = source
                .replace(" InOut<", " Out<")
                .replace(" Out<", " Option<&mut ");
            fs::write(copy, source.replace(" In<", " Option<&"))?;
        }
    }
    Ok(())
}
