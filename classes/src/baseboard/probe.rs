//! Reading a record from a node whose dialect is not known.

use std::marker::PhantomData;

use madrigal_gsi::{Destination, Request, RequestError, Response};
use madrigal_wire::{Completion, Dialect, VpdRecord};

use crate::{ClassError, ClassErrorKind};

use super::BaseboardClient;
use super::command::dialect_of;

/// Reads the short record `R` in both dialects at once, so that the one which the node drops costs
/// no waiting. For use in a batch; [`BaseboardClient`] does this by itself.
#[derive(Clone, Debug)]
pub struct VpdProbe<R> {
    state: State,
    /// The dialect in which the node showed that it understood, if only by refusing.
    pub(super) understood: Option<Dialect>,
    record: PhantomData<fn() -> R>,
}

#[derive(Clone, Debug)]
enum State {
    Waiting,
    OneFailed(ClassError),
    Decided,
}

impl<R: VpdRecord> VpdProbe<R> {
    /// The two reads. Send both.
    pub fn requests(destination: impl Into<Destination>) -> [Request; 2] {
        let destination = destination.into();
        [Dialect::GetSet, Dialect::Send]
            .map(|dialect| BaseboardClient::record_request::<R>(destination, dialect))
    }

    /// A probe that has seen neither result.
    pub fn new() -> VpdProbe<R> {
        VpdProbe {
            state: State::Waiting,
            understood: None,
            record: PhantomData,
        }
    }

    /// Takes in the result of one of the reads. Gives the outcome exactly once, as soon as it is
    /// certain; the other read can then be cancelled.
    pub fn absorb(
        &mut self,
        result: Result<&Response, RequestError>,
    ) -> Option<Result<(R, Dialect), ClassError>> {
        let earlier = match std::mem::replace(&mut self.state, State::Decided) {
            State::Waiting => None,
            State::OneFailed(error) => Some(error),
            State::Decided => return None,
        };
        let dialect = match &result {
            Ok(response) => dialect_of(response.mad().method()),
            Err(error) => dialect_of(error.method()),
        };
        let error = match BaseboardClient::record_from(result) {
            Ok(record) => {
                self.understood = Some(dialect);
                return Some(Ok((record, dialect)));
            }
            Err(error) => error,
        };
        let best_so_far = earlier.as_ref().map_or(Evidence::Silence, evidence);
        if evidence(&error) >= Evidence::Understood.max(best_so_far) {
            self.understood = Some(dialect);
        }
        match earlier {
            Some(earlier) if best_so_far >= evidence(&error) => Some(Err(earlier)),
            None if evidence(&error) != Evidence::Refused => {
                self.state = State::OneFailed(error);
                None
            }
            _ => Some(Err(error)),
        }
    }
}

impl<R: VpdRecord> Default for VpdProbe<R> {
    fn default() -> VpdProbe<R> {
        VpdProbe::new()
    }
}

/// How much a failure says about the node, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    Silence,
    /// It does not speak this dialect, or the failure is not of its making.
    Foreign,
    /// It failed in a way that an agent of either dialect might.
    Understood,
    /// It speaks this dialect, and gave a reason.
    Refused,
}

pub(super) fn evidence(error: &ClassError) -> Evidence {
    match (error.kind(), error.request()) {
        (ClassErrorKind::Refused(Completion::Unsupported), _) => Evidence::Foreign,
        (ClassErrorKind::Refused(_), _) => Evidence::Refused,
        (_, None) => Evidence::Understood,
        (_, Some(request)) => match request.status() {
            Some(status) if !status.is_unsupported() && !status.is_busy() => Evidence::Understood,
            None if request.is_silence() => Evidence::Silence,
            _ => Evidence::Foreign,
        },
    }
}
