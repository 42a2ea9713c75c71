//! Development tasks for madrigal.

fn main() {}
