//! Building a Debian package, with Debian's own tools.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use madrigal_link::{MADRIGAL, Tree, UMAD, VERBS};
use xshell::{Shell, cmd};

use crate::install::{self, Build};
use crate::workspace::{shell, target};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const DESCRIPTION: &str = "InfiniBand management stack and fabric simulator
 The madrigal command discovers an InfiniBand fabric and reads its inventory and
 counters. It also simulates fabrics, for its own use and for unmodified tools.
 .
 This package has the command, and the C library with its headers.";

pub fn dist(build: &Build) -> Result<()> {
    let (sh, stage) = (shell()?, tempfile::tempdir()?);
    let package = Tree::new(&stage.path().join("debian/madrigal"), None)?;
    let usr = Tree::new(Path::new("/usr"), Some(package.root()))?;
    install::fill(&usr, &install::build(&build.profile)?, Path::new("/usr"))?;

    let copyright = copyright(&sh)?;
    usr.write(copyright.as_bytes(), "share/doc/madrigal/copyright", 0o644)?;

    sh.change_dir(package.root());
    let [libmadrigal, libibumad, libibverbs] =
        [MADRIGAL, UMAD, VERBS].map(|library| library.path_under(usr.root()));
    let binaries = &[
        usr.root().join("bin/madrigal"),
        libmadrigal,
        libibumad,
        libibverbs,
    ];
    cmd!(sh, "strip --strip-unneeded {binaries...}").run()?;
    cmd!(sh, "gzip -9nr usr/share/man").run()?;
    let zsh = "usr/share/zsh";
    cmd!(sh, "mv {zsh}/site-functions {zsh}/vendor-completions").run()?;
    let architecture = cmd!(sh, "dpkg --print-architecture").read()?;
    let files = cmd!(sh, "find usr -type f").read()?;
    let files = BTreeSet::from_iter(files.lines());
    let checksums = cmd!(sh, "md5sum {files...}").read()?;
    let usage = cmd!(sh, "du -sk --apparent-size usr").read()?;

    // dpkg-shlibdeps works only in what looks like a source package.
    sh.change_dir(stage.path());
    let source = "Source: madrigal\n\nPackage: madrigal\nArchitecture: any\n";
    sh.write_file("debian/control", source)?;
    cmd!(sh, "mkdir -m 755 debian/madrigal/DEBIAN").run()?;
    let found = cmd!(sh, "dpkg-shlibdeps -O {binaries...}").read()?;
    let depends = found.strip_prefix("shlibs:Depends=");
    let depends = depends.with_context(|| format!("dpkg-shlibdeps said {found:?}"))?;
    let files = [
        ("md5sums", checksums),
        ("control", control(&usage, &architecture, depends)),
        ("shlibs", format!("libmadrigal 1 madrigal (>= {VERSION})")),
        ("triggers", "activate-noawait ldconfig".into()),
    ];
    for (name, text) in files {
        package.write((text + "\n").as_bytes(), format!("DEBIAN/{name}"), 0o644)?;
    }

    let folder = sh.create_dir(target().join("dist"))?;
    let deb = folder.join(format!("madrigal_{VERSION}_{architecture}.deb"));
    cmd!(sh, "dpkg-deb --root-owner-group -b debian/madrigal {deb}").read()?;
    println!("{}", deb.display());
    Ok(())
}

fn control(usage: &str, architecture: &str, depends: &str) -> String {
    let kibibytes = usage.split('\t').next().unwrap_or_default();
    let name = std::env::var("DEBFULLNAME").unwrap_or_else(|_| "The madrigal project".into());
    let address = std::env::var("DEBEMAIL").map(|address| format!(" <{address}>"));
    format!(
        "Package: madrigal\n\
         Version: {VERSION}\n\
         Architecture: {architecture}\n\
         Maintainer: {name}{}\n\
         Installed-Size: {kibibytes}\n\
         Depends: {depends}\n\
         Suggests: infiniband-diags, opensm, pkg-config, prometheus\n\
         Section: net\n\
         Priority: optional\n\
         Description: {DESCRIPTION}",
        address.unwrap_or_default(),
    )
}

/// Our licence, and those of the crates that are linked in.
fn copyright(sh: &Shell) -> Result<String> {
    let tree = cmd!(sh, "cargo tree --edges=normal,no-proc-macro --prefix=none");
    let packages = [
        "madrigal-cli",
        MADRIGAL.package,
        UMAD.package,
        VERBS.package,
    ]
    .map(|it| format!("-p{it}"));
    let tree = tree.arg("--format={p}: {l}").args(packages).read()?;
    let is_other = |line: &&str| !line.is_empty() && !line.starts_with("madrigal");
    let others = tree.lines().filter(is_other);
    let others: BTreeSet<_> = others.map(|line| line.trim_end_matches(" (*)")).collect();
    Ok(format!(
        "madrigal is under the Apache License 2.0 (/usr/share/common-licenses/Apache-2.0)\n\
         or, at your choice, this one:\n\n{}\n\
         Its binaries include Rust's standard library (MIT OR Apache-2.0) and these crates:\n\n{}\n",
        sh.read_file("LICENSE-MIT")?,
        Vec::from_iter(others).join("\n"),
    ))
}
