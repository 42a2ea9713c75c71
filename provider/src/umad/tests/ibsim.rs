//! The real system calls, against ibsim's stand-in for the kernel.

use madrigal_device::driver::OpenRings;
use madrigal_device::{Address, Datagram};
use madrigal_test_support::{Ibsim, OpenSm};
use madrigal_wire::{Attribute, Class, Lid, Mad, Method, NodeInfo};
use nix::poll::{PollFd, PollFlags, poll};

use crate::Provider;

const HOSTS: u16 = 20;

/// Far more than ibsim's sockets hold.
const REQUESTS: u16 = 1000;

#[test]
fn a_full_ring_of_requests_is_answered_without_deadlock() {
    let topology = madrigal_topology::fat_tree(HOSTS.into()).unwrap();
    if std::env::var_os("IBSIM_SOCKNAME").is_none() {
        // The preload has to be there when a process starts, so this test runs itself again.
        let mut text = Vec::new();
        topology.write_ibnetdiscover(&mut text).unwrap();
        let Some(ibsim) = Ibsim::start_or_skip(text, OpenSm::Once) else {
            return;
        };
        let mut again = ibsim.command("timeout");
        again.arg("60").arg(std::env::current_exe().unwrap());
        let output = again
            .args(["--exact", std::thread::current().name().unwrap()])
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(
            output.status.success() && printed.contains(" 1 passed"),
            "{printed}"
        );
    }

    let port = Provider::local().default_port().unwrap();
    port.check_routed().unwrap();
    let mut rings = port.open_rings().unwrap();
    let lid_of = |tid: u16| Lid(1 + tid % HOSTS);
    for tid in 0..REQUESTS {
        let mut mad = Mad::new(Class::SUBNET, Method::GET, NodeInfo::ID);
        mad.set_tid(tid.into());
        assert!(
            rings
                .send
                .push_parts(&Address::smi(lid_of(tid)), &mad, 60_000)
        );
    }
    rings.driver.transmit(rings.send.publish()).unwrap();

    let (mut response, mut answered) = (Datagram::default(), 0);
    while answered < REQUESTS {
        let mut watched = Vec::new();
        let mut watch = |fd| watched.push(PollFd::new(fd, PollFlags::POLLIN));
        rings.driver.descriptors(&mut watch);
        assert_eq!(poll(&mut watched, 30_000u16), Ok(1));
        rings.driver.woken().unwrap();
        rings.driver.collect().unwrap();
        rings.receive.refresh().unwrap();
        while rings.receive.pop(&mut response) {
            assert_eq!(
                (response.mad.tid() as u16, response.address.lid),
                (answered, lid_of(answered))
            );
            let expected = topology
                .port_by_lid(lid_of(answered))
                .unwrap()
                .node()
                .guid();
            assert_eq!(response.mad.attribute::<NodeInfo>().node_guid(), expected);
            answered += 1;
        }
        rings.receive.release();
    }
}
