//! Listing, querying and choosing devices.

use madrigal_device::driver::OpenRings;
use madrigal_device::{DeviceError, Port};
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType, PortState};
use nix::errno::Errno;

use super::machine::Machine;

const DOWN: &[(&str, &str)] = &[("state", "1: DOWN"), ("phys_state", "2: Polling")];
const NO_LID: &[(&str, &str)] = &[("state", "2: INIT"), ("lid", "0xffff")];
const ROCE: &[(&str, &str)] = &[("link_layer", "Ethernet"), ("lid", "0x0")];

fn named(port: Result<Port, DeviceError>) -> String {
    let port = port.unwrap();
    format!("{}/{}", port.device().name(), port.number())
}

#[track_caller]
fn assert_says<T>(result: Result<T, DeviceError>, phrases: &[&str]) {
    let message = result.err().expect("an error").to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "no {phrase:?} in {message:?}");
    }
}

#[test]
fn attributes_are_read_as_the_kernel_writes_them() {
    let machine = Machine::new();
    machine.add("mlx5_0", 0xb859_9f03_00fc_6de4);
    machine.write(
        "infiniband/mlx5_0",
        &[
            ("sys_image_guid", "b859:9f03:00fc:6de0"),
            ("node_desc", "gpu17 \x1b[2JHCA-1"),
            ("fw_ver", "20.31.1014"),
            ("hw_rev", "0xa0"),
            ("device/vendor", "0x15b3"),
            ("device/device", "0x101b"),
            ("ports/1/rate", "200 Gb/sec (4X HDR)"),
        ],
    );
    for index in 0..12 {
        machine.set_port(
            "mlx5_0",
            1,
            &[(&format!("pkeys/{index}"), &format!("0x80{index:02x}"))],
        );
    }
    let port = machine.provider().default_port().unwrap();
    let info = port.device().query().unwrap();
    assert_eq!(
        (info.node_guid, info.system_image_guid),
        (Guid(0xb859_9f03_00fc_6de4), Guid(0xb859_9f03_00fc_6de0))
    );
    assert_eq!(
        (info.vendor_id, info.device_id, info.hardware_revision),
        (0x2c9, 0x101b, 0xa0)
    );
    assert_eq!(
        (&*info.description, &*info.firmware),
        (r"gpu17 \x1b[2JHCA-1", "20.31.1014")
    );
    let now = port.query().unwrap();
    assert_eq!(
        (now.guid, now.state, now.capability_mask),
        (Guid(0xb859_9f03_00fc_6de5), PortState::Active, 0xa651_e848)
    );
    assert_eq!(
        (now.lid, now.lmc, now.sm_lid, now.sm_sl),
        (Lid(42), 2, Lid(1), 3)
    );
    assert_eq!(
        (now.width, now.speed),
        (Some(LinkWidth::X4), Some(LinkSpeed::Hdr))
    );
    assert_eq!(port.pkeys().unwrap(), Vec::from_iter(0x8000..0x800c));
    assert_eq!(port.gid(0).unwrap().to_string(), "fe80::b859:9f03:fc:6de5");
}

#[test]
fn a_switch_is_used_through_port_zero() {
    let machine = Machine::new();
    machine.write(
        "infiniband/sw0",
        &[
            ("node_guid", "0000:0000:0000:0100"),
            ("node_type", "2: switch"),
        ],
    );
    machine.add_port("sw0", 0, 0x100);
    assert_eq!(
        machine
            .provider()
            .query_device(Guid(0x100))
            .unwrap()
            .node_type,
        NodeType::Switch
    );
    assert_eq!(named(machine.provider().default_port()), "sw0/0");
}

#[test]
fn two_hundred_devices_are_listed_in_order_and_the_last_one_works() {
    let machine = Machine::new();
    let names: Vec<_> = (0..200).map(|index| format!("mlx5_{index}")).collect();
    let mut kernels = Vec::new();
    for (name, guid) in names.iter().zip((0x1000..).step_by(16)) {
        kernels.push(machine.add(name, guid));
        machine.set_port(name, 1, DOWN);
    }
    let provider = machine.provider();
    let listed = provider.devices().unwrap();
    assert!(listed.iter().map(|entry| &entry.name).eq(&names));
    assert!(listed.iter().all(|entry| entry.problem.is_none()));
    assert_says(
        provider.default_port(),
        &["mlx5_7 port 1 is down", "and 192 more"],
    );

    machine.set_port("mlx5_199", 1, &[("state", "4: ACTIVE")]);
    assert_eq!(
        provider
            .open_device(Guid(0x1000 + 199 * 16 + 1))
            .unwrap()
            .name(),
        "mlx5_199"
    );
    let _rings = provider.default_port().unwrap().open_rings().unwrap();
    let in_use = (0..200).filter(|&index| kernels[index].state().open_files != 0);
    assert_eq!(Vec::from_iter(in_use), [199]);
}

