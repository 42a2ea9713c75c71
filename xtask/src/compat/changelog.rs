//! The upgrade steps in `CHANGELOG.md`, each of which allows the breaks that it names.

/// The names that the unreleased upgrade steps begin with, each as its words.
pub struct Steps<'a>(Vec<Vec<&'a str>>);

impl<'a> Steps<'a> {
    /// A step is a bullet of names in backticks, a colon, and what the user must do.
    pub fn parse(changelog: &'a str) -> Steps<'a> {
        let unreleased = section(changelog, "\n## ", "Unreleased\n");
        let bullets = section(unreleased, "### ", "Upgrade steps\n").split("\n- ");
        let steps = bullets.filter_map(|bullet| bullet.split_once("`:"));
        let names = steps
            .filter(|(names, advice)| names.starts_with('`') && !advice.trim().is_empty())
            .flat_map(|(names, _)| names.split('`').skip(1).step_by(2));
        let names = names.map(|name| Vec::from_iter(words(name)));
        Steps(names.filter(|words| !words.is_empty()).collect())
    }

    /// Whether a line of a listing has all the words of one name, in their order.
    pub fn allow(&self, line: &str) -> bool {
        self.0.iter().any(|name| {
            let mut rest = words(line);
            name.iter().all(|word| rest.any(|it| it == *word))
        })
    }
}

fn section<'a>(text: &'a str, marker: &str, title: &str) -> &'a str {
    let mut sections = text.split(marker);
    sections.find(|it| it.starts_with(title)).unwrap_or("")
}

/// Nearly every line has the word `madrigal`, so it names nothing.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it));
    words.filter(|word| !word.is_empty() && *word != "madrigal")
}
