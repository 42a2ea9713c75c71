//! What the `madrigal` package re-exports, as public-api shows it in the packages that define it.
//!
//! Each path is rewritten to the item's public name, so a move between packages changes no line.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use public_api::{Builder, PublicItem};
use rustdoc_types::{Attribute, Crate, Id, Item, ItemEnum, StructKind, VariantKind};
use xshell::cmd;

use super::listing::Listing;
use crate::workspace::{root, shell, target};

/// Traits that rustdoc shows and no program on a stable compiler depends on.
const IGNORED: [&str; 5] = [
    "::Drop ",
    "::Freeze ",
    "::StructuralPartialEq ",
    "::TrivialClone ",
    "::UnsafeUnpin ",
];

/// The public name of each exported item, by each path that it has in our packages.
type Names = HashMap<String, String>;

/// An item with several names keeps the one by which `recorded` knows it.
pub fn listing(recorded: &Listing) -> Result<Listing> {
    document(["madrigal"])?;
    let (facade, mut exports) = (read("madrigal")?, Vec::new());
    find_exports(&facade, facade.root, "madrigal", &mut exports)?;
    exports.sort_by_key(|(_, name)| (!recorded.contains(&format!("use {name}")), name.len()));
    let (mut listing, mut names) = (Listing::default(), Names::new());
    for (path, name) in &exports {
        match names.entry(path.clone()).or_insert_with(|| name.clone()) {
            _ if !path.starts_with("madrigal") => listing.add(format!("use {name} = {path}")),
            first if first == name => listing.add(format!("use {name}")),
            first => listing.add(format!("use {name} = {first}")),
        }
    }

    let homes = exports.iter().filter_map(|it| it.0.split("::").next());
    let mut packages = BTreeSet::from_iter(homes.filter(|it| it.starts_with("madrigal")));
    packages.insert("madrigal");
    document(packages.iter().copied())?;
    for package in packages {
        list_package(package, names.clone(), &mut listing)?;
    }
    Ok(listing)
}

/// Has rustdoc write the JSON of these packages.
fn document<'a>(packages: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let flags = "-Zunstable-options --output-format=json --cap-lints=allow";
    let sh = shell()?;
    sh.set_var("RUSTDOC", root().join("qa/compat/rustdoc"));
    sh.set_var("RUSTDOCFLAGS", flags);
    let option = |package: &str| format!("-p{}", package.replace('_', "-"));
    let packages = packages.into_iter().map(option);
    Ok(cmd!(sh, "cargo doc -q --no-deps --lib {packages...}").run()?)
}

fn json_file(package: &str) -> PathBuf {
    target().join(format!("doc/{package}.json"))
}

fn read(package: &str) -> Result<Crate> {
    let parsed = serde_json::from_slice(&fs::read(json_file(package))?);
    parsed.context("rustdoc's JSON has changed: use Rust 1.95, or update public-api")
}

fn definition(docs: &Crate, id: Id) -> Option<String> {
    Some(docs.paths.get(&id)?.path.join("::"))
}

/// Collects the path of the definition, and the public name, of all that the item `id` exports.
fn find_exports(docs: &Crate, id: Id, name: &str, found: &mut Vec<(String, String)>) -> Result<()> {
    let ItemEnum::Module(module) = &docs.index[&id].inner else {
        found.extend(definition(docs, id).map(|path| (path, name.into())));
        return Ok(());
    };
    for item in module.items.iter().map(|id| &docs.index[id]) {
        match (&item.inner, &item.name) {
            (ItemEnum::Use(it), _) if it.is_glob => bail!("re-export {} by name", it.source),
            (ItemEnum::Use(it), _) => {
                let path = it.id.and_then(|id| definition(docs, id));
                found.extend(path.map(|path| (path, format!("{name}::{}", it.name))));
            }
            (_, Some(own)) => find_exports(docs, item.id, &format!("{name}::{own}"), found)?,
            (_, None) => {}
        }
    }
    Ok(())
}

