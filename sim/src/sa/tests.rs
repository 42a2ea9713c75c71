//! The administrator's limits in docs/limits.md, at their real values.

use madrigal_device::Address;
use madrigal_wire::{InformInfo, Lid, RmppStatus, RmppType};

use super::*;

const NOW: Duration = Duration::ZERO;

struct Rig {
    administrator: Administrator,
    subnet: Subnet,
}

impl Rig {
    /// A fabric with exactly so many LIDs: a spine, leaves of 250 hosts, and the hosts.
    fn new(lids: usize) -> Rig {
        let leaves = (lids - 1).div_ceil(251);
        let hosts = (0..lids - 1 - leaves).map(|host| {
            let (leaf, port) = (host / 250, host % 250 + 1);
            format!("Hca 1 \"h{host}\"\n[1] \"s{leaf}\"[{port}]\n\n")
        });
        let switches = (0..leaves)
            .map(|leaf| format!("Switch 251 \"s{leaf}\"\n[251] \"spine\"[{}]\n\n", leaf + 1));
        let text = String::from_iter(hosts.chain(switches)) + "Switch 36 \"spine\"\n";
        let mut topology = madrigal_topology::parse("f", text.as_bytes())
            .unwrap()
            .topology;
        topology.assign_lids().unwrap();
        Rig {
            administrator: Administrator::default(),
            subnet: Subnet::configured(topology),
        }
    }

    /// The first packet that `mad` from `lid` draws.
    fn ask(&mut self, lid: u16, mad: Mad) -> Datagram {
        let (request, mut out) = (Datagram::new(Address::gsi(Lid(lid)), mad), Vec::new());
        self.administrator
            .handle_datagram(&self.subnet, NOW, &request, &mut out);
        out[0]
    }

    fn subscribe(&mut self, lid: u16) -> Status {
        let mut mad = request(Method::SET, AttributeId::INFORM_INFO, 0);
        *mad.data_as_mut() = InformInfo::all_generic();
        self.ask(lid, mad).mad.status()
    }
}

fn request(method: Method, attribute: AttributeId, tid: u64) -> Mad {
    let mut mad = Mad::new(Class::SUBNET_ADMIN, method, attribute);
    mad.set_tid(tid);
    mad
}

#[test]
#[ignore = "builds four tables of a million paths"]
fn a_table_holds_64_mib_and_all_on_their_way_256() {
    let all_paths = |tid| request(Method::GET_TABLE, PathRecord::ID, tid);
    let refused = Status::from(SaStatus::NoResources);
    assert_eq!(Rig::new(1025).ask(1, all_paths(0)).mad.status(), refused);

    let mut rig = Rig::new(1024);
    assert!((0..4).all(|tid| rig.ask(1, all_paths(tid)).mad.status().is_ok()));
    assert_eq!(rig.administrator.bytes_in_flight, 256 << 20);
    let small = request(Method::GET_TABLE, SmInfoRecord::ID, 4);
    assert_eq!(rig.ask(1, small).mad.status(), refused);
}

#[test]
fn unfinished_requests_hold_1_mib() {
    let mut rig = Rig::new(8);
    let mut segment = request(Method::GET_TABLE, NodeRecord::ID, 1);
    let mut out = Vec::new();
    for number in 1..=(1 << 20) / 200 + 1 {
        let is_ack = |it: &Datagram| RmppHeader::parse(&it.mad).packet_type == RmppType::ACK;
        assert!(out.iter().all(is_ack));
        let mut header = RmppHeader::new(RmppType::DATA);
        (header.first, header.segment) = (number == 1, number);
        header.emit(&mut segment);
        let datagram = Datagram::new(Address::gsi(Lid(1)), segment);
        out.clear();
        rig.administrator
            .handle_datagram(&rig.subnet, NOW, &datagram, &mut out);
    }
    let status = RmppHeader::parse(&out[0].mad).status;
    assert_eq!(status, RmppStatus::RESOURCES_EXHAUSTED);
}

#[test]
fn the_limit_on_services_is_exact() {
    let mut rig = Rig::new(8);
    let mut register = |id| {
        let query = ServiceRecord::query()
            .service_id(id)
            .gid(Default::default());
        rig.ask(1, query.to_mad(Method::SET)).mad.status()
    };
    assert!((0..262_144).all(|id| register(id).is_ok()));
    assert_eq!(
        [262_144, 0].map(register),
        [SaStatus::NoResources.into(), Status::OK]
    );
}

#[test]
fn the_limits_on_subscriptions_and_waiting_notices_are_exact() {
    let mut rig = Rig::new(4097);
    assert!((1..=4096).all(|lid| rig.subscribe(lid).is_ok()));
    assert_eq!(rig.subscribe(4097), SaStatus::NoResources.into());

    let (notice, mut out) = (Notice::generic(1, 2, 128, Lid(1)), Vec::new());
    // 256 for each subscriber fit.
    (0..257).for_each(|_| rig.administrator.handle_notice(NOW, &notice, &mut out));
    let (mut reports, mut next) = (0, Some(out[4095]));
    while let Some(mut report) = next {
        reports += 1;
        report.mad.make_response(Status::OK);
        out.clear();
        rig.administrator
            .handle_datagram(&rig.subnet, NOW, &report, &mut out);
        next = out.pop();
    }
    assert_eq!(reports, 256);
}
