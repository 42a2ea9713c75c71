//! Simulated fabrics and their faults.

use std::ffi::{c_char, c_void};

use madrigal::Simulator;
use zerocopy::FromZeros;

use super::{
    Failure, Handle, Lookup, Required, c_string, call, check_known, create, growable, handle,
    mdg_result, optional_path, text,
};
use crate::boundary::fabric::{self, Simulation};
use crate::boundary::{In, Out, without_signals};

/// A simulated fabric. It runs as long as its handle, or anything opened on it, exists.
pub struct mdg_simulator;
handle!(mdg_simulator => Simulation);

/// Takes some text.
pub type mdg_text_fn = Option<extern "C" fn(context: *mut c_void, text: *const c_char)>;

/// The fabric starts as after power-on, for a subnet manager to bring up.
pub const MDG_SIMULATOR_BLANK: u32 = 0x1;
/// The fabric's clock jumps ahead whenever its clients wait, so timeouts cost no time.
pub const MDG_SIMULATOR_VIRTUAL_TIME: u32 = 0x2;

/// How a simulator starts.
#[derive(FromZeros)]
#[repr(C)]
pub struct mdg_simulator_options {
    pub size: u32,
    /// MDG_SIMULATOR_ flags.
    pub flags: u32,
    /// The seed of the random faults.
    pub seed: u64,
    /// Where it also serves other processes, or NULL.
    pub socket: In<c_char>,
    /// Is told what is odd about the topology, or NULL.
    pub on_warning: mdg_text_fn,
    /// For on_warning.
    pub context: *mut c_void,
}
growable!(mdg_simulator_options: flags seed socket on_warning context);

/// Starts a fabric from `source`: the path of a topology file, or "fat-tree:HOSTS".
/// `options` may be NULL.
///
/// Ownership: release `*simulator`. Threads: any; on_warning runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_simulator_new(
    source: In<c_char>,
    options: In<mdg_simulator_options>,
    simulator: Out<*mut mdg_simulator>,
) -> mdg_result {
    create(simulator, "simulator", || {
        let options = options.read_options()?;
        let source = optional_path(&source).required("source")?;
        let known = MDG_SIMULATOR_BLANK | MDG_SIMULATOR_VIRTUAL_TIME;
        check_known("options", options.flags, known, &[])?;
        let mut builder = Simulator::builder().seed(options.seed);
        if options.flags & MDG_SIMULATOR_BLANK != 0 {
            builder = builder.blank();
        }
        if options.flags & MDG_SIMULATOR_VIRTUAL_TIME != 0 {
            builder = builder.virtual_time();
        }
        if let Some(socket) = optional_path(&options.socket) {
            builder = builder.socket(socket);
        }
        let started = without_signals(|| builder.start(source))?;
        if let Some(on_warning) = options.on_warning {
            for warning in started.warnings() {
                on_warning(options.context, c_string(warning).as_ptr());
            }
        }
        Ok(Simulation::Here(started))
    })
}

/// The simulator that another process serves at `socket`, which is contacted on first use.
/// With NULL, the one that MADRIGAL_SIM or MADRIGAL_FABRIC names; MDG_ERROR_NOT_FOUND if
/// the environment names none.
///
/// Ownership: release `*simulator`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_simulator_attach(
    socket: In<c_char>,
    simulator: Out<*mut mdg_simulator>,
) -> mdg_result {
    create(simulator, "simulator", || {
        if let Some(socket) = optional_path(&socket) {
            return Ok(Simulation::Served(socket.into()));
        }
        let message = "neither MADRIGAL_SIM nor MADRIGAL_FABRIC is in force";
        fabric::simulation()?.ok_or_else(|| Failure::new(mdg_result::MDG_ERROR_NOT_FOUND, message))
    })
}

/// Adds a reference.
///
/// Ownership: release it once more. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_simulator_retain(simulator: *mut mdg_simulator) -> mdg_result {
    Handle::retain(simulator)
}

/// Drops a reference.
///
/// Ownership: the last ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_simulator_release(simulator: *mut mdg_simulator) -> mdg_result {
    Handle::release(simulator)
}

/// Injects a fault, or ends one, by the words of `madrigal sim ctl`: {"loss", "5"} or
/// {"link-down", "leaf001", "7"}. It has taken effect when the call returns. `on_output`,
/// which may be NULL, gets what the verb prints.
///
/// Ownership: nothing is kept. Threads: any; on_output runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_simulator_control(
    simulator: *mut mdg_simulator,
    words: In<In<c_char>>,
    count: usize,
    on_output: mdg_text_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let simulation = simulator.get()?;
        let words = words.array(count, "words")?.iter();
        let words = words.map(|word| text(word, "words"));
        let words = words.collect::<Result<Vec<_>, _>>()?;
        let output = match simulation {
            Simulation::Here(simulator) => simulator.control(&words)?,
            Simulation::Served(socket) => Simulator::control_at(socket, &words)?,
        };
        if let Some(on_output) = on_output {
            on_output(context, c_string(output).as_ptr());
        }
        Ok(())
    })
}
