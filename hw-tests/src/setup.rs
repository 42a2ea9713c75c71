//! The ports that a run uses, as every process of it is told them.

use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use madrigal::sim::SimulatorBuilder;
use madrigal::topology::{self, TopologyBuilder};
use madrigal::{Address, Gid, Grh, Guid, Lid, LinkLayer, Port, Provider, Simulator};
use serde::{Deserialize, Serialize};

use crate::Process;
use crate::child::{self, Job};
use crate::options::{Adapters, Options};

/// A file that only the project's guest has.
const GUEST_MARK: &str = "/etc/madrigal-guest";

/// The simulated fabric, and the LIDs of two adapters on different leaves of it.
pub const FABRIC: &str = "fat-tree:36";
const SIMULATED_LIDS: [u16; 2] = [1, 30];

/// Starts the simulated fabric. Its two ends are adapters of one server, as the guest's are.
pub fn start_fabric(builder: SimulatorBuilder) -> Result<Simulator> {
    let mut fabric = TopologyBuilder::resume(topology::load(FABRIC)?.topology);
    for (number, lid) in (1..).zip(SIMULATED_LIDS) {
        let port = fabric.topology().port_by_lid(Lid(lid));
        let node = port.context("the fabric is too small")?.node().id();
        fabric.set_description(node, format!("lab HCA-{number}").as_bytes());
    }
    Ok(builder.start_topology(fabric.finish())?)
}

/// What the ports belong to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ground {
    /// The simulator that listens here.
    Simulator(PathBuf),
    Guest,
    Lab,
}

/// A port at one end of a test.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    /// Its device's name.
    pub device: String,
    /// Its number on the device.
    pub port: u8,
    /// If not, it is RoCE.
    pub is_infiniband: bool,
    /// Its IP address, if it has one.
    pub ip: Option<IpAddr>,
    node_guid: u64,
    lid: u16,
    gid: [u8; 16],
}

impl End {
    fn of(port: &Port) -> Result<End> {
        let (now, gids) = (port.query()?, port.gids()?);
        let mut mapped = gids.iter().map(|it| Ipv6Addr::from(it.0).to_ipv4_mapped());
        Ok(End {
            device: port.device().name().to_owned(),
            port: port.number(),
            is_infiniband: now.link_layer == LinkLayer::InfiniBand,
            ip: mapped.find_map(|ip| ip.map(IpAddr::V4)),
            node_guid: port.device().guid().0,
            lid: now.lid.0,
            gid: port.gid(0)?.0,
        })
    }

    /// The port of this machine that `DEVICE[/PORT]` names, or else the best.
    pub(crate) fn find(choice: Option<&str>) -> Result<End> {
        let (device, number) = match choice.and_then(|choice| choice.split_once('/')) {
            Some((device, number)) => {
                let wrong = || format!("{number:?} is not a port number");
                (Some(device), Some(number.parse().with_context(wrong)?))
            }
            None => (choice, None),
        };
        End::of(&Provider::local().open_port(device, number)?)
    }

    /// Its device's node GUID.
    pub fn node_guid(&self) -> Guid {
        Guid(self.node_guid)
    }

    /// Its LID, which is 0 on RoCE.
    pub fn lid(&self) -> Lid {
        Lid(self.lid)
    }

    /// Its first GID.
    pub fn gid(&self) -> Gid {
        Gid(self.gid)
    }

    /// Its QP 1: by LID, or on RoCE by GID.
    pub fn address(&self) -> Address {
        let mut address = Address::gsi(self.lid());
        address.grh = (!self.is_infiniband).then(|| Grh::new(self.gid()));
        address
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub ground: Ground,
    pub local: End,
    pub peer: Option<End>,
    /// A node that is only asked, in place of a peer.
    pub remote_lid: Option<u16>,
    /// What starts the suite on the peer's machine. Empty if that is this one.
    pub peer_command: Vec<String>,
    pub allows_writes: bool,
    pub time_limit: u32,
}

impl Setup {
    fn new(ground: Ground, local: End, peer: Option<End>, options: &Options) -> Setup {
        Setup {
            allows_writes: options.allow_writes || ground != Ground::Lab,
            ground,
            local,
            peer,
            remote_lid: None,
            peer_command: Vec::new(),
            time_limit: options.time_limit,
        }
    }

