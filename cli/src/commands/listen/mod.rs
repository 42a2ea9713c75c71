//! `madrigal listen`.

mod row;

use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::task::{self, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use madrigal::wire::{InformInfo, Notice};
use madrigal::{
    AttributeId, Class, DeviceError, Disposition, Gsi, RegisterError, Registration, SaError,
    Status, Subscription,
};

use crate::context::Context;
use crate::csv::{self, CsvFlag, Format};
use crate::options::{duration, number};
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::signals::StopSignals;
use row::Row;

/// Past this many, traps are not repressed, and so come again.
const MAX_WAITING_TRAPS: usize = 65_536;

/// Print traps and reports as they come, until signalled
#[derive(clap::Args)]
#[command(after_help = "\
The subnet administrator reports the traps that the subnet manager gets, and its own events.
If the manager moves or restarts, this follows it, warns of the gap, and ends with status 3.

Examples:
  madrigal listen
  madrigal listen --trap 64 --trap 65 --json      Ports that come and go
  madrigal listen --count 1 --deadline 30         Wait half a minute for the next
  madrigal listen --class 5 --no-reports          Baseboard traps that are sent to this port")]
pub struct Args {
    /// Only this generic trap; may be repeated [default: every notice]
    #[arg(long = "trap", value_name = "N", value_parser = number::<u16>)]
    traps: Vec<u16>,
    /// Also take and repress the traps of this class that reach the local port; may be repeated
    #[arg(long = "class", value_name = "N", value_parser = number::<u8>)]
    classes: Vec<u8>,
    /// Do not subscribe to the subnet administrator's reports
    #[arg(long, requires = "classes")]
    no_reports: bool,
    /// End after so many notices
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// End after this long (2.5 or 2500ms); with status 3 if --count is not reached
    #[arg(long, value_name = "SECONDS", value_parser = duration)]
    deadline: Option<Duration>,
    #[command(flatten)]
    csv: CsvFlag,
}

enum Event {
    Trap(Class, Notice),
    /// The subscription has something.
    Woken,
    Lost(DeviceError),
    Signalled,
}

struct Doorbell(SyncSender<Event>);

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        // A full channel wakes its reader as well.
        _ = self.0.try_send(Event::Woken);
    }
}

/// Everything that notices come from.
struct Sources {
    subscription: Option<Subscription>,
    waker: Waker,
    events: Receiver<Event>,
    has_missed: bool,
    deadline: Option<Instant>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let (format, signals) = (args.csv.format(context)?, StopSignals::block()?);
    let interests = match &args.traps[..] {
        [] => vec![InformInfo::all_generic(), InformInfo::all_vendor()],
        traps => traps.iter().copied().map(InformInfo::trap).collect(),
    };
    let (sender, events) = mpsc::sync_channel(MAX_WAITING_TRAPS);
    let gsi = context.gsi()?;
    let classes = std::collections::BTreeSet::from_iter(args.classes).into_iter();
    let registrations = classes.map(|class| take_traps(gsi, Class(class), sender.clone()));
    let _registrations = registrations.collect::<Result<Vec<_>>>()?;
    let subscribe = || {
        super::sa::connect(context)?
            .subscribe(&interests)
            .map_err(with_remedy)
    };
    let subscription = (!args.no_reports).then(subscribe).transpose();
    let mut sources = Sources {
        subscription: subscription.context("cannot subscribe")?,
        waker: Arc::new(Doorbell(sender.clone())).into(),
        events,
        has_missed: false,
        deadline: args.deadline.map(|time| Instant::now() + time),
    };
    signals.on_arrival(move || _ = sender.send(Event::Signalled));
    note(format!("listening on LID {}", context.port()?.query()?.lid));

