//! `export`, `top` and `counters --watch`.

mod export;
mod http;
mod limits;
mod manners;
mod prometheus;
mod support;
mod top;
mod watch;

pub use prometheus::check_metrics;
