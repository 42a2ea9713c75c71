//! The handle that keeps a simulated server's sysfs up to date.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};

use madrigal_device::DeviceError;

use crate::server::{Mirror, Multiplexer, SYSFS_PERIOD};
use crate::{ControlError, Simulator};

/// The files of [`Simulator::write_sysfs`] follow the fabric until this is dropped. They then stay.
#[derive(Debug)]
#[must_use]
pub struct Sysfs {
    // Declared, and so dropped, before the thread that waits for its end.
    _running: mpsc::Sender<()>,
    _thread: jod_thread::JoinHandle,
}

impl Simulator {
    /// Shows the default node's server in the folder `class`, as Linux does in `/sys/class`: in
    /// `infiniband` and `infiniband_mad`. The files show a command's change when it returns, and any
    /// other within 100 ms.
    ///
    /// ```
    /// # let class = tempfile::tempdir()?;
    /// let fabric = madrigal_sim::Simulator::start("rails:2")?;
    /// let _sysfs = fabric.write_sysfs(class.path())?;
    /// fabric.link_down("gpu0001 mlx5_3", 1)?;
    /// let state = class.path().join("infiniband/mlx5_3/ports/1/state");
    /// assert_eq!(std::fs::read_to_string(state)?, "1: DOWN\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The files cannot be written, or the simulator writes them somewhere already.
    pub fn write_sysfs(&self, class: impl Into<PathBuf>) -> Result<Sysfs, ControlError> {
        let (class, name) = (class.into(), self.driver().name);
        let failure = DeviceError::os(format!("write to {}", class.display()));
        self.with(move |mux| {
            if mux.sysfs.is_some() {
                let cause = "the simulator writes its sysfs already";
                return Err(ControlError::Usage(cause.into()));
            }
            mux.sysfs = Some(Mirror::new(class, name, &mut mux.fabric).map_err(failure)?);
            Ok(())
        })??;
        let (simulator, (running, ended)) = (self.clone(), mpsc::channel());
        let follow = move || {
            while ended.recv_timeout(SYSFS_PERIOD) == Err(RecvTimeoutError::Timeout) {
                _ = simulator.with(Multiplexer::refresh_sysfs);
            }
            _ = simulator.with(|mux| mux.sysfs = None);
        };
        let thread = jod_thread::Builder::new().name("madrigal-sysfs".into());
        let thread = thread.spawn(follow);
        Ok(Sysfs {
            _running: running,
            _thread: thread.map_err(DeviceError::os("start a thread"))?,
        })
    }
}
