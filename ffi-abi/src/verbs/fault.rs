//! Why a verb from C failed.

#![forbid(unsafe_code)]

use madrigal::verbs::VerbsError;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Verbs(#[from] VerbsError),
    /// An object that has ended, or is another domain's.
    #[error("{0}")]
    Handle(&'static str),
    #[error("{0}")]
    State(String),
}

impl Fault {
    #[cold]
    pub fn invalid(why: impl Into<String>) -> Fault {
        VerbsError::invalid(why).into()
    }
}
