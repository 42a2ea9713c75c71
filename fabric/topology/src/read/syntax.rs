//! Telling what kind of line a line is.

use madrigal_wire::NodeType;
use memchr::memchr;

use super::scan::Scanner;

/// What stands before `=` on a line of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Key {
    Vendor,
    Device,
    SystemGuid,
    NodeGuid(NodeType),
    /// A default for the port option with this letter.
    Mask(u8),
    Module,
    Debug,
}

/// The five that fill a real file come first.
const KEYS: [(&str, Key); 12] = [
    ("vendid", Key::Vendor),
    ("devid", Key::Device),
    ("sysimgguid", Key::SystemGuid),
    ("caguid", Key::NodeGuid(NodeType::Ca)),
    ("switchguid", Key::NodeGuid(NodeType::Switch)),
    ("rtguid", Key::NodeGuid(NodeType::Router)),
    ("hcaguids", Key::NodeGuid(NodeType::Ca)),
    ("width", Key::Mask(b'w')),
    ("speed", Key::Mask(b's')),
    ("extspeed", Key::Mask(b'e')),
    ("module", Key::Module),
    ("pdebug", Key::Debug),
];

const NODE_TYPES: [(&str, NodeType); 4] = [
    ("Ca", NodeType::Ca),
    ("Switch", NodeType::Switch),
    ("Hca", NodeType::Ca),
    ("Rt", NodeType::Router),
];

/// The lines of `ibnetdiscover --grouping` that stand without a `#`.
const HEADINGS: [&str; 3] = ["Non-Chassis Nodes", "Chassis ", "Hostname:"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statement {
    Blank,
    Comment,
    Setting(Key),
    /// `hcaguids+N`: a GUID counted from the last one set.
    GuidOffset(NodeType),
    Header(NodeType),
    Port,
    PortName,
    Include,
    Command,
    /// A banner, a prompt, a message, or anything else.
    Other,
}

/// Takes the start of `line` that tells its kind. A port line is left whole.
#[inline]
pub(super) fn classify(line: &mut Scanner) -> Statement {
    match line.peek() {
        None => Statement::Blank,
        Some(b'[') if is_port_line(*line) => Statement::Port,
        Some(b'#') if line.eat(b'#') => Statement::Comment,
        Some(b'@') if line.eat(b'@') && line.peek() == Some(b'[') => Statement::PortName,
        _ => classify_by_word(line),
    }
}

fn classify_by_word(line: &mut Scanner) -> Statement {
    for (name, key) in &KEYS[..5] {
        if let Some([b'=', value @ ..]) = line.0.strip_prefix(name.as_bytes()) {
            line.0 = value;
            return Statement::Setting(*key);
        }
    }
    let mut whole = *line;
    let word = line.take_while(|byte| byte.is_ascii_alphabetic());
    let is = |name: &str| word.len() == name.len() && word.eq_ignore_ascii_case(name.as_bytes());
    let key = || KEYS.iter().find(|(name, _)| is(name)).map(|row| row.1);
    let next = line.peek();
    if line.eat(b'=') {
        key().map_or(Statement::Other, Statement::Setting)
    } else if line.eat(b'+') {
        match key() {
            Some(Key::NodeGuid(node_type)) => Statement::GuidOffset(node_type),
            _ => Statement::Other,
        }
    } else if let Some(&(_, node_type)) = NODE_TYPES.iter().find(|(name, _)| is(name)) {
        if is_header(*line) {
            Statement::Header(node_type)
        } else {
            Statement::Other
        }
    } else if is("include") && next == Some(b'"') {
        Statement::Include
    } else if word == b"do" {
        Statement::Command
    } else if HEADINGS.iter().any(|heading| whole.eat_word(heading)) {
        Statement::Blank
    } else {
        Statement::Other
    }
}

/// Whether what follows `Switch` or the like is a header, sound or not, rather than prose.
fn is_header(mut line: Scanner) -> bool {
    let count = line.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let numeric = !count.is_empty() && count.iter().all(u8::is_ascii_digit);
    let has_id = |rest| memchr(b'"', rest).is_some();
    match line.peek() {
        Some(b'"') => true,
        None | Some(b'#') => numeric,
        Some(byte) => numeric && (!byte.is_ascii_alphanumeric() || has_id(line.0)),
    }
}

/// Whether a line that starts with `[` is a port line, sound or not, rather than a prompt such
/// as `[root@oak ~]#`, a time stamp or a shell's `[1]+ Done`.
#[inline]
fn is_port_line(mut line: Scanner) -> bool {
    line.eat(b'[');
    if line.decimal().is_some() {
        if line.peek().is_none() {
            return true;
        } else if line.eat(b']') {
            let next = line.peek();
            return matches!(next, None | Some(b'"' | b'(' | b'['))
                || !matches!(next, Some(b'+' | b'-')) && memchr(b'"', line.0).is_some();
        }
    }
    line.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    line.eat(b']');
    matches!(line.peek(), Some(b'"' | b'('))
}

/// Whether `text` can only be the start of a line.
pub(super) fn starts_statement(text: &[u8]) -> bool {
    let mut line = Scanner(text);
    match classify(&mut line) {
        Statement::Blank | Statement::Comment | Statement::Other => false,
        Statement::Port => line.0.iter().find(|byte| b"#\"".contains(byte)) == Some(&b'"'),
        _ => true,
    }
}
