//! What the `madrigal` package re-exports, followed into the packages that define it.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::listing::Listing;
use super::signature::{Speller, joined, list, text, variant};
use crate::workspace::{cargo, root, run, target};

/// Traits that rustdoc shows and no program on a stable compiler depends on.
const IGNORED: [&str; 5] = [
    "Drop",
    "Freeze",
    "StructuralPartialEq",
    "TrivialClone",
    "UnsafeUnpin",
];

pub fn listing() -> Result<Listing> {
    let crates = document()?;
    let facade = Speller {
        documentation: &crates[0],
        names: &HashMap::new(),
    };
    let mut exports = Vec::new();
    find_exports(facade, &crates[0]["root"], "", &mut exports)?;
    // An item with several names is spelled by its shortest.
    exports.sort_by_key(|(_, name)| std::cmp::Reverse(name.len()));
    let names = &exports.iter().cloned().collect();
    let spellers = crates.iter().map(|documentation| Speller {
        documentation,
        names,
    });

    let (mut listing, mut defined) = (Listing::default(), HashMap::new());
    for speller in spellers {
        for item in speller.documentation["index"]
            .as_object()
            .into_iter()
            .flat_map(|it| it.values())
        {
            match variant(&item["inner"]) {
                ("impl", block) => implementation(speller, block, &mut listing),
                _ if item["crate_id"] == 0 => {
                    _ = defined.insert(speller.definition(&item["id"]), (speller, item))
                }
                _ => {}
            }
        }
    }
    for (definition, name) in &exports {
        match defined.get(definition) {
            Some((speller, item)) => describe(*speller, name, item, &mut listing),
            None => listing.add(format!("{name} is {definition}")),
        }
    }
    Ok(listing)
}

/// rustdoc's JSON for the `madrigal` package, and then for each package of ours that it uses.
fn document() -> Result<Vec<Value>> {
    let manifest = fs::read_to_string(root().join("Cargo.toml"))?;
    let dependencies = manifest
        .split("\n[")
        .find(|it| it.starts_with("dependencies]"));
    let ours = dependencies
        .unwrap_or_default()
        .lines()
        .filter(|line| line.starts_with("madrigal-"));
    let packages = Vec::from_iter(
        ["madrigal"]
            .into_iter()
            .chain(ours.filter_map(|line| line.split(['.', ' ']).next())),
    );

    let mut doc = cargo();
    doc.args(["doc", "--quiet", "--no-deps", "--lib"]);
    doc.args(packages.iter().map(|name| format!("--package={name}")));
    doc.env("RUSTDOC", root().join("qa/compat/rustdoc"));
    run(doc.env(
        "RUSTDOCFLAGS",
        "-Zunstable-options --output-format=json --cap-lints=allow",
    ))?;
    let read = |name: &&str| {
        let path = target().join(format!("doc/{}.json", name.replace('-', "_")));
        let json = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(serde_json::from_slice(&json)?)
    };
    packages.iter().map(read).collect()
}

/// Collects the definition and the public name of all that a module exports.
fn find_exports(
    facade: Speller,
    module: &Value,
    prefix: &str,
    exports: &mut Vec<(String, String)>,
) -> Result<()> {
    for id in list(&facade.item(module)["inner"]["module"]["items"]) {
        let item = facade.item(id);
        let name = format!("{prefix}{}", text(&item["name"]));
        match variant(&item["inner"]) {
            ("module", _) => find_exports(facade, id, &format!("{name}::"), exports)?,
            ("use", it) if it["is_glob"] == true => bail!("re-export {} by name", it["source"]),
            ("use", it) => exports.push((
                facade.definition(&it["id"]),
                format!("{prefix}{}", text(&it["name"])),
            )),
            _ => exports.push((facade.definition(id), name)),
        }
    }
    Ok(())
}

