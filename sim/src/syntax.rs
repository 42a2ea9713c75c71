//! The text form of commands.

use std::time::Duration;

use madrigal_classes::RegisterTransport;
use madrigal_probes::probes::{firmware, label};
use madrigal_probes::{Fact, Rate, Scope, Type};
use madrigal_wire::{Guid, Lid, LinkSpeed, PortState, printable};

use crate::ControlError;
use crate::command::NodeCommand::*;
use crate::command::{Chance, Command, Feature, KeyKind, NodeCommand, Processor, Span};

type Parsed<T> = Result<T, ControlError>;

struct Syntax {
    /// The name, and then the arguments. Those in brackets may be left out.
    usage: &'static str,
    meaning: &'static str,
    /// It is given the arguments, whose number has been checked.
    parse: fn(&[&str]) -> Parsed<Command>,
}

/// How long `reorder` holds a datagram back at most, unless it is told.
const REORDER_MICROSECONDS: &str = "1000";

const COMMANDS: &[Syntax] = &[
    Syntax {
        usage: "link-down NODE PORT",
        meaning: "Pull the cable at a port",
        parse: |words| on(words, LinkDown(port(words[1])?)),
    },
    Syntax {
        usage: "link-up NODE PORT",
        meaning: "Put the cable back",
        parse: |words| on(words, LinkUp(port(words[1])?)),
    },
    Syntax {
        usage: "set-counter NODE PORT NAME VALUE",
        meaning: "Set a port counter, such as SymbolErrorCounter",
        parse: |words| {
            let is_counter =
                |fact: &Fact| fact.value_type == Type::Count && fact.scope() == Scope::Port;
            let counter = fact(words[2], "counter", is_counter)?;
            set_fact(words, port(words[1])?, counter, words[3])
        },
    },
    Syntax {
        usage: "set-fact NODE PORT NAME VALUE",
        meaning: "Set any fact, such as serial or a counter; port 0 is the node",
        parse: |words| {
            let fact = fact(words[2], "fact", |_| true)?;
            set_fact(words, port(words[1])?, fact, words[3])
        },
    },
    Syntax {
        usage: "set-rate NODE PORT RATE",
        meaning: "Run a link at another rate, such as 1xSDR; its ends support what they did",
        parse: |words| on(words, SetRate(port(words[1])?, rate(words[2])?)),
    },
    Syntax {
        usage: "set-state NODE PORT STATE",
        meaning: "Hold a link in init or armed, or make it active",
        parse: |words| on(words, SetState(port(words[1])?, state(words[2])?)),
    },
    Syntax {
        usage: "set-lid NODE PORT LID",
        meaning: "Give a port 0 or another's LID; the routes stay as they are",
        parse: |words| {
            let lid = Lid(number(words[2], "a LID")?);
            on(words, SetLid(port(words[1])?, lid))
        },
    },
    Syntax {
        usage: "set-route SWITCH LID PORT",
        meaning: "Change one forwarding entry, until the fabric is routed again; 255 is none",
        parse: |words| match Lid(number(words[1], "a LID")?) {
            lid if lid.is_unicast() => on(words, SetRoute(lid, port(words[2])?)),
            _ => Err(not_a(words[1], "a unicast LID")),
        },
    },
    Syntax {
        usage: "set-guid NODE GUID",
        meaning: "Make a node give this node GUID, which may be another's",
        parse: |words| on(words, SetGuid(Guid(number(words[1], "a GUID")?))),
    },
    Syntax {
        usage: "set-firmware NODE VERSION",
        meaning: "Set a node's firmware version, such as 20.31.1014",
        parse: |words| set_fact(words, 0, &firmware::FIRMWARE, words[1]),
    },
    Syntax {
        usage: "withhold NODE FEATURE",
        meaning: "Take away blocks, vendor-tlv, smp-tlv, ib-ports, microwatts or a register by id",
        parse: |words| on(words, Withhold(feature(words[1])?)),
    },
    Syntax {
        usage: "silence NODE",
        meaning: "Make a node ignore every request; a switch still forwards",
        parse: |words| on(words, Silence),
    },
    Syntax {
        usage: "silence-services NODE",
        meaning: "Make a node ignore all but subnet management",
        parse: |words| on(words, SilenceServices),
    },
    Syntax {
        usage: "make-busy NODE COUNT",
        meaning: "Answer a node's next general-services requests with busy",
        parse: |words| on(words, Busy(number(words[1], "a count")?)),
    },
    Syntax {
        usage: "redirect NODE [TARGET]",
        meaning: "Redirect a node's general services to another queue pair, or node",
        parse: |words| on(words, Redirect(words[words.len() - 1].into())),
    },
    Syntax {
        usage: "only-qp1 NODE",
        meaning: "Make a node send its answers to QP 1, whichever queue pair asked",
        parse: |words| on(words, OnlyQp1),
    },
    Syntax {
        usage: "deny-raw NODE",
        meaning: "Treat the programs on a node as lacking CAP_NET_RAW",
        parse: |words| on(words, DenyRaw),
    },
    Syntax {
        usage: "virtual-function NODE",
        meaning: "Give the programs on a node no QP 0, and demand a GRH of them",
        parse: |words| on(words, VirtualFunction),
    },
    Syntax {
        usage: "set-key NODE KIND KEY",
        meaning: "Guard a node with an m, vendor or performance key; 0 is none",
        parse: |words| {
            let key = number(words[2], "a key");
            let key = key.or(Err(ControlError::Usage("the key is not a number".into())))?;
            on(words, SetKey(key_kind(words[1])?, key))
        },
    },
    Syntax {
        usage: "set-sl NODE SL",
        meaning: "Give the paths to a node this service level",
        parse: |words| match number(words[1], "a service level")? {
            sl @ 0..=15 => on(words, SetSl(sl)),
            _ => Err(not_a(words[1], "a service level from 0 to 15")),
        },
    },
    Syntax {
        usage: "remove NODE",
        meaning: "Remove a device: its links go down and its clients fail",
        parse: |words| on(words, Remove),
    },
    Syntax {
        usage: "restore NODE",
        meaning: "End a node's silence, busyness, redirection and removal",
        parse: |words| on(words, Restore),
    },
    Syntax {
        usage: "loss PERCENT",
        meaning: "Drop this share of requests, and of responses",
        parse: |words| Ok(Command::Loss(percent(words[0])?)),
    },
    Syntax {
        usage: "duplicate PERCENT",
        meaning: "Deliver this share of datagrams twice",
        parse: |words| Ok(Command::Duplication(percent(words[0])?)),
    },
    Syntax {
        usage: "reorder PERCENT [MICROSECONDS]",
        meaning: "Hold this share of datagrams back, for up to 1000 µs unless told",
        parse: |words| {
            let longest = microseconds(words.get(1).unwrap_or(&REORDER_MICROSECONDS))?;
            Ok(Command::Reordering(percent(words[0])?, Span::new(longest)?))
        },
    },
    Syntax {
        usage: "delay MICROSECONDS",
        meaning: "Make every response this much later",
        parse: |words| Ok(Command::Delay(Span::new(microseconds(words[0])?)?)),
    },
    Syntax {
        usage: "busy PERCENT",
        meaning: "Answer this share of general-services requests with busy",
        parse: |words| Ok(Command::Busy(percent(words[0])?)),
    },
    Syntax {
        usage: "processor MICROSECONDS [DEPTH]",
        meaning: "Give each node a service time, and a queue of 64 unless told",
        parse: |words| {
            let depth = words
                .get(1)
                .map(|depth| number(depth, "a queue's depth"))
                .transpose()?;
            let depth = depth.unwrap_or(Processor::DEFAULT_DEPTH);
            Ok(Command::Processor(Processor::new(
                microseconds(words[0])?,
                depth,
            )?))
        },
    },
    Syntax {
        usage: "traffic PERCENT",
        meaning: "Move the counters as if the links were this busy, on average",
        parse: |words| Ok(Command::Traffic(percent(words[0])?)),
    },
    Syntax {
        usage: "seed NUMBER",
        meaning: "Start the random faults afresh from this seed",
        parse: |words| Ok(Command::Seed(number(words[0], "a seed")?)),
    },
    Syntax {
        usage: "heal",
        meaning: "End every fault, and put back every cable and device",
        parse: |_| Ok(Command::Heal),
    },
    Syntax {
        usage: "stats",
        meaning: "Print what has happened to the datagrams so far",
        parse: |_| Ok(Command::Statistics),
    },
];

