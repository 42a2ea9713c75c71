//! The typed clients and the sweeps, on a fabric whose true answers the input falsifies.
//!
//! An input is the number of an errand, and then lies of four bytes each.

use std::sync::{Arc, Mutex};

use madrigal::sweep::{CounterSweep, discover, inventory};
use madrigal::wire::*;
use madrigal::{
    BaseboardClient, Client, Counter, Datagram, Gsi, Lid, Mad, PerfClient, SaClient, VendorClient,
};

use crate::input::Input;
use crate::relay::{self, Meddler};
use crate::{Target, assert_printable, lab, topology, views, virtual_lab};

pub const TARGET: Target = Target {
    name: "responses",
    check,
    seeds,
    // Busy, redirect, and an RMPP STOP and ABORT.
    words: "\x01\0\x05\x01|\x01\0\x05\x02|\x01\0\x19\x03|\x01\0\x19\x04",
};

/// No lie about so small a fabric may keep a client asking for longer.
const MOST_REQUESTS: usize = 50_000;

const NODE: Lid = Lid(1);

type Errand = fn(&Client) -> Result<(), Box<dyn std::error::Error>>;

pub const ERRANDS: &[Errand] = &[
    |client| {
        let found = discover(client)?;
        found.problems.iter().for_each(assert_printable);
        topology::check_graph(&found.topology);
        CounterSweep::new(&found.topology).run(client)?;
        Ok(())
    },
    |client| {
        let fabric = lab();
        let rows = CounterSweep::new(&fabric).run(client)?;
        assert_eq!(rows.len(), 2 * fabric.link_count());
        Ok(())
    },
    |client| {
        let fabric = lab();
        let rows = inventory(client, &fabric)?;
        assert_eq!(rows.len(), fabric.node_count());
        assert_printable(format!("{rows:?}"));
        Ok(())
    },
    |client| {
        let perf = PerfClient::new(client);
        assert_printable(format!("{:?}", perf.counters(NODE, 3)?));
        Ok(perf.reset(NODE, 3, Counter::PortXmitData)?)
    },
    |client| read_vpd(BaseboardClient::new(client)),
    |client| read_vpd(BaseboardClient::new(client).with_dialect(Dialect::GetSet)),
    |client| read_registers(VendorClient::new(client)),
    |client| read_registers(VendorClient::new(client).with_attribute(CrAttribute::InfiniHost)),
    |client| {
        let sa = SaClient::new(client)?;
        assert_printable(format!("{:?}", sa.nodes()?));
        Ok(sa.links().map(drop)?)
    },
    |client| {
        let sa = SaClient::new(client)?;
        sa.class_port_info()?;
        assert_printable(format!("{:?}", sa.path(NODE, Lid(4))?));
        Ok(sa.table(&PathRecord::query().slid(NODE)).map(drop)?)
    },
    |client| {
        let (sa, mut service) = (SaClient::new(client)?, ServiceRecord::default());
        service.set_gid(client.gsi().ports()[0].gid(0)?);
        service.set_lease(2);
        service.set_p_key(0xffff);
        sa.register_service(&service)?;
        assert_printable(format!("{:?}", sa.services()?));
        Ok(sa.unregister_service(&service)?)
    },
];

fn read_vpd(baseboard: BaseboardClient) -> Result<(), Box<dyn std::error::Error>> {
    let serial: SerialNumber = baseboard.record(NODE)?;
    assert_printable(format!("<{}>", serial.text()));
    assert_eq!(baseboard.read(NODE, VpdDevice::MODULE, 0, 200)?.len(), 200);
    assert_printable(format!("{:?}", baseboard.record::<ChassisRecord>(NODE)?));
    baseboard.set_key_info(NODE, &baseboard.key_info(NODE)?)?;
    Ok(baseboard.write(NODE, VpdDevice::MODULE, 8, &[7; 190])?)
}

fn read_registers(vendor: VendorClient) -> Result<(), Box<dyn std::error::Error>> {
    const IDENTITY: u32 = 0xf0014;
    assert_printable(vendor.general_info(NODE)?.firmware());
    assert_eq!(vendor.read_list(NODE, &[IDENTITY; 30])?.len(), 30);
    vendor.write_masked(NODE, &[(IDENTITY, 1, 0xff)])?;
    vendor.write_block(NODE, 0x100, &[7; 60])?;
    assert_eq!(vendor.read_block(NODE, 0x100, 60)?.len(), 60);
    Ok(())
}

/// Runs an errand with `meddler` between the client and a new fabric.
pub fn run(errand: Errand, meddler: Arc<Mutex<dyn Meddler>>) {
    let port = relay::through(virtual_lab().port().unwrap(), meddler);
    let client = Gsi::open(&port).unwrap().client().unwrap();
    errand(&client).unwrap_or_else(assert_printable);
}

pub struct Liar {
    lies_about: fn(&Mad) -> bool,
    /// The number of the answer, the kind of lie, a place in the MAD and a value; the last first.
    lies: Vec<(usize, u8, u8, u8)>,
    /// Places and values that are written into every answer from now on.
    habits: Vec<(u8, u8)>,
    requests: usize,
    answers: usize,
}

impl Liar {
    /// Tells the lies of `input`, among the answers that it `lies_about`.
    pub fn new(mut input: Input, lies_about: fn(&Mad) -> bool) -> Arc<Mutex<Liar>> {
        let (mut lies, mut answer) = (Vec::new(), 0);
        while !input.is_empty() {
            let [later, kind, place, value] = input.array();
            answer += usize::from(later);
            lies.push((answer, kind, place, value));
        }
        lies.reverse();
        Arc::new(Mutex::new(Liar {
            lies_about,
            lies,
            habits: Vec::new(),
            requests: 0,
            answers: 0,
        }))
    }
}

impl Meddler for Liar {
    fn sent(&mut self, _: &Datagram) {
        self.requests += 1;
        assert!(self.requests < MOST_REQUESTS, "the client never gives up");
    }

    fn received(&mut self, answer: &mut Datagram) -> usize {
        if !(self.lies_about)(&answer.mad) {
            return 1;
        }
        self.answers += 1;
        let (bytes, mut copies) = (answer.mad.bytes_mut(), 1);
        while let Some((_, kind, place, value)) = self.lies.pop_if(|lie| lie.0 <= self.answers) {
            match kind % 8 {
                4 | 5 => self.habits.push((place, value)),
                6 => copies = usize::from(value % 4),
                7 => answer.address.lid = Lid(u16::from_be_bytes([place, value])),
                _ => bytes[usize::from(place)] = value,
            }
        }
        for &(place, value) in &self.habits {
            bytes[usize::from(place)] = value;
        }
        copies
    }
}

fn check(input: &[u8]) {
    let mut input = Input(input);
    let Some(&errand) = ERRANDS.get(usize::from(input.byte())) else {
        return views::check(&Mad::from_bytes(input.array()));
    };
    run(errand, Liar::new(input, |_| true));
}

fn seeds() -> Vec<Vec<u8>> {
    let errands = (0..ERRANDS.len() as u8).map(|errand| vec![errand, 2, 0, 70, 1, 1, 6, 0, 2]);
    errands.chain([vec![0xff; 1 + Mad::SIZE]]).collect()
}