    if format == Format::Csv {
        csv::headings(out, &row::FIELDS)?;
        out.flush()?;
    }
    let mut left = args.count.unwrap_or(u64::MAX);
    while left > 0
        && let Some((class, notice)) = sources.next()?
    {
        if interests.iter().any(|interest| interest.covers(&notice)) {
            Row::new(class, &notice, context.names()).print(format, out)?;
            out.flush()?;
            left -= 1;
        }
    }
    let is_short = left > 0 && sources.is_late();
    sources.check_at_end();
    if let Some(count) = args.count.filter(|_| is_short) {
        note(format_args!(
            "only {} of {count} notices came by the deadline",
            count - left
        ));
        return Ok(Outcome::Partial);
    }
    Ok(if sources.has_missed {
        Outcome::Partial
    } else {
        Outcome::Done
    })
}

impl Sources {
    /// The next notice and the class that it came by, or `None` after a signal or the deadline.
    fn next(&mut self) -> Result<Option<(Option<Class>, Notice)>> {
        while !self.is_late() {
            // Events come first, so that a flood of reports does not hide a signal.
            let event = match self.events.try_recv() {
                Ok(event) => Some(event),
                Err(_) => match self.poll_report()? {
                    Some(notice) => return Ok(Some((None, notice))),
                    None => self.events.recv_timeout(self.time_left()).ok(),
                },
            };
            match event {
                Some(Event::Trap(class, notice)) => return Ok(Some((Some(class), notice))),
                Some(Event::Lost(error)) => return Err(error).context("cannot go on listening"),
                Some(Event::Signalled) => return Ok(None),
                Some(Event::Woken) | None => {}
            }
        }
        Ok(None)
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|time| time <= Instant::now())
    }

    fn time_left(&self) -> Duration {
        self.deadline
            .map_or(Duration::MAX, |time| time - Instant::now())
    }

    fn poll_report(&mut self) -> Result<Option<Notice>> {
        while let Some(subscription) = &mut self.subscription {
            match subscription.poll_next(&mut task::Context::from_waker(&self.waker)) {
                Poll::Pending => break,
                Poll::Ready(Err(missed @ SaError::Missed(_))) => {
                    warn_of(&missed, subscription);
                    self.has_missed = true;
                }
                Poll::Ready(result) => return result.map(Some).context("cannot go on listening"),
            }
        }
        Ok(None)
    }

    /// Looks for a gap that began too lately to have been told.
    fn check_at_end(&mut self) {
        let Some(subscription) = self.subscription.as_mut().filter(|_| !self.has_missed) else {
            return;
        };
        // A failure is a gap in the stream too.
        _ = subscription.renew();
        let is_gap = |item: &_| matches!(item, Err(SaError::Missed(0)));
        let gap = subscription.iter_timeout(Duration::ZERO).find(is_gap);
        if let Some(Err(missed)) = gap {
            warn_of(&missed, subscription);
            self.has_missed = true;
        }
    }
}

fn with_remedy(error: SaError) -> anyhow::Error {
    match error {
        SaError::Register(RegisterError::Port(_)) => anyhow!(
            "{error}. Only one program on a port can take them: start `export` or `top` with \
             --no-traps, or listen on another port"
        ),
        other => other.into(),
    }
}

fn warn_of(missed: &SaError, subscription: &Subscription) {
    match (missed, subscription.status()) {
        (SaError::Missed(0), Ok(())) => note(format_args!("warning: {missed}; subscribed again")),
        (SaError::Missed(0), Err(cause)) => note(format_args!("warning: {missed}: {cause}")),
        _ => note(format_args!("warning: {missed}")),
    }
}

fn take_traps(gsi: &Gsi, class: Class, sender: SyncSender<Event>) -> Result<Registration> {
    let on_loss = sender.clone();
    let registrar = gsi.register(class).traps();
    let registrar =
        registrar.on_port_lost(move |_, error| _ = on_loss.send(Event::Lost(error.clone())));
    let registration = registrar.on_receive(move |trap| {
        if trap.mad().attribute_id() != AttributeId::NOTICE {
            return Disposition::NotFound;
        }
        let event = Event::Trap(class, Notice::of(trap.mad()));
        if sender.try_send(event).is_ok() {
            trap.mad_mut().make_response(Status::OK);
            // If this is lost, the trap comes again.
            _ = trap.reply();
        }
        Disposition::Kept
    });
    registration.with_context(|| format!("cannot take the traps of class {class}"))
}
