//! The dispatcher through its public interface.

mod callers;
mod controller;
mod far_end;
mod faults;
mod registration;
mod rmpp;
mod routing;
mod sending;
