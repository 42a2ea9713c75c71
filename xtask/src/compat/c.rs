//! The C interfaces: the version scripts, and the headers as GCC understands them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use madrigal_link::{FAMILIES, MADRIGAL, UMAD, VERBS};
use xshell::cmd;

use super::dwarf;
use super::listing::Listing;
use crate::workspace::{root, shell};

pub fn listing() -> Result<Listing> {
    let mut listing = Listing::default();
    for library in [MADRIGAL, UMAD, VERBS] {
        let mut counts = BTreeMap::<_, usize>::new();
        let symbols = library.symbols()?;
        for symbol in &symbols {
            listing.add(format!("{}: {symbol}", library.soname));
            *counts.entry(symbol.rsplit('@').next()).or_default() += 1;
        }
        // The loader takes a version as the promise of all its symbols, so it never grows.
        for (version, count) in counts {
            let version = version.unwrap_or_default();
            listing.add(format!("{}: {version} has {count} symbols", library.soname));
        }
    }
    for family in FAMILIES {
        for fact in declarations(&root().join("ffi-abi/include").join(family.name))? {
            listing.add(format!("{}: {fact}", family.name));
        }
    }
    Ok(listing)
}

fn declarations(include: &Path) -> Result<Vec<String>> {
    let (sh, folder) = (shell()?, tempfile::tempdir()?);
    sh.change_dir(&folder);
    let gcc = |source: &str, options: &str| {
        sh.write_file("all.c", source)?;
        let options = options.split(' ');
        cmd!(sh, "gcc -I {include} -std=gnu11 all.c {options...}").read()
    };
    let is_ours = |file: &str| Path::new(file).starts_with(include);

    let includes = cmd!(sh, "find {include} -type f -printf '#include <%P>\\n'").read()?;
    let mut facts = Vec::from_iter(includes.lines().map(String::from));
    facts.sort();
    let mut source = facts.join("\n") + "\n";
    facts.extend(macros(&gcc(&source, "-E -dD")?, is_ours));

    // A function that is only declared has no debugging information, so each gets a pointer.
    gcc(&source, "-fsyntax-only -aux-info functions")?;
    for name in functions(&sh.read_file("functions")?, is_ours) {
        source += &format!("__typeof__({name}) *{}{name};\n", dwarf::FUNCTION);
    }
    gcc(&source, "-shared -g -fno-eliminate-unused-debug-types")?;
    facts.extend(dwarf::facts(&sh.read_binary_file("a.out")?, is_ours)?);
    Ok(facts)
}

/// Each constant with its value, and each macro that takes arguments with their number.
fn macros(preprocessed: &str, is_ours: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut facts, mut is_inside) = (Vec::new(), false);
    for line in preprocessed.lines().map(str::trim_end) {
        if line.starts_with("# ") {
            is_inside = line.split('"').nth(1).is_some_and(&is_ours);
        } else if let Some(definition) = line.strip_prefix("#define ").filter(|_| is_inside) {
            let head = definition.split(' ').next().unwrap_or_default();
            facts.push(match head.split_once('(') {
                Some((name, ")")) => format!("#define {name}() of 0"),
                Some((name, list)) => format!("#define {name}() of {}", list.split(',').count()),
                None => line.to_owned(),
            });
        }
    }
    facts
}

/// The names in lines like `/* file:line:NC */ extern int name (int);`.
fn functions(aux_info: &str, is_ours: impl Fn(&str) -> bool) -> Vec<&str> {
    let declared = aux_info.lines().filter_map(|line| {
        let (place, prototype) = line.strip_prefix("/* ")?.split_once(" */")?;
        let name = prototype.split(" (").next()?.trim_end_matches(';');
        name.rsplit([' ', '*']).next().filter(|_| is_ours(place))
    });
    declared.collect()
}
