//! Which tests try which row of docs/limits.md.

use anyhow::{Context, Result, ensure};

/// A row of the table.
#[derive(Default)]
pub struct Limit<'a> {
    /// `PART: WHAT`.
    pub row: &'a str,
    pub tests: Vec<Test<'a>>,
    /// What its tests leave out.
    pub untried: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub name: &'a str,
    /// The cap on its memory.
    pub gibibytes: u64,
}

/// Reads the text of tests.txt, which must have exactly the rows of the tables in `pages`.
pub fn parse<'a>(text: &'a str, pages: &[String]) -> Result<Vec<Limit<'a>>> {
    let mut limits: Vec<Limit> = Vec::new();
    let is_entry = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    for line in text.lines().filter(is_entry) {
        if !line.starts_with(' ') {
            limits.push(Limit {
                row: line,
                ..Limit::default()
            });
            continue;
        }
        let (limit, line) = (limits.last_mut().context("a test has no row")?, line.trim());
        if let Some(untried) = line.strip_prefix("! ") {
            limit.untried.push(untried);
        } else {
            let (name, cap) = line.split_once(' ').unwrap_or((line, "1"));
            let gibibytes = cap.parse().with_context(|| format!("the cap of {name}"))?;
            limit.tests.push(Test { name, gibibytes });
        }
    }
    let rows = Vec::from_iter(pages.iter().flat_map(|page| rows(page)));
    for row in &rows {
        let is_covered = |it: &Limit| it.row == row && it.tests.len() + it.untried.len() != 0;
        let is_listed = limits.iter().any(is_covered);
        ensure!(is_listed, "nothing is listed for `{row}`");
    }
    for Limit { row, .. } in &limits {
        ensure!(rows.iter().any(|it| it == row), "the manual has no `{row}`");
    }
    Ok(limits)
}

/// Those of the first table.
fn rows(manual: &str) -> Vec<String> {
    let mut part = "";
    let table = manual.lines().skip_while(|it| !it.starts_with("|-"));
    let body = table.skip(1).take_while(|it| it.starts_with('|'));
    let rows = body.filter_map(|line| {
        let mut cells = line.split('|').skip(1).map(str::trim);
        part = cells.next().filter(|it| !it.is_empty()).unwrap_or(part);
        Some(format!("{part}: {}", cells.next()?))
    });
    rows.collect()
}

#[test]
fn the_map_must_have_exactly_the_rows_of_the_manual() {
    let manual = "| Part | What | Limit |\n|---|---|---|\n| A | x | 1 |\n| | y | 2 |\n";
    let manual = &[manual.into()];
    let limits = parse("A: x\n  one 3\nA: y\n  ! no\n", manual).unwrap();
    assert_eq!(
        (limits[0].tests[0].gibibytes, limits[1].untried[0]),
        (3, "no")
    );
    for wrong in ["A: x\n t", "A: x\n t\nA: y", "A: x\n t\nA: y\n t\nA: z\n t"] {
        assert!(parse(wrong, manual).is_err(), "{wrong}");
    }
}