    pub fn simulated(socket: PathBuf, options: &Options) -> Result<Setup> {
        let fabric = start_fabric(Simulator::builder())?;
        let [local, peer] = SIMULATED_LIDS.map(|lid| {
            let [high, low] = lid.to_be_bytes();
            let ip = Some([127, 1, high, low].into());
            End::of(&fabric.port_on(lid)?).map(|end| End { ip, ..end })
        });
        let ground = Ground::Simulator(socket);
        Ok(Setup::new(ground, local?, Some(peer?), options))
    }

    pub fn guest(options: &Options) -> Result<Setup> {
        // The guest's tests remove devices.
        ensure!(
            Path::new(GUEST_MARK).exists(),
            "this is not the project's guest: `cargo xtask hw-test --guest` boots that"
        );
        let (local, peer) = (End::find(Some("rxe0"))?, End::find(Some("rxe1"))?);
        Ok(Setup::new(Ground::Guest, local, Some(peer), options))
    }

    pub fn lab(options: &Options) -> Result<Setup> {
        let Adapters { device, peer, .. } = &options.adapters;
        let mut local = End::find(device.as_deref())?;
        local.ip = options.adapters.ip.or(local.ip);
        let mut setup = Setup::new(Ground::Lab, local, None, options);
        if let Some(peer) = peer {
            setup.add_peer(peer, &options.adapters)?;
        }
        Ok(setup)
    }

    fn add_peer(&mut self, choice: &str, adapters: &Adapters) -> Result<()> {
        let words = adapters.peer_command.iter();
        let words = words.flat_map(|command| command.split_whitespace());
        self.peer_command = words.map(String::from).collect();
        if let Ok(lid) = choice.parse() {
            ensure!(Lid(lid).is_unicast(), "{lid} is not a unicast LID");
            ensure!(self.local.is_infiniband, "a RoCE port cannot reach a LID");
            self.remote_lid = Some(lid);
            return Ok(());
        }
        let job = Job::Describe(choice.to_owned());
        let found = child::start(self, &self.peer_command, job).and_then(Process::finish);
        let mut peer: End = serde_json::from_str(&found.context("cannot open the peer's port")?)?;
        ensure!(
            peer.gid != self.local.gid,
            "--peer names the port that is tested"
        );
        peer.ip = adapters.peer_ip.or(peer.ip);
        self.peer = Some(peer);
        Ok(())
    }

    /// The same as seen from the peer.
    pub fn mirrored(&self) -> Result<Setup> {
        Ok(Setup {
            local: self.peer.clone().context("the test must need a Peer")?,
            peer: Some(self.local.clone()),
            ..self.clone()
        })
    }

    /// What programs are told.
    pub fn environment(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        let ends = [("LAB", Some(&self.local)), ("LAB_PEER", self.peer.as_ref())];
        for (prefix, end) in ends {
            let Some(end) = end else { continue };
            let mut set = |name, value| variables.push((format!("{prefix}_{name}"), value));
            set("DEVICE", end.device.clone());
            set("PORT", end.port.to_string());
            set("GUID", end.node_guid().to_string());
            set("LID", end.lid.to_string());
            set("GID", Ipv6Addr::from(end.gid).to_string());
            set("IP", end.ip.map(|ip| ip.to_string()).unwrap_or_default());
        }
        if let Some(lid) = self.remote_lid {
            variables.push(("LAB_PEER_LID".into(), lid.to_string()));
        }
        if let Ground::Simulator(socket) = &self.ground {
            variables.push(("MADRIGAL_FABRIC".into(), socket.display().to_string()));
            variables.push(("MADRIGAL_NODE".into(), self.local.lid.to_string()));
        }
        variables
    }
}
