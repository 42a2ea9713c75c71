//! A set of facts about an interface, one to a line.
//!
//! To lose a line is a break. The exception is `SUBJECT requires THING`, a demand on the user:
//! it may go, and is a break when it is added to a `SUBJECT` that was there before.

use std::collections::BTreeSet;
use std::fmt;

const DEMAND: &str = " requires ";

#[derive(Default, derive_more::Deref)]
pub struct Listing(BTreeSet<String>);

impl Listing {
    pub fn add(&mut self, line: impl Into<String>) {
        self.0.insert(line.into());
    }

    pub fn demand(&mut self, subject: &str, thing: &str) {
        self.add(subject);
        self.add(format!("{subject}{DEMAND}{thing}"));
    }

    pub fn additions<'a>(&'a self, later: &'a Listing) -> impl Iterator<Item = &'a String> {
        later.0.difference(&self.0)
    }

    /// Each way in which `later` fails a user of this, but for the lines that are allowed to.
    pub fn breaks(&self, later: &Listing, is_allowed: impl Fn(&str) -> bool) -> Vec<String> {
        let is_lost = |line: &&String| !line.contains(DEMAND) && !is_allowed(line);
        let lost = later.additions(self).filter(is_lost);
        let demanded = self.additions(later).filter(|line| {
            let subject = line.split_once(DEMAND).map(|(subject, _)| subject);
            subject.is_some_and(|subject| self.contains(subject)) && !is_allowed(line)
        });
        lost.map(|line| format!("gone or changed: {line}"))
            .chain(demanded.map(|line| format!("a new demand: {line}")))
            .collect()
    }
}

impl FromIterator<String> for Listing {
    fn from_iter<T: IntoIterator<Item = String>>(lines: T) -> Listing {
        Listing(lines.into_iter().collect())
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn breaks(before: &str, after: &str) -> Vec<String> {
        let of = |text: &str| text.split(';').map(String::from).collect::<Listing>();
        of(before).breaks(&of(after), |_| false)
    }

    #[test]
    fn an_offer_may_come_and_never_go() {
        assert!(breaks("a", "a;b").is_empty());
        assert_eq!(breaks("a;b", "a;c"), ["gone or changed: b"]);
    }

    #[test]
    fn a_demand_may_go_and_comes_only_with_its_subject() {
        assert!(breaks("a;a requires x", "a").is_empty());
        assert!(breaks("a", "a;b;b requires x").is_empty());
        assert_eq!(
            breaks("a", "a;a requires x"),
            ["a new demand: a requires x"]
        );
    }
}