impl Syntax {
    fn name_and_arguments(&self) -> (&'static str, &'static str) {
        self.usage.split_once(' ').unwrap_or((self.usage, ""))
    }
}

/// A line for each command, with its arguments and meaning.
pub(crate) fn help() -> String {
    let line = |command: &Syntax| format!("  {:34}{}\n", command.usage, command.meaning);
    COMMANDS.iter().map(line).collect()
}

pub(crate) fn parse(words: &[impl AsRef<str>]) -> Parsed<Command> {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    let (name, arguments) = words.split_first().unwrap_or((&"", &[]));
    let names = Vec::from_iter(COMMANDS.iter().map(|it| it.name_and_arguments().0));
    let Some(index) = names.iter().position(|known| known == name) else {
        let known = names.join(", ");
        return Err(not_a(name, &format!("a command; the commands are {known}")));
    };
    let (_, expected) = COMMANDS[index].name_and_arguments();
    let most = expected.split_whitespace().count();
    let least = most - expected.matches('[').count();
    if !(least..=most).contains(&arguments.len()) {
        let expected = if most == 0 { "no arguments" } else { expected };
        return Err(ControlError::Usage(format!("{name} takes {expected}")));
    }
    (COMMANDS[index].parse)(arguments)
}

/// A command on the node that the first argument names.
fn on(arguments: &[&str], command: NodeCommand) -> Parsed<Command> {
    Ok(Command::Node(arguments[0].into(), command))
}

