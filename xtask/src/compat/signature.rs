//! Types and signatures from rustdoc's JSON, as text that no private module's name is part of.

use std::collections::HashMap;

use serde_json::Value;

/// The elements of an array, and none for anything else.
pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The variant and the content of an enum, as serde writes one.
pub fn variant(value: &Value) -> (&str, &Value) {
    match value.as_object().and_then(|object| object.iter().next()) {
        Some((name, content)) => (name, content),
        None => (text(value), &Value::Null),
    }
}

pub fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts).join(separator)
}

/// `text` between `open` and `close`, or nothing.
fn enclosed(open: &str, text: String, close: &str) -> String {
    match text.is_empty() {
        true => text,
        false => format!("{open}{text}{close}"),
    }
}

fn when<'a>(flag: &Value, word: &'a str) -> &'a str {
    if *flag == true { word } else { "" }
}

/// Spells the types of one crate.
#[derive(Clone, Copy)]
pub struct Speller<'a> {
    pub documentation: &'a Value,
    /// The public name of each exported item, by the path of its definition.
    pub names: &'a HashMap<String, String>,
}

impl<'a> Speller<'a> {
    pub fn item(&self, id: &Value) -> &'a Value {
        &self.documentation["index"][id.to_string()]
    }

    /// Where the item is defined, as `madrigal_wire::mad::Mad`.
    pub fn definition(&self, id: &Value) -> String {
        let segments = list(&self.documentation["paths"][id.to_string()]["path"]);
        joined(segments.map(|it| text(it).into()), "::")
    }

    pub fn path(&self, path: &Value) -> String {
        let definition = self.definition(&path["id"]);
        let mut segments = definition.rsplit("::");
        let name = match (
            self.names.get(&definition),
            segments.next(),
            segments.next(),
        ) {
            (Some(public), ..) => public.clone(),
            // The standard library has several of each.
            (None, Some(name @ ("Error" | "Result" | "Write")), _)
                if definition.contains("::io::") =>
            {
                format!("io::{name}")
            }
            (None, Some(name @ ("Error" | "Result" | "Write")), Some("fmt")) => {
                format!("fmt::{name}")
            }
            (None, Some(""), _) | (None, None, _) => text(&path["path"]).into(),
            (None, Some(name), _) => name.into(),
        };
        name + &self.arguments(&path["args"])
    }

    fn arguments(&self, arguments: &Value) -> String {
        match variant(arguments) {
            ("angle_bracketed", it) => {
                let given = list(&it["args"]).map(|argument| self.term(argument));
                let constraints = list(&it["constraints"]).map(|constraint| {
                    let name = text(&constraint["name"]);
                    match variant(&constraint["binding"]) {
                        ("equality", term) => format!("{name} = {}", self.term(term)),
                        (_, bounds) => format!("{name}: {}", self.bounds(bounds)),
                    }
                });
                enclosed("<", joined(given.chain(constraints), ", "), ">")
            }
            ("parenthesized", it) => format!("({}){}", self.types(&it["inputs"]), self.result(it)),
            _ => String::new(),
        }
    }

    fn term(&self, term: &Value) -> String {
        match variant(term) {
            ("type", it) => self.of(it),
            ("lifetime", it) => text(it).into(),
            (_, constant) => text(&constant["expr"]).into(),
        }
    }

    fn types(&self, types: &Value) -> String {
        joined(list(types).map(|it| self.of(it)), ", ")
    }

    fn result(&self, signature: &Value) -> String {
        enclosed(" -> ", self.of(&signature["output"]), "")
    }

    /// A type, or nothing for null.
    pub fn of(&self, spelled: &Value) -> String {
        match variant(spelled) {
            ("resolved_path", it) => self.path(it),
            ("generic" | "primitive", it) => text(it).into(),
            ("tuple", it) => format!("({})", self.types(it)),
            ("slice", it) => format!("[{}]", self.of(it)),
            ("array", it) => format!("[{}; {}]", self.of(&it["type"]), text(&it["len"])),
            ("impl_trait", it) => format!("impl {}", self.bounds(it)),
            ("dyn_trait", it) => {
                let traits = list(&it["traits"]).map(|bound| self.path(&bound["trait"]));
                let lifetime = it["lifetime"].as_str().map(String::from);
                format!("dyn {}", joined(traits.chain(lifetime), " + "))
            }
            (kind @ ("borrowed_ref" | "raw_pointer"), it) => format!(
                "{}{}{}{}",
                if kind == "raw_pointer" { "*" } else { "&" },
                enclosed("", text(&it["lifetime"]).into(), " "),
                when(&it["is_mutable"], "mut "),
                self.of(&it["type"])
            ),
            ("function_pointer", it) => format!("fn{}", self.call(&it["sig"])),
            ("qualified_path", it) => {
                format!("{}::{}", self.of(&it["self_type"]), text(&it["name"]))
            }
            (other, _) => other.into(),
        }
    }

    pub fn bounds(&self, bounds: &Value) -> String {
        let spelled = list(bounds).map(|bound| match variant(bound) {
            ("trait_bound", it) if it["modifier"] == "maybe" => {
                format!("?{}", self.path(&it["trait"]))
            }
            ("trait_bound", it) => self.path(&it["trait"]),
            ("outlives", it) => text(it).into(),
            (_, captured) => format!(
                "use<{}>",
                joined(list(captured).map(|it| text(variant(it).1).into()), ", ")
            ),
        });
        let mut spelled = Vec::from_iter(spelled);
        spelled.sort();
        spelled.join(" + ")
    }

    /// The parameters in angle brackets, and the `where` clause.
    pub fn generics(&self, generics: &Value) -> (String, String) {
        let parameters = list(&generics["params"]).filter_map(|parameter| {
            let (name, (kind, it)) = (text(&parameter["name"]), variant(&parameter["kind"]));
            let bounds = match kind {
                "const" => self.of(&it["type"]),
                _ => self.bounds(&it["bounds"]),
            };
            let default = enclosed(" = ", self.of(&it["default"]), "");
            (it["is_synthetic"] != true)
                .then(|| format!("{name}{}{default}", enclosed(": ", bounds, "")))
        });
        let predicates = list(&generics["where_predicates"]).map(|predicate| {
            let it = variant(predicate).1;
            format!(
                "{}{}: {}",
                self.of(&it["type"]),
                text(&it["lifetime"]),
                self.bounds(&it["bounds"])
            )
        });
        (
            enclosed("<", joined(parameters, ", "), ">"),
            enclosed(" where ", joined(predicates, ", "), ""),
        )
    }

    fn call(&self, signature: &Value) -> String {
        let inputs = list(&signature["inputs"]).map(|input| match self.of(&input[1]) {
            receiver if input[0] == "self" => receiver.replace("Self", "self"),
            other => other,
        });
        format!("({}){}", joined(inputs, ", "), self.result(signature))
    }

    pub fn function(&self, function: &Value) -> String {
        let (header, (parameters, clause)) =
            (&function["header"], self.generics(&function["generics"]));
        format!(
            "{}{}fn{parameters}{}{clause}",
            when(&header["is_async"], "async "),
            when(&header["is_unsafe"], "unsafe "),
            self.call(&function["sig"])
        )
    }
}
