//! Building a Debian package, with Debian's own tools.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use madrigal_link::{MADRIGAL, Tree, UMAD};

use crate::install::{self, Build};
use crate::workspace::{cargo, root, run, stdout_of, target};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const DESCRIPTION: &str = "InfiniBand management stack and fabric simulator
 The madrigal command discovers an InfiniBand fabric and reads its inventory and
 counters. It also simulates fabrics, for its own use and for unmodified tools.
 .
 This package has the command, and the C library with its headers.";

pub fn dist(build: &Build) -> Result<()> {
    let stage = tempfile::tempdir()?;
    let package = Tree::new(&stage.path().join("debian/madrigal"), None)?;
    let usr = Tree::new(Path::new("/usr"), Some(package.root()))?;
    install::fill(&usr, &install::build(&build.profile)?, Path::new("/usr"))?;

    let [libmadrigal, libibumad] = [MADRIGAL, UMAD].map(|library| library.path_under(usr.root()));
    let binaries = [usr.root().join("bin/madrigal"), libmadrigal, libibumad];
    let mut strip = Command::new("strip");
    run(strip.arg("--strip-unneeded").args(&binaries))?;
    let share = usr.root().join("share");
    run(Command::new("gzip").arg("-9nr").arg(share.join("man")))?;
    let zsh = share.join("zsh");
    fs::rename(zsh.join("site-functions"), zsh.join("vendor-completions"))?;
    let copyright = copyright()?;
    usr.write(copyright.as_bytes(), "share/doc/madrigal/copyright", 0o644)?;

    let architecture = output(Command::new("dpkg").arg("--print-architecture"))?;
    let depends = dependencies(stage.path(), &binaries)?;
    let files = [
        ("md5sums", checksums(package.root())?),
        ("control", control(&usr, &architecture, &depends)?),
        ("shlibs", format!("libmadrigal 1 madrigal (>= {VERSION})")),
        ("triggers", "activate-noawait ldconfig".into()),
    ];
    for (name, text) in files {
        package.write((text + "\n").as_bytes(), format!("DEBIAN/{name}"), 0o644)?;
    }

    let folder = target().join("dist");
    fs::create_dir_all(&folder)?;
    let deb = folder.join(format!("madrigal_{VERSION}_{architecture}.deb"));
    let mut dpkg_deb = Command::new("dpkg-deb");
    dpkg_deb.args(["--root-owner-group", "--build"]);
    output(dpkg_deb.args([package.root(), &deb]))?;
    println!("{}", deb.display());
    Ok(())
}

fn control(usr: &Tree, architecture: &str, depends: &str) -> Result<String> {
    let mut du = Command::new("du");
    let usage = output(du.args(["-sk", "--apparent-size"]).arg(usr.root()))?;
    let kibibytes = usage.split('\t').next().unwrap_or_default();
    let name = std::env::var("DEBFULLNAME").unwrap_or_else(|_| "The madrigal project".into());
    let address = std::env::var("DEBEMAIL").map(|address| format!(" <{address}>"));
    Ok(format!(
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
    ))
}

/// The packages, and their versions, that have the symbols which `binaries` use.
fn dependencies(stage: &Path, binaries: &[PathBuf]) -> Result<String> {
    // dpkg-shlibdeps works only in what looks like a source package.
    let source = "Source: madrigal\n\nPackage: madrigal\nArchitecture: any\n";
    fs::write(stage.join("debian/control"), source)?;
    let control_folder = stage.join("debian/madrigal/DEBIAN");
    fs::create_dir_all(&control_folder)?;
    fs::set_permissions(control_folder, PermissionsExt::from_mode(0o755))?;
    let mut shlibdeps = Command::new("dpkg-shlibdeps");
    let found = output(shlibdeps.arg("-O").args(binaries).current_dir(stage))?;
    let depends = found.strip_prefix("shlibs:Depends=");
    Ok(depends
        .with_context(|| format!("dpkg-shlibdeps said {found:?}"))?
        .into())
}

fn checksums(package: &Path) -> Result<String> {
    let mut find = Command::new("find");
    let files = output(find.args(["usr", "-type", "f"]).current_dir(package))?;
    let files = BTreeSet::from_iter(files.lines());
    output(Command::new("md5sum").args(files).current_dir(package))
}

/// Our licence, and those of the crates that are linked in.
fn copyright() -> Result<String> {
    let mut tree = cargo();
    tree.args(["tree", "--edges=normal,no-proc-macro", "--prefix=none"]);
    tree.arg("--format={p}: {l}");
    for package in ["madrigal-cli", MADRIGAL.package, UMAD.package] {
        tree.args(["--package", package]);
    }
    let tree = output(&mut tree)?;
    let others = tree
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("madrigal"));
    let others: BTreeSet<_> = others.map(|line| line.trim_end_matches(" (*)")).collect();
    Ok(format!(
        "madrigal is under the Apache License 2.0 (/usr/share/common-licenses/Apache-2.0)\n\
         or, at your choice, this one:\n\n{}\n\
         Its binaries include Rust's standard library (MIT OR Apache-2.0) and these crates:\n\n{}\n",
        fs::read_to_string(root().join("LICENSE-MIT"))?,
        Vec::from_iter(others).join("\n"),
    ))
}

fn output(command: &mut Command) -> Result<String> {
    Ok(stdout_of(command)?.trim_end().into())
}
