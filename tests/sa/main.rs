//! The client of the subnet administrator, against the simulator's.

mod faults;
mod gaps;
mod paths;
mod records;
mod reports;
mod services;

use std::time::Duration;

use madrigal::{Client, Gsi, Lid, Options, SaClient, Simulator};

/// Long enough that only a defect runs into it.
const PATIENCE: Duration = Duration::from_secs(30);
/// Three leaves under their spines. Host N has LID N, and the first is the subnet manager.
const HOSTS: u16 = 40;
const FIRST_LEAF: Lid = Lid(HOSTS + 1);

fn fabric() -> Simulator {
    Simulator::start(format!("fat-tree:{HOSTS}")).unwrap()
}

fn client_on(simulator: &Simulator, host: u16, options: Options) -> Client {
    let port = simulator.port_on(Lid(host)).unwrap();
    Gsi::open_with(&[port], options).unwrap().client().unwrap()
}

/// A client on the second host, which is not the administrator's.
fn connect(simulator: &Simulator) -> SaClient {
    let options = Options::default().timeout(PATIENCE);
    SaClient::new(&client_on(simulator, 2, options)).unwrap()
}
