//! The progress bar: one line of the terminal on standard error, which other output erases.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use madrigal::Gsi;

use crate::color::takes_escapes;

/// How often the bar is drawn.
pub const TICK: Duration = Duration::from_millis(100);
/// Work that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(400);
const BAR_CELLS: u64 = 24;
const ERASE: &str = "\r\x1b[K";

static LINE: Mutex<Line> = Mutex::new(Line {
    task: None,
    is_drawn: false,
    is_given_up: false,
});

struct Line {
    task: Option<Task>,
    is_drawn: bool,
    is_given_up: bool,
}

/// Its progress is read from the dispatcher's statistics, so the work itself pays nothing.
struct Task {
    label: &'static str,
    gsi: Gsi,
    started: Instant,
    answers_before: u64,
    expected: u64,
}

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Line {
    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            let _ = io::stderr().write_all(ERASE.as_bytes());
        }
    }
}

/// A piece of work, which has the line until this is dropped.
#[must_use]
pub struct Bar(());

impl Bar {
    /// Work that takes about `expected` answers; 0 if that is not known.
    pub fn start(label: &'static str, gsi: &Gsi, expected: usize) -> Bar {
        line().task = Some(Task {
            label,
            gsi: gsi.clone(),
            started: Instant::now(),
            answers_before: gsi.statistics().received,
            expected: expected as u64,
        });
        Bar(())
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        let mut line = line();
        line.erase();
        line.task = None;
    }
}

/// Whether there is a terminal to draw on.
pub fn is_possible() -> bool {
    io::stderr().is_terminal() && takes_escapes()
}

pub fn draw() {
    let mut line = line();
    let task = line.task.as_ref().filter(|_| !line.is_given_up);
    if let Some(task) = task.filter(|task| task.started.elapsed() >= PATIENCE) {
        // Wrapping is off meanwhile, so that a narrow window still has one line to erase.
        let text = format!("{ERASE}\x1b[?7l{}\x1b[?7h", task.text());
        line.is_drawn = io::stderr().write_all(text.as_bytes()).is_ok();
    }
}

/// Runs `write` with the bar out of its way.
pub fn aside<T>(write: impl FnOnce() -> T) -> T {
    let mut line = line();
    line.erase();
    write()
}

/// Leaves the terminal to another program, which may write to it at any time.
pub fn give_up() {
    let mut line = line();
    line.erase();
    line.is_given_up = true;
}

impl Task {
    fn text(&self) -> String {
        let answers = self.gsi.statistics().received - self.answers_before;
        let (label, seconds) = (self.label, self.started.elapsed().as_secs_f32());
        let Some(percent) = (100 * answers).checked_div(self.expected) else {
            return format!("{label}: {answers} answers, {seconds:.1} s");
        };
        let percent = percent.min(99);
        let done = (percent * BAR_CELLS / 100) as usize;
        let (done, rest) = ("#".repeat(done), "-".repeat(BAR_CELLS as usize - done));
        format!("{label} [{done}{rest}] {percent}%, {seconds:.1} s")
    }
}
