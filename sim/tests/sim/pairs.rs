//! The verbs of a simulated node.

use std::time::Duration;

use madrigal_device::verbs::*;
use madrigal_device::{Address, Grh, Port};
use madrigal_sim::Simulator;
use madrigal_wire::{Lid, Mad};
