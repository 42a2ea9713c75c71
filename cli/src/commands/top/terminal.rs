//! Taking the terminal over, and giving it back however the command ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::thread;

use anyhow::{Context as _, Result};
use nix::sys::signal::Signal::{
    SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
};
use nix::sys::signal::{SigSet, raise};
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use super::Event;
use crate::signals;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Ratatui's own drop panics once the terminal has hung up, so it is never run.
pub struct Terminal(ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Terminal {
    pub fn take() -> io::Result<Terminal> {
        let backend = CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout()));
        let terminal = Terminal(ManuallyDrop::new(ratatui::Terminal::new(backend)?));
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
        }));
        enter()?;
        Ok(terminal)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut ratatui::Frame)) -> io::Result<()> {
        if !IS_TAKEN.load(Ordering::Relaxed) {
            return Err(io::Error::other("another thread has failed"));
        }
        self.0.draw(paint).map(drop)
    }

    /// Makes the next drawing a whole one.
    pub fn repaint(&mut self) -> io::Result<()> {
        let area = self.0.size()?.into();
        self.0.resize(area)
    }

    /// Does what Ctrl-Z would, and returns when the shell resumes the process.
    pub fn suspend(&mut self) -> io::Result<()> {
        give_back();
        let signal = SigSet::from(SIGTSTP);
        signal.thread_unblock()?;
        raise(SIGTSTP)?;
        signal.thread_block()?;
        enter()?;
        self.repaint()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

fn enter() -> io::Result<()> {
    IS_TAKEN.store(true, Ordering::Relaxed);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen)
}

fn give_back() {
    if IS_TAKEN.swap(false, Ordering::Relaxed) {
        // These fail only if there is no terminal left.
        _ = terminal::disable_raw_mode();
        _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
    }
}

/// Turns the signals that would end or stop the process into events. A second one that would end
/// it does so, should it be stuck. Call this before any thread starts.
pub fn forward_signals(sender: SyncSender<Event>) -> Result<()> {
    let all = [
        SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGTSTP,
    ];
    let set = SigSet::from_iter(all.into_iter().filter(|&it| !signals::is_ignored(it)));
    set.thread_block().context("cannot block signals")?;
    thread::spawn(move || {
        let mut is_ending = false;
        while let Ok(signal) = set.wait() {
            let event = match signal {
                SIGTSTP => Event::Suspend,
                _ if std::mem::replace(&mut is_ending, true) => {
                    _ = terminal::disable_raw_mode();
                    signals::die_of(signal)
                }
                _ => Event::End,
            };
            let sender = sender.clone();
            thread::spawn(move || sender.send(event).is_ok());
        }
    });
    Ok(())
}
