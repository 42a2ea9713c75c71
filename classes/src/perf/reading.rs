//! One port's counters, put together from the one or two attributes that hold them.

use std::fmt;

use super::values::Values;
use madrigal_gsi::{Batch, Destination, Request, Response};
use madrigal_wire::{
    Attribute, Class, Counter, CounterSet, PerfCapabilities, PortCounters, PortCountersExtended,
};

const PORT_SELECT: usize = Class::PERFORMANCE.data_offset() + 1;

/// Addresses a request for any attribute with a PortSelect to `port`, and takes no other port's
/// answer for it.
#[inline(always)]
pub(super) fn for_port(mut request: Request, port: u8) -> Request {
    request.mad_mut().bytes_mut()[PORT_SELECT] = port;
    request.echo(PORT_SELECT..PORT_SELECT + 1)
}

/// The counters that a port has, each at the greatest width that it offers.
///
/// [`PerfClient::counters`](crate::PerfClient::counters) gives a complete one. To stream many ports
/// through one batch, push each one's [`requests`](Self::requests) and [`absorb`](Self::absorb)
/// their responses.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CounterReading {
    values: Values,
    narrow: CounterSet,
    wide: CounterSet,
    missing: CounterSet,
}

/// The counters to take from PortCounters, and those from PortCountersExtended.
#[inline]
fn sources(capabilities: PerfCapabilities) -> (CounterSet, CounterSet) {
    let wide = capabilities.extended_counters();
    (capabilities.narrow_counters().without(wide), wide)
}

impl CounterReading {
    /// The Gets that read `port` of an agent with these `capabilities`: one or two. They select no
    /// counter and clear none.
    #[inline]
    pub fn requests(
        destination: impl Into<Destination>,
        port: u8,
        capabilities: PerfCapabilities,
    ) -> impl Iterator<Item = Request> {
        let (destination, (narrow, wide)) = (destination.into(), sources(capabilities));
        let needed = usize::from(narrow.is_empty())..2 - usize::from(wide.is_empty());
        needed.map(move |which| match which {
            0 => for_port(Request::get::<PortCounters>(destination), port),
            _ => for_port(Request::get::<PortCountersExtended>(destination), port),
        })
    }

    /// Adds the port's [`requests`](Self::requests) to `batch`, each with a tag from `tag`. This
    /// is faster than pushing them, since it builds them in place.
    #[inline(always)]
    pub fn push_requests<T>(
        batch: &mut Batch<T>,
        destination: impl Into<Destination>,
        port: u8,
        capabilities: PerfCapabilities,
        mut tag: impl FnMut() -> T,
    ) {
        let (destination, (narrow, wide)) = (destination.into(), sources(capabilities));
        for (counters, attribute) in [(narrow, PortCounters::ID), (wide, PortCountersExtended::ID)]
        {
            if !counters.is_empty() {
                batch
                    .push_get_by_id(tag(), destination, Class::PERFORMANCE, attribute)
                    .bytes(PORT_SELECT, &[port])
                    .echo(PORT_SELECT..PORT_SELECT + 1);
            }
        }
    }

    /// A reading that has nothing yet, from an agent with these `capabilities`.
    #[inline]
    pub fn new(capabilities: PerfCapabilities) -> CounterReading {
        let (narrow, wide) = sources(capabilities);
        CounterReading {
            values: Values::default(),
            narrow,
            wide,
            missing: narrow | wide,
        }
    }

    /// A complete reading in which every counter that `capabilities` announce is 0.
    pub fn zeros(capabilities: PerfCapabilities) -> CounterReading {
        CounterReading {
            missing: CounterSet::EMPTY,
            ..CounterReading::new(capabilities)
        }
    }

