//! The man pages and shell completions, for installers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap_complete::Shell;

use crate::outcome::Outcome;

/// Each shell's file, under `share`.
const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "madrigal"),
    (Shell::Fish, "fish/vendor_completions.d", "madrigal.fish"),
    (Shell::Zsh, "zsh/site-functions", "_madrigal"),
];

/// The folder of `madrigal --write-manuals FOLDER`. clap is not told of that option, since
/// completions offer hidden ones too.
pub fn requested() -> Option<PathBuf> {
    let mut arguments = std::env::args_os().skip(1);
    match (arguments.next()?, arguments.next()?, arguments.next()) {
        (option, folder, None) if option == "--write-manuals" => Some(folder.into()),
        _ => None,
    }
}

/// Writes them into `share`, as they lie in `/usr/share`.
pub fn write(mut command: clap::Command, share: &Path) -> Result<Outcome> {
    let mut write_all = || {
        let pages = share.join("man/man1");
        fs::create_dir_all(&pages)?;
        clap_mangen::generate_to(command.clone(), pages)?;
        for (shell, folder, name) in COMPLETIONS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "madrigal", &mut script);
            fs::create_dir_all(share.join(folder))?;
            fs::write(share.join(folder).join(name), script)?;
        }
        std::io::Result::Ok(Outcome::Done)
    };
    write_all().with_context(|| format!("cannot write the manuals into {}", share.display()))
}
