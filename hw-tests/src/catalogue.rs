//! How tests are declared, and found by name.

use std::fmt;

use anyhow::Result;

use crate::options::Options;
use crate::suites::SUITES;
use crate::{Lab, Need, Row, bench};

/// The tests of one subject, and what goes with them.
pub struct Suite {
    /// The first part of their names.
    pub name: &'static str,
    /// Its tests.
    pub tests: &'static [Test],
    /// The roles that they start.
    pub roles: &'static [Role],
    /// Its rows of the benchmark.
    pub rows: &'static [Row],
}

/// A function that fails by returning an error or by a panic. [`tests!`](crate::tests) lists them.
pub struct Test {
    /// Its name within the suite.
    pub name: &'static str,
    /// It is skipped unless it has all of these.
    pub needs: &'static [Need],
    /// The test.
    pub run: fn(&Lab) -> Result<()>,
}

/// Lists tests as `function: [Need, ...]`.
#[macro_export]
macro_rules! tests {
    ($($function:ident: [$($need:expr),* $(,)?]),* $(,)?) => {
        &[$($crate::Test {
            name: stringify!($function),
            needs: {
                #[allow(unused_imports)]
                use $crate::Need::*;
                &[$($need),*]
            },
            run: $function,
        }),*]
    };
}

/// What a second process does. It talks to its test by [`say`](crate::say) and
/// [`hear`](crate::hear), so anything else that it prints belongs on standard error.
pub struct Role {
    /// A name that no other role has.
    pub name: &'static str,
    /// It is given the lab as seen from its own end, and the test's arguments.
    pub run: fn(&Lab, &[String]) -> Result<()>,
}

/// The error that ends a test as skipped, for a lack that shows only once it runs.
pub fn skip(reason: impl fmt::Display) -> anyhow::Error {
    anyhow::Error::msg(Skip(reason.to_string()))
}

#[derive(Debug)]
pub(crate) struct Skip(pub String);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A test, or a row of the benchmark.
pub(crate) struct Case {
    pub name: String,
    pub needs: &'static [Need],
    body: Body,
}

enum Body {
    Test(&'static Test),
    Row(&'static Row),
}

impl Case {
    pub fn run(&self, lab: &Lab) -> Result<()> {
        match self.body {
            Body::Test(test) => (test.run)(lab),
            Body::Row(row) => bench::run(lab, row),
        }
    }
}

pub(crate) fn all_cases() -> impl Iterator<Item = Case> {
    SUITES.iter().flat_map(|suite| {
        let case = |name, needs, body| Case {
            name: format!("{}::{name}", suite.name),
            needs,
            body,
        };
        let tests = suite.tests.iter();
        let tests = tests.map(move |test| case(test.name, test.needs, Body::Test(test)));
        let rows = suite.rows.iter();
        tests.chain(rows.map(move |row| case(row.name, row.needs, Body::Row(row))))
    })
}

/// The cases that the command line chooses.
pub(crate) fn cases(options: &Options) -> impl Iterator<Item = Case> {
    let filters = &options.filters;
    all_cases()
        .filter(|case| matches!(case.body, Body::Row(_)) == options.bench)
        .filter(|case| filters.is_empty() || filters.iter().any(|it| case.name.contains(it)))
}

pub(crate) fn role(name: &str) -> Result<&'static Role> {
    let roles = SUITES.iter().flat_map(|suite| suite.roles);
    match roles.filter(|role| role.name == name).collect::<Vec<_>>()[..] {
        [role] => Ok(role),
        [] => anyhow::bail!("no suite lists the role {name}"),
        _ => anyhow::bail!("several roles are called {name}"),
    }
}
