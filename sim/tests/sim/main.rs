//! The simulator as its clients see it, through bare rings.

mod clients;
mod probe;
mod routing;
