//! `export`, `top` and `counters --watch`.

mod export;
mod http;
mod prometheus;
mod support;
mod top;
mod watch;
