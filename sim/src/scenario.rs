//! Scripts of what happens to a fabric, and when.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use madrigal_topology::{LoadError, each_line, excerpt, open_text};

use crate::command::Command;
use crate::syntax;

const MAX_STEPS: usize = 1 << 18;
const LATEST: Duration = Duration::from_hours(366 * 24);

/// Changes to a fabric, each with its time from the simulator's start.
///
/// A line is a time and then a command of `madrigal sim ctl`, quoted as in a shell. A time with `+`
/// counts from the line before.
///
/// ```
/// # use madrigal_sim::{Scenario, Simulator};
/// let text = "10s link-down 'host00001 HCA-1' 1\n +500ms heal";
/// let scenario = Scenario::parse("flap", text.as_bytes())?;
/// let fabric = Simulator::builder().virtual_time().scenario(scenario).start("fat-tree:4")?;
/// let port = fabric.port()?;
/// fabric.sleep(std::time::Duration::from_secs(10));
/// assert_eq!(port.query()?.state.to_string(), "Down");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub(crate) file: PathBuf,
    /// By time, and those of one time in the order of the file.
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub time: Duration,
    pub line: u32,
    pub command: Command,
}

impl Scenario {
    /// Reads a file. Its nodes and ports are checked when a simulator starts with it.
    ///
    /// # Errors
    /// The file cannot be read, or a line is not a time and a command.
    pub fn load(path: impl AsRef<Path>) -> Result<Scenario, LoadError> {
        Scenario::read(path.as_ref(), open_text(path.as_ref())?)
    }

    /// Reads the text of a file. Messages call it `name`.
    ///
    /// # Errors
    /// A line is not a time and a command.
    pub fn parse(name: impl AsRef<Path>, text: &[u8]) -> Result<Scenario, LoadError> {
        Scenario::read(name.as_ref(), text)
    }

    fn read(file: &Path, input: impl Read) -> Result<Scenario, LoadError> {
        let mut steps: Vec<Step> = Vec::new();
        each_line(file, input, |line, text| {
            if steps.len() == MAX_STEPS {
                return Err(format!("more than the limit of {MAX_STEPS} steps"));
            }
            let before = steps.last().map_or(Duration::ZERO, |step| step.time);
            steps.push(step(line, text, before)?);
            Ok(())
        })?;
        steps.sort_by_key(|step| step.time);
        let file = file.to_owned();
        Ok(Scenario { file, steps })
    }
}

fn step(line: u32, text: &[u8], before: Duration) -> Result<Step, String> {
    let text = str::from_utf8(text).map_err(|_| "the line is not UTF-8")?;
    let words = shlex::split(text).ok_or("a quote is not closed")?;
    let [when, words @ ..] = &words[..] else {
        return Err("expected a time and a command".to_owned());
    };
    let time = time(when, before)?;
    match syntax::parse(words).map_err(|error| error.to_string())? {
        Command::Statistics => Err("a scenario has nowhere to print `stats`".to_owned()),
        command => Ok(Step {
            time,
            line,
            command,
        }),
    }
}

/// A unit is required, since the commands' own bare numbers are microseconds.
fn time(word: &str, before: Duration) -> Result<Duration, String> {
    let (start, digits) = match word.strip_prefix('+') {
        Some(digits) => (before, digits),
        None => (Duration::ZERO, word),
    };
    let time = humantime::parse_duration(digits).map_err(|_| {
        let word = excerpt(word.as_bytes());
        format!("{word} is not a time; a line starts with one such as 0s, 1.5s, 2m30s or +250ms")
    })?;
    let time = start.checked_add(time).filter(|time| *time <= LATEST);
    time.ok_or_else(|| "the time is past the limit of 366 days".to_owned())
}
