//! The dispatcher through its public interface.

mod bypass;
mod callers;
mod controller;
mod far_end;
mod faults;
mod limits;
mod redirects;
mod registration;
mod rmpp;
mod routing;
mod sending;