    /// The capabilities that say which counters it has, and how wide they are.
    pub fn capabilities(&self) -> PerfCapabilities {
        use PerfCapabilities as Can;
        let (offered, wide) = (self.narrow | self.wide, self.wide);
        let casts = wide.contains(Counter::PortUnicastXmitPkts);
        let wide_errors = wide.contains(Counter::SymbolErrorCounter);
        let signs = [
            (casts, Can::EXTENDED),
            (!casts && !wide.is_empty(), Can::EXTENDED_NO_CASTS),
            (wide_errors, Can::ADDITIONAL_EXTENDED),
            (offered.contains(Counter::PortXmitWait), Can::XMIT_WAIT),
            (offered.contains(Counter::Qp1Dropped), Can::QP1_DROPPED),
        ];
        let shown = signs.into_iter().filter(|sign| sign.0);
        shown.fold(Can(0), |all, sign| all | sign.1)
    }

    /// Takes in the response to one of the port's [`requests`](Self::requests).
    #[inline]
    pub fn absorb(&mut self, response: &Response) {
        let (taken, values) = match (response.mad().class(), response.mad().attribute_id()) {
            (Class::PERFORMANCE, PortCounters::ID) => {
                (self.narrow, response.attribute::<PortCounters>().values())
            }
            (Class::PERFORMANCE, PortCountersExtended::ID) => (
                self.wide,
                response.attribute::<PortCountersExtended>().values(),
            ),
            _ => return,
        };
        Counter::for_each(
            #[inline(always)]
            |counter| {
                if taken.contains(counter) {
                    self.values.set(counter, values[counter.index()]);
                }
            },
        );
        self.missing = self.missing.without(taken);
    }

    /// Whether every response has been taken in.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.missing.is_empty()
    }

    /// The counters whose response is still to come.
    #[inline]
    pub fn missing(&self) -> CounterSet {
        self.missing
    }

    /// Whether it has no counter at all.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.present().is_empty()
    }

    #[inline]
    fn present(&self) -> CounterSet {
        (self.narrow | self.wide).without(self.missing)
    }

    /// The value of `counter`, unless the port lacks it.
    #[inline(always)]
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.present()
            .contains(counter)
            .then(|| self.values.get(counter))
    }

    /// The value at which `counter` stops, unless the port lacks it.
    pub fn maximum(&self, counter: Counter) -> Option<u64> {
        let narrow = counter
            .narrow_max()
            .filter(|_| self.narrow.contains(counter));
        self.get(counter).map(|_| narrow.unwrap_or(u64::MAX))
    }

    /// Sets `counter`. Returns false, and changes nothing, if the port's counter cannot hold `value`.
    pub fn set(&mut self, counter: Counter, value: u64) -> bool {
        let fits = self.maximum(counter).is_some_and(|most| value <= most);
        if fits {
            self.values.set(counter, value);
        }
        fits
    }

    /// Each counter that the port has, with its value.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        self.present()
            .iter()
            .map(|counter| (counter, self.values.get(counter)))
    }

    /// The error counters that are not 0.
    #[inline]
    pub fn nonzero_errors(&self) -> CounterSet {
        if !self.values.has_errors() {
            return CounterSet::EMPTY;
        }
        let errors = (self.present() & CounterSet::ERRORS).iter();
        errors.filter(|&it| self.values.get(it) != 0).collect()
    }

    /// The counters that have another value in `other`, or that only one of the two has.
    #[inline]
    pub fn differences(&self, other: &CounterReading) -> CounterSet {
        let mut found = CounterSet::EMPTY;
        Counter::for_each(
            #[inline(always)]
            |counter| {
                if self.get(counter) != other.get(counter) {
                    found = found | counter.into();
                }
            },
        );
        found
    }

    /// The counters that are read at 64 bits.
    #[inline]
    pub fn wide(&self) -> CounterSet {
        self.wide
    }

    /// The counters that have stopped at their maximum, whose true count may be higher.
    #[inline]
    pub fn saturated(&self) -> CounterSet {
        if self.narrow.is_empty() && !self.values.contains(u64::MAX) {
            return CounterSet::default();
        }
        let is_full = |&(counter, value): &(Counter, u64)| Some(value) == self.maximum(counter);
        self.iter()
            .filter(is_full)
            .map(|(counter, _)| counter)
            .collect()
    }
}

impl fmt::Debug for CounterReading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