#[test]
fn an_active_infiniband_port_comes_before_a_linked_one_and_before_roce() {
    let machine = Machine::new();
    let provider = machine.provider();
    machine.add("mlx5_0", 0x100);
    machine.set_port("mlx5_0", 1, ROCE);
    assert_eq!(named(provider.default_port()), "mlx5_0/1");
    machine.add("mlx5_1", 0x200);
    machine.set_port("mlx5_1", 1, DOWN);
    assert_says(provider.default_port(), &["mlx5_1 port 1 is down"]);
    machine.set_port("mlx5_1", 1, NO_LID);
    assert_eq!(named(provider.default_port()), "mlx5_1/1");
    machine.add_port("mlx5_1", 2, 0x202);
    assert_eq!(named(provider.default_port()), "mlx5_1/2");

    assert_eq!(named(provider.open_port(Some("mlx5_0"), None)), "mlx5_0/1");
    assert_eq!(named(provider.open_port(Some("0x200"), None)), "mlx5_1/2");
    assert_eq!(named(provider.open_port(Some("0x201"), None)), "mlx5_1/1");
    assert_eq!(named(provider.open_port(None, Some(1))), "mlx5_1/1");
    assert_says(
        provider.open_port(Some("mlx5_1"), Some(3)),
        &["mlx5_1 has no port 3"],
    );
}

#[test]
fn an_unreadable_or_forbidden_device_does_not_hide_the_others() {
    let machine = Machine::new();
    machine.add("mlx5_0", 0x100);
    machine.write("infiniband/mlx5_0", &[("node_guid", "junk")]);
    machine.add("mlx5_1", 0x200).state().open_error = Some(Errno::ENOENT);
    machine.add("mlx5_2", 0x300);
    let provider = machine.provider();
    let [unreadable, absent, good] = provider.devices().unwrap().try_into().unwrap();
    assert!(unreadable.info.is_none() && absent.info.is_some() && good.problem.is_none());
    assert_says(
        unreadable.problem.map_or(Ok(()), Err),
        &["mlx5_0/node_guid", "\"junk\""],
    );
    assert_says(
        absent.problem.map_or(Ok(()), Err),
        &["/dev/infiniband/umad1", "container"],
    );
    assert_eq!(named(provider.default_port()), "mlx5_2/1");
}

#[test]
fn having_no_adapter_says_why_and_how_to_try_the_simulator() {
    let machine = Machine::new();
    let provider = machine.provider();
    let unadvised = provider.devices();
    assert!(matches!(unadvised, Err(DeviceError::NoDevice(why)) if why.ends_with("is loaded")));
    let provider = provider.advising("give --sim fat-tree:648");
    assert_says(
        provider.default_port(),
        &["no RDMA driver is loaded", "--sim fat-tree:648"],
    );
    machine.add("mlx5_0", 0x100);
    machine.delete("infiniband/mlx5_0");
    assert_says(
        provider.open_device(Guid(0x100)),
        &["is empty", "--sim fat-tree:648"],
    );
}

#[test]
fn a_missing_module_names_the_command_that_loads_it() {
    let machine = Machine::new();
    machine.add("mlx5_0", 0x100);
    machine.add("mlx5_1", 0x200);
    machine.write("infiniband_mad", &[("abi_version", "6")]);
    assert_says(machine.provider().default_port(), &["has version 6"]);
    machine.delete("infiniband_mad");
    assert_eq!(
        machine.provider().default_port().unwrap_err().to_string(),
        "the kernel module ib_umad is not loaded: run `modprobe ib_umad` as root"
    );
    let port = machine.provider().open_port(Some("mlx5_1"), None).unwrap();
    assert_says(port.open_rings(), &["modprobe ib_umad"]);
}

#[test]
fn a_permission_problem_names_the_file_and_the_remedy() {
    let machine = Machine::new();
    machine.add("mlx5_0", 0x100).state().open_error = Some(Errno::EACCES);
    assert_says(
        machine.provider().default_port(),
        &["no permission", "/dev/infiniband/umad0", "as root"],
    );
    assert!(machine.provider().query_device(Guid(0x100)).is_ok());
}

#[test]
fn a_device_without_mads_says_so() {
    let machine = Machine::new();
    machine.add("efa_0", 0x100);
    machine.delete("infiniband_mad/umad0");
    assert_says(
        machine.provider().default_port(),
        &["efa_0 has no umad node"],
    );
}

#[test]
fn each_state_short_of_active_has_its_own_remedy() {
    let machine = Machine::new();
    machine.add("mlx5_0", 0x100);
    let port = machine.provider().default_port().unwrap();
    port.check_routed().unwrap();
    machine.set_port("mlx5_0", 1, &[("state", "3: ARMED")]);
    assert_says(
        port.check_routed(),
        &["Armed, not Active", "subnet manager"],
    );
    machine.set_port("mlx5_0", 1, NO_LID);
    port.check_directed().unwrap();
    assert_says(port.check_routed(), &["mlx5_0 port 1 has no LID", "opensm"]);
    machine.set_port("mlx5_0", 1, DOWN);
    assert_says(port.check_directed(), &["is down (Polling)", "cable"]);
    machine.set_port("mlx5_0", 1, &[("phys_state", "3: Disabled")]);
    assert_says(port.check_routed(), &["is down (Disabled)", "ibportstate"]);
    machine.set_port("mlx5_0", 1, ROCE);
    assert_says(port.check_directed(), &["is RoCE"]);
}

#[test]
fn the_handles_of_a_removed_device_say_so() {
    let machine = Machine::new();
    machine.add("mlx5_0", 0x100);
    let port = machine.provider().default_port().unwrap();
    machine.delete("infiniband/mlx5_0");
    machine.delete("infiniband_mad/umad0");
    let errors = [
        port.query().err(),
        port.device().query().err(),
        port.pkeys().err(),
        port.open_rings().err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error, Some(DeviceError::Removed)))
    );
}
