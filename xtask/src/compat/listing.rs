//! A set of facts about an interface, one to a line.
//!
//! Most are offers, which may come and never go. `SUBJECT requires THING` is a demand on the
//! user, which may go, and may come only with the line `SUBJECT` itself.

use std::collections::BTreeSet;
use std::fmt;

const DEMAND: &str = " requires ";

#[derive(Default)]
pub struct Listing(BTreeSet<String>);

impl Listing {
    pub fn add(&mut self, line: impl Into<String>) {
        self.0.insert(line.into());
    }

    pub fn demand(&mut self, subject: &str, thing: &str) {
        self.add(subject);
        self.add(format!("{subject}{DEMAND}{thing}"));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn additions<'a>(&'a self, later: &'a Listing) -> impl Iterator<Item = &'a String> {
        later.0.difference(&self.0)
    }

    /// Each way in which `later` fails a user of this.
    pub fn breaks(&self, later: &Listing) -> Vec<String> {
        let lost = later.additions(self).filter(|line| !line.contains(DEMAND));
        let demanded = self.additions(later).filter(|line| {
            let subject = line.split_once(DEMAND).map(|(subject, _)| subject);
            subject.is_some_and(|subject| self.0.contains(subject))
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
        of(before).breaks(&of(after))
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