fn not_a(word: &str, what: &str) -> ControlError {
    ControlError::Usage(format!("\"{}\" is not {what}", printable(word.as_bytes())))
}

/// Decimal, or hexadecimal after `0x`.
fn number<T: TryFrom<u64>>(word: &str, what: &str) -> Parsed<T> {
    let (digits, radix) = word
        .strip_prefix("0x")
        .map_or((word, 10), |digits| (digits, 16));
    let value = u64::from_str_radix(digits, radix).ok();
    value
        .and_then(|value| value.try_into().ok())
        .ok_or_else(|| not_a(word, what))
}

fn port(word: &str) -> Parsed<u8> {
    number(word, "a port number")
}

fn rate(word: &str) -> Parsed<Rate> {
    let is_known = |rate: &Rate| rate.width.lanes().is_some() && rate.speed != LinkSpeed::Unknown;
    let rate = word.parse().ok().filter(is_known);
    rate.ok_or_else(|| not_a(word, "a rate such as 4xHDR"))
}

fn state(word: &str) -> Parsed<PortState> {
    match word.to_ascii_lowercase().as_str() {
        "init" | "initialize" => Ok(PortState::Init),
        "armed" => Ok(PortState::Armed),
        "active" => Ok(PortState::Active),
        _ => Err(not_a(word, "init, armed or active")),
    }
}

fn feature(word: &str) -> Parsed<Feature> {
    Ok(match word.to_ascii_lowercase().as_str() {
        "blocks" => Feature::Transport(RegisterTransport::Blocks),
        "vendor-tlv" => Feature::Transport(RegisterTransport::VendorTlv),
        "smp-tlv" => Feature::Transport(RegisterTransport::SmpTlv),
        "ib-ports" => Feature::InfinibandPorts,
        "microwatts" => Feature::Microwatts,
        id => Feature::Register(number(
            id,
            "blocks, vendor-tlv, smp-tlv, ib-ports, microwatts or a register's id",
        )?),
    })
}

fn key_kind(word: &str) -> Parsed<KeyKind> {
    match word.to_ascii_lowercase().as_str() {
        "m" => Ok(KeyKind::Management),
        "vendor" => Ok(KeyKind::Vendor),
        "performance" => Ok(KeyKind::Performance),
        _ => Err(ControlError::Usage(
            "the kind of key is m, vendor or performance".into(),
        )),
    }
}

fn fact(word: &str, what: &str, is_meant: fn(&Fact) -> bool) -> Parsed<&'static Fact> {
    Fact::named(word)
        .filter(|fact| is_meant(fact))
        .ok_or_else(|| {
            let names = Vec::from_iter(Fact::all().filter(|it| is_meant(it)).map(|it| it.name));
            not_a(
                word,
                &format!("a {what}; the choices are {}", names.join(", ")),
            )
        })
}

fn set_fact(words: &[&str], port: u8, fact: &'static Fact, word: &str) -> Parsed<Command> {
    if fact.scope() == Scope::Node && port != 0 {
        let cause = format!("{} is a fact of the node, so its port is 0", fact.name);
        return Err(ControlError::Usage(cause));
    }
    let value = fact.value_type.parse(word);
    let value = value.ok_or_else(|| not_a(word, &fact.value_type.to_string()))?;
    let is_part = |part: &str| part.parse::<u16>().is_ok_and(|it| (1..1024).contains(&it));
    if *fact == label::LABEL && !word.splitn(3, '/').all(is_part) {
        return Err(not_a(word, "a label such as 12, 6/2 or 1/6/2"));
    }
    on(words, SetFact(port, fact, value))
}

fn microseconds(word: &str) -> Parsed<Duration> {
    number(word, "a whole number of microseconds").map(Duration::from_micros)
}

fn percent(word: &str) -> Parsed<Chance> {
    let percent = word.strip_suffix('%').unwrap_or(word).parse::<f64>().ok();
    let chance = percent.and_then(|percent| Chance::new(percent / 100.0).ok());
    chance.ok_or_else(|| not_a(word, "a percentage from 0 to 100"))
}
