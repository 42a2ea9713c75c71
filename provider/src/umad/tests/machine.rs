//! A machine's sysfs in a temporary folder, with a model kernel behind each umad node.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::kernel::Kernel;
use crate::Provider;
use crate::umad::Umad;

pub struct Machine {
    root: TempDir,
    kernels: Arc<Mutex<Vec<Kernel>>>,
}

/// A GUID as sysfs writes it.
fn grouped(guid: u64) -> String {
    [48, 32, 16, 0]
        .map(|shift| format!("{:04x}", (guid >> shift) as u16))
        .join(":")
}

impl Machine {
    pub fn new() -> Machine {
        Machine {
            root: tempfile::tempdir().unwrap(),
            kernels: Arc::default(),
        }
    }

    pub fn provider(&self) -> Provider {
        let kernels = self.kernels.clone();
        let open = move |path: &Path| {
            let (_, number) = path
                .to_str()
                .unwrap()
                .split_once("/dev/infiniband/umad")
                .unwrap();
            kernels.lock().unwrap()[number.parse::<usize>().unwrap()].open()
        };
        Provider::with_driver(Umad::at(self.root.path().into(), Arc::new(open)))
    }

    /// Writes attributes in a folder under `/sys/class`.
    pub fn write(&self, folder: &str, attributes: &[(&str, &str)]) {
        for (name, value) in attributes {
            let path = self.root.path().join("sys/class").join(folder).join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{value}\n")).unwrap();
        }
    }

    pub fn set_port(&self, device: &str, port: u8, attributes: &[(&str, &str)]) {
        self.write(&format!("infiniband/{device}/ports/{port}"), attributes);
    }

    pub fn delete(&self, folder: &str) {
        fs::remove_dir_all(self.root.path().join("sys/class").join(folder)).unwrap();
    }

    /// Adds an adapter with one active port, whose GUID is the node's plus 1.
    pub fn add(&self, device: &str, guid: u64) -> Kernel {
        self.write(
            &format!("infiniband/{device}"),
            &[("node_guid", &grouped(guid)), ("node_type", "1: CA")],
        );
        self.add_port(device, 1, guid + 1)
    }

    pub fn add_port(&self, device: &str, port: u8, guid: u64) -> Kernel {
        self.set_port(
            device,
            port,
            &[
                ("state", "4: ACTIVE"),
                ("phys_state", "5: LinkUp"),
                ("lid", "0x2a"),
                ("lid_mask_count", "2"),
                ("sm_lid", "0x1"),
                ("sm_sl", "3"),
                ("cap_mask", "0xa651e848"),
                ("link_layer", "InfiniBand"),
                ("gids/0", &format!("fe80:0000:0000:0000:{}", grouped(guid))),
            ],
        );
        let mut kernels = self.kernels.lock().unwrap();
        self.write("infiniband_mad", &[("abi_version", "5")]);
        for kind in ["umad", "issm"] {
            let folder = format!("infiniband_mad/{kind}{}", kernels.len());
            self.write(&folder, &[("ibdev", device), ("port", &port.to_string())]);
        }
        kernels.push_mut(Kernel::default()).clone()
    }
}
