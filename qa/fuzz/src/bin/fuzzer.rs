//! libFuzzer on the target that `MADRIGAL_FUZZ_TARGET` names. Without one, it lists the targets.
//!
//! If `MADRIGAL_FUZZ_FOLDER` is set, the target's seeds and dictionary are written there first.

#![no_main]

use std::sync::LazyLock;
use std::{env, process};

use madrigal_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("MADRIGAL_FUZZ_TARGET") else {
        TARGETS
            .iter()
            .for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    let target = TARGETS.iter().find(|target| target.name == name);
    target.expect("MADRIGAL_FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        LazyLock::force(&TARGET);
        if let Some(folder) = env::var_os("MADRIGAL_FUZZ_FOLDER") {
            TARGET.prepare(folder.as_ref()).expect("the folder can be written");
        }
    },
    |input: &[u8]| (TARGET.check)(input)
);