fn list_package(package: &str, mut names: Names, listing: &mut Listing) -> Result<()> {
    let docs = read(package)?;
    let builder = Builder::from_rustdoc_json(json_file(package));
    let api = builder.omit_blanket_impls(true).build()?;
    // Within its own package, public-api calls an item by its paths there, not by its definition.
    for item in api.items() {
        if let Some(name) = definition(&docs, item.id()).and_then(|it| names.get(&it).cloned()) {
            let text = item.to_string();
            names.extend(our_paths(&text).next().map(|it| (it.into(), name)));
        }
    }
    for item in api.items().filter(|item| is_promise(&docs, item)) {
        let text = item.to_string();
        // A member is about the first path in its line, and an impl about all of them.
        let is_impl = matches!(docs.index[&item.id()].inner, ItemEnum::Impl(_));
        let subjects = our_paths(&text).take(if is_impl { usize::MAX } else { 1 });
        let subjects: Option<Vec<_>> = subjects.map(|path| public(path, &names)).collect();
        let Some([name, ..]) = subjects.as_deref() else {
            continue;
        };
        let rename = |piece: &str| match public(piece, &names) {
            Some(renamed) => renamed,
            None if piece.starts_with("madrigal") => piece.rsplit("::").take(1).collect(),
            None => piece.into(),
        };
        let line = String::from_iter(text.split_inclusive(ends_path).map(rename));
        // A function may become const, and a struct get a fixed layout, so the line without those
        // words is a promise of its own.
        listing.add(line.replace("pub const fn ", "pub fn "));
        listing.add(line.replace("#[repr(C)] ", ""));
        listing.add(line);
        list_members(&docs, name, &docs.index[&item.id()], listing);
    }
    Ok(())
}

/// Whether the line says something that a program can rely on, and no other line implies.
fn is_promise(docs: &Crate, item: &PublicItem) -> bool {
    let inner = |id| docs.index.get(&id).map(|it| &it.inner);
    match (inner(item.id()), item.parent_id().and_then(inner)) {
        (None | Some(ItemEnum::Use(_)), _) => false,
        (Some(ItemEnum::Impl(block)), _) => {
            let text = item.to_string();
            !block.is_negative && !IGNORED.iter().any(|name| text.contains(name))
        }
        (Some(ItemEnum::AssocType { .. }), _) => true,
        (_, Some(ItemEnum::Impl(block))) => block.trait_.is_none(),
        _ => true,
    }
}

fn ends_path(character: char) -> bool {
    !character.is_alphanumeric() && !"_:".contains(character)
}

fn our_paths(line: &str) -> impl Iterator<Item = &str> {
    let paths = line.split(ends_path).map(|it| it.trim_end_matches(':'));
    paths.filter(|path| path.starts_with("madrigal"))
}

/// `text`, with the public name of the exported item whose path it begins with.
fn public(text: &str, names: &Names) -> Option<String> {
    let ends = text.match_indices(|it| it == ':' || ends_path(it));
    let mut ends = ends.map(|(end, _)| end).chain([text.len()]);
    ends.find_map(|end| Some(names.get(&text[..end])?.clone() + &text[end..]))
}

/// Lists what a new member would break: exhaustive matches, literals and implementations.
fn list_members(docs: &Crate, name: &str, item: &Item, listing: &mut Listing) {
    let name_of = |id: &Id| docs.index[id].name.clone().unwrap_or_default();
    let members = match &item.inner {
        ItemEnum::Trait(it) => {
            if it.is_dyn_compatible {
                listing.add(format!("{name} is dyn compatible"));
            }
            listing.add(name);
            let required = it.items.iter().filter(|id| is_required(&docs.index[id]));
            return required.for_each(|id| listing.demand(name, &name_of(id)));
        }
        _ if item.attrs.contains(&Attribute::NonExhaustive) => return,
        ItemEnum::Enum(it) => &it.variants,
        ItemEnum::Struct(it)
            if let StructKind::Plain {
                fields,
                has_stripped_fields: false,
            } = &it.kind =>
        {
            fields
        }
        ItemEnum::Variant(it) if let VariantKind::Struct { fields, .. } = &it.kind => fields,
        // The lines of tuples and units show all their fields already.
        _ => return,
    };
    let members = Vec::from_iter(members.iter().map(name_of)).join(", ");
    listing.add(format!("{name} is exactly {{{members}}}"));
}

/// Whether whoever implements the trait has to write this item.
fn is_required(item: &Item) -> bool {
    match &item.inner {
        ItemEnum::Function(it) => !it.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        _ => true,
    }
}
