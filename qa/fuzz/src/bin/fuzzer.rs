//! libFuzzer on the target that `MADRIGAL_FUZZ_TARGET` names.
//!
//! If `MADRIGAL_FUZZ_FOLDER` is set, the target's seeds and dictionary are written there first.

#![no_main]

use std::env;
use std::sync::LazyLock;

use madrigal_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("MADRIGAL_FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.expect("MADRIGAL_FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        if let Some(folder) = env::var_os("MADRIGAL_FUZZ_FOLDER") {
            TARGET.prepare(folder.as_ref()).expect("the folder can be written");
        }
    },
    |input: &[u8]| (TARGET.check)(input)
);
