//! The progress bar, on standard error if that is a terminal.

use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError::Timeout, Sender};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Work that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows a piece of work until it is dropped, which closes the channel of the drawing thread.
#[must_use]
pub struct Bar {
    _end: Sender<()>,
    _drawing: jod_thread::JoinHandle,
}

impl Bar {
    /// Work that takes about `expected` answers, or 0 if that is not known. A thread polls
    /// `answers`, so the work itself pays nothing.
    pub fn start(
        label: &'static str,
        expected: usize,
        answers: impl Fn() -> u64 + Send + 'static,
    ) -> Option<Bar> {
        if BARS.is_hidden() {
            return None;
        }
        let (_end, end) = mpsc::channel();
        let thread = jod_thread::Builder::new().spawn(move || draw(label, expected, answers, &end));
        thread.ok().map(|_drawing| Bar { _end, _drawing })
    }
}

fn draw(label: &'static str, expected: usize, answers: impl Fn() -> u64, end: &Receiver<()>) {
    let template = match expected {
        0 => "{msg}: {pos} answers, {elapsed}",
        _ => "{msg} [{bar:24}] {percent}%, {elapsed}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = ProgressBar::hidden().with_style(style.progress_chars("#-"));
    bar.set_message(label);
    let mut pause = DELAY;
    while end.recv_timeout(pause) == Err(Timeout) {
        if std::mem::replace(&mut pause, TICK) == DELAY {
            BARS.add(bar.clone());
        }
        // Work that outlasts the estimate never shows as complete.
        let done = answers();
        bar.update(|state| {
            state.set_len((expected as u64).max(done + done / 50 + 1));
            state.set_pos(done);
        });
    }
    bar.finish_and_clear();
}

/// Runs `write` with the bar out of its way.
pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

/// Leaves the terminal to another program, which may write to it at any time.
pub fn disable() {
    let _ = BARS.clear();
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}
