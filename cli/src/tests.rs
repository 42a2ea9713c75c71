//! The commands and flags as clap knows them. `cargo xtask compat` reads what this prints.

use clap::{Arg, ArgAction, Command, CommandFactory};

const SAMPLES: &str = include_str!("../../qa/compat/samples.sh");

#[test]
fn every_command_is_listed_and_has_a_sample() {
    let mut madrigal = crate::Cli::command();
    madrigal.build();
    list("madrigal", &madrigal);
}

fn list(path: &str, command: &Command) {
    println!("\nlisted: {path}");
    if command.is_subcommand_required_set() {
        println!("listed: {path} requires COMMAND");
    } else {
        let words = path.trim_start_matches("madrigal ");
        let starts = [format!("sample {words}"), format!("start {words}")];
        let has_sample = starts.iter().any(|start| SAMPLES.contains(start));
        assert!(has_sample, "add `{path}` to qa/compat/samples.sh");
    }
    for argument in command.get_arguments().filter(|it| !it.is_hide_set()) {
        let names = names(argument);
        if argument.is_required_set() {
            println!("listed: {path} requires {}", names[0]);
        }
        let has_value = !argument.is_positional() && argument.get_action().takes_values();
        let value = if has_value { " VALUE" } else { "" };
        for name in names {
            println!("listed: {path}: {name}{value}");
            for detail in details(argument) {
                println!("listed: {path}: {name}{value} {detail}");
            }
        }
    }
    let is_public = |it: &&Command| it.get_name() != "help" && !it.is_hide_set();
    for subcommand in command.get_subcommands().filter(is_public) {
        list(&format!("{path} {}", subcommand.get_name()), subcommand);
    }
}

fn names(argument: &Arg) -> Vec<String> {
    let names = [
        argument.get_index().map(|it| format!("argument {it}")),
        argument.get_long().map(|it| format!("--{it}")),
        argument.get_short().map(|it| format!("-{it}")),
    ];
    names.into_iter().flatten().collect()
}

fn details(argument: &Arg) -> Vec<String> {
    let mut details = Vec::new();
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        details.extend(choices.iter().map(|it| format!("may be {}", it.get_name())));
        let defaults = argument.get_default_values().iter();
        details.extend(defaults.map(|it| format!("defaults to {}", it.display())));
    }
    details.extend(
        argument
            .get_env()
            .map(|it| format!("is also {}", it.display())),
    );
    // The help also promises defaults and variables that the command applies by itself.
    let help = argument
        .get_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    for (label, verb) in [("[default: ", "defaults to"), ("[env: ", "is also")] {
        let note = help
            .split_once(label)
            .and_then(|(_, it)| it.split_once(']'));
        if let Some((value, _)) = note.filter(|(value, _)| !value.contains(' ')) {
            details.push(format!("{verb} {}", value.trim_end_matches('=')));
        }
    }
    if matches!(argument.get_action(), ArgAction::Append | ArgAction::Count) {
        details.push("repeats".into());
    }
    details
}