fn describe(speller: Speller, name: &str, item: &Value, listing: &mut Listing) {
    let (kind, it) = variant(&item["inner"]);
    let (parameters, clause) = speller.generics(&it["generics"]);
    let is_closed = !item["attrs"].to_string().contains("non_exhaustive");
    let mut members = Vec::new();
    match kind {
        "function" => {
            listing.add(format!("{name}: {}", speller.function(it)));
            if it["header"]["is_const"] == true {
                listing.add(format!("{name} is const"));
            }
        }
        "constant" | "assoc_const" => {
            listing.add(format!("{name}: const {}", speller.of(&it["type"])))
        }
        "static" => listing.add(format!("{name}: static {}", speller.of(&it["type"]))),
        "struct_field" => listing.add(format!("{name}: field {}", speller.of(it))),
        "type_alias" | "assoc_type" => {
            let (bounds, value) = (speller.bounds(&it["bounds"]), speller.of(&it["type"]));
            listing.add(format!("{name}: type{parameters} {bounds}{value}").trim_end());
        }
        "struct" | "variant" => {
            listing.add(format!("{name}: {kind}{parameters}{clause}"));
            let (shape, content) = variant(&it["kind"]);
            members.extend(list(content).chain(list(&content["fields"])));
            let is_hiding =
                content["has_stripped_fields"] == true || members.contains(&&Value::Null);
            if is_closed && !is_hiding {
                let shape = if content.is_array() {
                    "tuple"
                } else if content.is_null() {
                    "unit"
                } else {
                    shape
                };
                listing.add(format!(
                    "{name} is exactly {shape} {}",
                    names_of(speller, &members)
                ));
            }
            if let Some(value) = it["discriminant"]["value"].as_str() {
                listing.add(format!("{name} = {value}"));
            }
        }
        "enum" => {
            listing.add(format!("{name}: enum{parameters}{clause}"));
            members.extend(list(&it["variants"]));
            if is_closed {
                listing.add(format!("{name} is exactly {}", names_of(speller, &members)));
            }
        }
        "trait" => {
            let safety = if it["is_unsafe"] == true {
                "unsafe "
            } else {
                ""
            };
            listing.add(format!(
                "{name}: {safety}trait{parameters} [{}]{clause}",
                speller.bounds(&it["bounds"])
            ));
            if it["is_dyn_compatible"] == true {
                listing.add(format!("{name} is dyn compatible"));
            }
            members.extend(list(&it["items"]));
            listing.add(name);
            for member in members
                .iter()
                .map(|id| speller.item(id))
                .filter(|it| is_required(it))
            {
                listing.demand(name, text(&member["name"]));
            }
        }
        _ => listing.add(format!("{name}: {kind}")),
    }
    describe_members(speller, name, members.into_iter(), listing);
}

fn describe_members<'a>(
    speller: Speller,
    owner: &str,
    ids: impl Iterator<Item = &'a Value>,
    listing: &mut Listing,
) {
    for member in ids.map(|id| speller.item(id)).filter(|it| !it.is_null()) {
        describe(
            speller,
            &format!("{owner}::{}", text(&member["name"])),
            member,
            listing,
        );
    }
}

fn names_of(speller: Speller, ids: &[&Value]) -> String {
    format!(
        "{{{}}}",
        joined(
            ids.iter().map(|id| text(&speller.item(id)["name"]).into()),
            ", "
        )
    )
}

/// Whether whoever implements the trait has to write this item.
fn is_required(item: &Value) -> bool {
    match variant(&item["inner"]) {
        ("function", it) => it["has_body"] == false,
        ("assoc_const", it) => it["value"].is_null(),
        (_, it) => it["type"].is_null(),
    }
}

/// Lists an `impl` block that a user can reach: of ours, it names only what is exported.
fn implementation(speller: Speller, block: &Value, listing: &mut Listing) {
    let mut named = Vec::new();
    for part in [&block["for"], &block["trait"]] {
        definitions(speller, part, &mut named);
    }
    named.retain(|definition| definition.starts_with("madrigal"));
    let is_exported = !named.is_empty() && named.iter().all(|it| speller.names.contains_key(it));
    if !is_exported || !block["blanket_impl"].is_null() || block["is_negative"] == true {
        return;
    }
    let (subject, (parameters, clause)) = (
        speller.of(&block["for"]),
        speller.generics(&block["generics"]),
    );
    if block["trait"].is_null() {
        let owner = match parameters.contains(':') || !clause.is_empty() {
            true => format!("{subject} (impl{parameters}{clause})"),
            false => subject,
        };
        return describe_members(speller, &owner, list(&block["items"]), listing);
    }
    let name = speller.path(&block["trait"]);
    if !IGNORED.contains(&name.as_str()) {
        let owner = format!("{subject}: impl{parameters} {name}{clause}");
        let is_type = |id: &&Value| speller.item(id)["inner"]["assoc_type"].is_object();
        describe_members(
            speller,
            &owner,
            list(&block["items"]).filter(is_type),
            listing,
        );
        listing.add(owner);
    }
}

/// Collects the definition of each item that a type or a path names.
fn definitions(speller: Speller, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(values) => values.iter().for_each(|it| definitions(speller, it, found)),
        Value::Object(object) => {
            found.extend(object.get("id").map(|id| speller.definition(id)));
            object
                .values()
                .for_each(|it| definitions(speller, it, found));
        }
        _ => {}
    }
}
