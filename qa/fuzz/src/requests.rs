//! The simulator's routing, agents and subnet administrator, under any MADs from a client.
//!
//! An input is a row of steps: eight bytes that say where and when, and a MAD.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal::wire::{InformInfo, Kind};
use madrigal::{Address, AttributeId, Class, Datagram, Gid, Grh, Guid, Lid, Mad, Method};
use madrigal_device::driver::{OpenRings, Rings};
use madrigal_gsi::rmpp;

use crate::input::Input;
use crate::relay::Meddler;
use crate::{Target, responses, virtual_lab};

pub const TARGET: Target = Target {
    name: "requests",
    check,
    seeds,
    // The headers of SA requests, and of a Set by SMP.
    words: "\x01\x03\x02\x01|\x01\x03\x02\x02|\x01\x03\x02\x12|\x01\x03\x02\x15|\x01\x01\x01\x02",
};

const SM_LID: Lid = Lid(8);

/// What may happen to the fabric before a step.
const EVENTS: [&[&str]; 4] = [
    &["link-down", "spine", "149"],
    &["link-down", "gate", "8"],
    &["redirect", "spine"],
    &["heal"],
];

fn check(input: &[u8]) {
    let (mut input, fabric) = (Input(input), virtual_lab());
    let port = fabric.port().unwrap();
    let mut rings = port.open_rings().unwrap();
    let mut unanswered = HashMap::new();
    while !input.is_empty() {
        let [lid_high, lid_low, qp, pkey, path_bits, gid, event, pause] = input.array();
        let mut address = Address::gsi(Lid(u16::from_be_bytes([lid_high, lid_low])));
        (address.qp, address.pkey_index, address.path_bits) = (qp.into(), pkey.into(), path_bits);
        let guid = Guid(0x00aa_0000_0000_0000 | u64::from(gid));
        address.grh = (gid != 0).then(|| Grh::new(Gid::new(Gid::DEFAULT_PREFIX, guid)));
        let request = Datagram::new(address, Mad::from_bytes(input.array()));
        if let Some(words) = EVENTS.get(usize::from(event.wrapping_sub(1))) {
            fabric.control(words).unwrap();
        }
        *unanswered.entry(identity(&request.mad)).or_insert(0) += 1;
        assert!(rings.send.push(&request));
        rings.driver.transmit(rings.send.publish()).unwrap();
        fabric.sleep(Duration::from_millis(20) * pause.into());
        check_answers(&mut rings, &mut unanswered);
    }
    // However it was configured, the device can still be described.
    port.query().and(port.gids()).and(port.pkeys()).unwrap();
}

fn identity(mad: &Mad) -> (Class, u32) {
    (mad.class(), mad.tid() as u32)
}

/// Only what was asked is answered, and but for RMPP only once.
fn check_answers(rings: &mut Rings, unanswered: &mut HashMap<(Class, u32), u32>) {
    let mut answer = Datagram::default();
    rings.receive.refresh().unwrap();
    while rings.receive.pop(&mut answer) {
        let mad = &answer.mad;
        assert_eq!(mad.base_version(), Mad::BASE_VERSION);
        let left = unanswered.get_mut(&identity(mad)).expect("it was asked");
        if !rmpp::is_active(mad) {
            assert_eq!(mad.kind(), Kind::Response, "the client listens for nothing");
            *left = left.checked_sub(1).expect("one answer to a request");
        }
    }
    rings.receive.release();
}

fn step(Datagram { mad, address, .. }: &Datagram) -> Vec<u8> {
    let [high, low] = address.lid.0.to_be_bytes();
    [
        &[high, low, address.qp as u8, 0, 0, 0, 0, 0],
        &mad.bytes()[..],
    ]
    .concat()
}

impl Meddler for Vec<Datagram> {
    fn sent(&mut self, request: &Datagram) {
        self.push(*request);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds: Vec<Vec<u8>> = Vec::new();
    for &errand in responses::ERRANDS {
        let sent = Arc::new(Mutex::new(Vec::new()));
        responses::run(errand, sent.clone());
        let sent = sent.lock().unwrap();
        let rows = sent.chunks(3).take(6);
        seeds.extend(rows.map(|row| row.iter().flat_map(step).collect()));
    }
    let ask = |address, class, methods: [Method; 2], attribute| {
        let mads = methods.map(|method| Mad::new(class, method, AttributeId(attribute)));
        mads.map(|mad| step(&Datagram::new(address, mad))).concat()
    };
    for attribute in (0x10..=0x20).chain([0xff90]) {
        let (switch, methods) = (Address::smi(Lid(1)), [Method::SET, Method::GET]);
        seeds.push(ask(switch, Class::SUBNET, methods, attribute));
    }
    for attribute in (0x11..=0x20).chain(0x30..=0x35).chain([0xf3]) {
        let (sa, methods) = (Address::gsi(SM_LID), [Method::GET, Method::GET_TABLE]);
        seeds.push(ask(sa, Class::SUBNET_ADMIN, methods, attribute));
    }
    let mut subscribe = Mad::new(Class::SUBNET_ADMIN, Method::SET, AttributeId::INFORM_INFO);
    *subscribe.data_as_mut() = InformInfo::all_generic();
    subscribe.data_as_mut::<InformInfo>().set_subscribe(1);
    let subscribe = step(&Datagram::new(Address::gsi(SM_LID), subscribe));
    seeds.push([&subscribe[..], &[0, 0, 0, 0, 0, 0, 2, 200]].concat());
    seeds
}
