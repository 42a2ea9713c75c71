//! `madrigal top`.

mod details;
mod links;
mod names;
mod screen;
mod terminal;
mod view;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result};
use madrigal::monitor::{Frame, Stop};
use ratatui::crossterm::event::{self, KeyEvent};

use crate::color::{Palette, takes_escapes};
use crate::context::Context;
use crate::filter::FilterOptions;
use crate::monitor::DiscoveryOptions;
use crate::options::duration;
use crate::outcome::{Outcome, UsageError};
use crate::output::Output;
use crate::rules::RuleOptions;
use links::Order;
use terminal::Terminal;
use view::{Reaction, View};

/// So that a frame's age shows even if no other follows it.
const REDRAW: Duration = Duration::from_secs(1);

/// Show the failing and the busiest links, live
#[derive(clap::Args)]
#[command(after_help = "\
Keys: arrows move, Enter shows both ends of a link, / filters, s sorts, Esc goes back, q quits.

Examples:
  madrigal top
  madrigal top --sort load --match '^spine'
  madrigal --sim fat-tree:648 --traffic 40 top    Try it with no hardware")]
pub struct Args {
    /// The time from one sweep to the next
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    interval: Duration,
    /// What comes first
    #[arg(long, value_name = "ORDER", default_value = "trouble")]
    sort: Order,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    discovery: DiscoveryOptions,
    #[command(flatten)]
    filter: FilterOptions,
}

enum Event {
    Frame(Arc<Frame>),
    Key(KeyEvent),
    Resize,
    Suspend,
    End,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    if context.json() || !(out.is_terminal() && io::stdin().is_terminal() && takes_escapes()) {
        let advice = "top needs a terminal (over ssh, use -t); \
                      for a pipe, a file or JSON, use `madrigal counters --watch`";
        return Err(UsageError(advice.into()).into());
    }
    let (sender, events) = mpsc::sync_channel(2);
    terminal::forward_signals(sender.clone())?;
    // Its warnings and notes belong on the ordinary screen.
    let monitor = args
        .discovery
        .monitor(context, &args.filter)?
        .check(Some(args.rules.check(context)?));
    let view = View {
        order: args.sort,
        interval: args.interval,
        has_colour: Palette::of(out).is_on(),
        ..View::default()
    };
    let stop = Stop::default();
    thread::scope(|scope| {
        // Each of the display and the monitor ends the other, even by a panic.
        let (keys, stopper) = (sender.clone(), scopeguard::guard(&stop, Stop::ask));
        let display = scope.spawn(move || {
            let _stopper = stopper;
            display(view, events, keys)
        });
        let feed = scopeguard::guard(sender, |sender| _ = sender.send(Event::End));
        let monitor = monitor.interval(args.interval).stopped_by(&stop).start();
        // A terminal that cannot keep up misses frames.
        let show = |frame| {
            _ = feed.try_send(Event::Frame(frame));
            crate::allocator::return_freed_memory();
        };
        let watched = monitor.map(|frames| frames.for_each(show));
        drop(feed);
        let shown = display.join();
        let shown = shown.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        watched?;
        shown.context("cannot use the terminal")
    })?;
    Ok(Outcome::Done)
}

fn display(mut view: View, events: Receiver<Event>, keys: SyncSender<Event>) -> io::Result<()> {
    let mut terminal = Terminal::take()?;
    thread::Builder::new().spawn(move || forward_keys(&keys))?;
    loop {
        terminal.draw(|canvas| screen::draw(canvas, &mut view))?;
        let reaction = match events.recv_timeout(REDRAW) {
            Ok(Event::Frame(frame)) => view.show(frame),
            Ok(Event::Key(key)) => view.press(key),
            Ok(Event::Suspend) => Reaction::Suspend,
            Ok(Event::End) => Reaction::Quit,
            Ok(Event::Resize) | Err(_) => Reaction::Draw,
        };
        match reaction {
            Reaction::Draw => {}
            Reaction::Repaint => terminal.repaint()?,
            Reaction::Suspend => terminal.suspend()?,
            Reaction::Quit => return Ok(()),
        }
    }
}

fn forward_keys(sender: &SyncSender<Event>) {
    loop {
        let event = match event::read() {
            Ok(event::Event::Key(key)) => Event::Key(key),
            Ok(_) => Event::Resize,
            Err(_) => Event::End,
        };
        if sender.send(event).is_err() {
            return;
        }
    }
}
