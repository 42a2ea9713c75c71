//! Short runs of the soak and the crashes, and neighbours who mean harm.

mod floods;
mod liars;
mod neighbours;
mod runs;
mod socket;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use madrigal::{Client, Gsi, Lid, Options, PerfClient, Provider, Simulator};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_madrigal-soak");

/// Long enough that only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(60);

/// A simulator at a socket, and a client of it that does no harm.
struct Neighbourhood {
    fabric: Simulator,
    socket: PathBuf,
    bystander: Client,
    _folder: TempDir,
}

impl Neighbourhood {
    fn new() -> Neighbourhood {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("fabric");
        let fabric = Simulator::builder().socket(&socket).start("fat-tree:36");
        Neighbourhood {
            fabric: fabric.unwrap(),
            bystander: attach(&socket, patient()).unwrap(),
            socket,
            _folder: folder,
        }
    }

    /// The bystander is served, and is soon the only client.
    #[track_caller]
    fn assert_unharmed(&self) {
        assert_served(&self.bystander);
        eventually(|| self.fabric.statistics().unwrap().clients == 1);
    }
}

fn patient() -> Options {
    Options::default().timeout(PATIENCE).retries(0)
}

fn attach(socket: impl Into<PathBuf>, options: Options) -> Result<Client, madrigal::DeviceError> {
    let port = Provider::simulator(socket).default_port()?;
    Ok(Gsi::open_with(&[port], options)?.client().unwrap())
}

#[track_caller]
fn assert_served(client: &Client) {
    let reading = PerfClient::new(client).counters(Lid(20), 1);
    assert!(reading.unwrap().is_complete());
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came about");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Fails, rather than hangs, if `work` never ends.
#[track_caller]
fn in_time<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let worker = std::thread::spawn(work);
    eventually(|| worker.is_finished());
    worker.join().unwrap()
}
