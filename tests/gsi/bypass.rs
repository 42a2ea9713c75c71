//! The bypass driver on the simulator's verbs, and its fallback.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use madrigal::verbs::{AddressVector, Capacity, SendRequest, Transport};
use madrigal::wire::{NodeInfo, PortCounters};
use madrigal::{
    Address, AttributeId, Class, Client, DeviceError, DriverChoice, ErrorKind, Gsi, Lid, Mad,
    Method, Options, Provider, Request, SaClient, Simulator, Status, Verdict,
};

pub const CLASS: Class = Class(0x0b);
const TIMEOUT: Duration = Duration::from_millis(10);

pub fn virtual_fabric() -> Simulator {
    let builder = Simulator::builder().virtual_time();
    builder.start("fat-tree:16").unwrap()
}

fn provider(fabric: &Simulator, lid: u16, driver: DriverChoice) -> Provider {
    let provider = Provider::with_driver(fabric.driver_on(lid).like_an_adapter());
    provider.using(driver)
}

pub fn open(fabric: &Simulator, lid: u16, driver: DriverChoice, options: Options) -> Gsi {
    let port = provider(fabric, lid, driver).default_port().unwrap();
    Gsi::open_with(&[port], options).unwrap()
}

fn client(fabric: &Simulator, driver: DriverChoice, retries: u8) -> Client {
    let options = Options::default().timeout(TIMEOUT).retries(retries);
    open(fabric, 1, driver, options).client().unwrap()
}

/// A request that has `number` at both ends, or only at its start if that is even.
pub fn numbered(to: impl Into<Address>, method: Method, number: u32) -> Request {
    let mut mad = Mad::ZERO;
    mad.bytes_mut()[..4].copy_from_slice(&[1, CLASS.0, 1, method.0]);
    mad.set_attribute_id(AttributeId(0x20));
    mad.bytes_mut()[32..36].copy_from_slice(&number.to_be_bytes());
    mad.bytes_mut()[252..].copy_from_slice(&(number % 2 * number).to_be_bytes());
    Request::new(to.into(), mad)
}

pub fn echo(mad: &mut Mad) -> Verdict {
    mad.make_response(Status::OK);
    Verdict::Reply
}

/// Puts an echo on a node, and gives the requests that it has carried out.
fn add_echo(fabric: &Simulator, lid: u16) -> Arc<Mutex<Vec<Mad>>> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let agent = move |mad: &mut Mad| {
        log.lock().unwrap().push(*mad);
        echo(mad)
    };
    fabric.add_agent(lid, CLASS, agent).unwrap();
    seen
}

/// Has `count` requests echoed, many at a time.
pub fn exchange(client: &Client, to: Address, count: u32) {
    // Three in a row, so that a slot's long MAD is followed by a short one in the next lap.
    let request = |number: u32| numbered(to, Method::GET, number / 3);
    let mut answered = 0;
    client.stream((0..count).map(|it| (it, request(it))), |number, result| {
        assert_eq!(result.unwrap().data(), request(number).mad().data());
        answered += 1;
    });
    assert_eq!(answered, count);
}

/// Sent and received.
pub fn bypassed(gsi: &Gsi) -> (u64, u64) {
    let statistics = gsi.statistics();
    (statistics.sent_by_bypass, statistics.received_by_bypass)
}

fn set(client: &Client, number: u32) {
    let request = numbered(Address::gsi(Lid(2)), Method::SET, number);
    client.request(&request).unwrap();
}

#[test]
fn mads_cross_whole_lap_after_lap_of_the_rings() {
    for fabric in [virtual_fabric(), Simulator::start("fat-tree:16").unwrap()] {
        add_echo(&fabric, 2);
        let options = Options::default()
            .window(512, 512)
            .timeout(Duration::from_secs(60));
        let gsi = open(&fabric, 1, DriverChoice::Bypass, options);
        exchange(&gsi.client().unwrap(), Address::gsi(Lid(2)), 5000);
        assert_eq!(bypassed(&gsi), (5000, 5000));
    }
}

#[test]
fn smps_and_subnet_administration_keep_to_the_kernel_beside_the_rest() {
    let fabric = virtual_fabric();
    let client = client(&fabric, DriverChoice::Bypass, 0);
    let request = |number: u16| match (Lid(1 + number % 16), number % 3) {
        (lid, 0) => Request::get::<NodeInfo>(Address::smi(lid)),
        (lid, _) => Request::get::<PortCounters>(lid).modifier(0),
    };
    let requests: Vec<_> = (0..3000).map(request).collect();
    let results = client.request_all(&requests);
    assert!(
        results
            .iter()
            .all(|it| !it.as_ref().is_err_and(|it| it.is_silence()))
    );
    assert!(SaClient::new(&client).unwrap().nodes().unwrap().len() > 16);
    assert_eq!(bypassed(client.gsi()), (2000, 2000));
}

#[test]
fn auto_moves_to_bypass_after_one_harmless_get() {
    let fabric = virtual_fabric();
    let (seen, client) = (add_echo(&fabric, 2), client(&fabric, DriverChoice::Auto, 0));
    for number in 0..10 {
        let request = numbered(Address::gsi(Lid(2)), Method::SET, number);
        client.request(&request.key(77)).unwrap();
    }
    assert_eq!(bypassed(client.gsi()), (6, 6));
    let seen = seen.lock().unwrap();
    let gets: Vec<_> = seen
        .iter()
        .filter(|mad| mad.method() == Method::GET)
        .collect();
    assert_eq!((seen.len(), gets.len()), (11, 1));
    assert_eq!(
        (gets[0].attribute_id(), gets[0].key()),
        (AttributeId::CLASS_PORT_INFO, 77)
    );
    let statistics = client.gsi().statistics();
    assert_eq!((statistics.stray, statistics.malformed), (0, 0));
}

#[test]
fn a_node_that_answers_only_qp_1_loses_no_request_and_no_time_and_no_set_runs_twice() {
    let fabric = virtual_fabric();
    fabric.control(&["only-qp1", "2"]).unwrap();
    let (seen, auto) = (add_echo(&fabric, 2), client(&fabric, DriverChoice::Auto, 0));
    (0..100).for_each(|number| set(&auto, number));
    assert_eq!(
        (seen.lock().unwrap().len(), bypassed(auto.gsi())),
        (101, (0, 0))
    );
    assert_eq!(fabric.elapsed().unwrap(), Duration::ZERO);

    let request = numbered(Address::gsi(Lid(2)), Method::GET, 0);
    let forced = client(&fabric, DriverChoice::Bypass, 0).request(&request);
    assert!(forced.unwrap_err().is_silence());
}

#[test]
fn a_node_that_changes_is_retried_by_the_kernel_and_probed_again_later() {
    let fabric = virtual_fabric();
    let (_, client) = (add_echo(&fabric, 2), client(&fabric, DriverChoice::Auto, 1));
    (0..5).for_each(|number| set(&client, number));
    fabric.control(&["only-qp1", "2"]).unwrap();
    (0..20).for_each(|number| set(&client, number));
    assert_eq!(
        (bypassed(client.gsi()), client.gsi().statistics().timeouts),
        ((2, 1), 1)
    );
    fabric.heal().unwrap();
    fabric.sleep(Duration::from_secs(1));
    (0..3).for_each(|number| set(&client, number));
    assert_eq!(bypassed(client.gsi()), (4, 3));
}

#[test]
fn a_dead_node_takes_as_many_tries_and_as_long_as_by_umad() {
    let cost = |driver| {
        let fabric = virtual_fabric();
        fabric.silence(2).unwrap();
        let request = numbered(Address::gsi(Lid(2)), Method::GET, 0);
        let error = client(&fabric, driver, 7).request(&request).unwrap_err();
        (error.tries(), fabric.elapsed().unwrap())
    };
    assert_eq!(cost(DriverChoice::Auto), cost(DriverChoice::Umad));
}

#[test]
fn auto_gives_every_answer_on_a_fabric_that_loses_repeats_and_reorders() {
    let fabric = virtual_fabric();
    add_echo(&fabric, 2);
    fabric.set_loss(0.02).unwrap();
    fabric.set_duplication(0.1).unwrap();
    fabric.set_reordering(0.2, TIMEOUT / 2).unwrap();
    for driver in [DriverChoice::Auto, DriverChoice::Bypass] {
        let client = client(&fabric, driver, 8);
        exchange(&client, Address::gsi(Lid(2)), 3000);
        assert_ne!(bypassed(client.gsi()).1, 0);
    }
}

#[test]
fn without_the_privilege_auto_stays_on_umad_and_bypass_gives_the_remedy() {
    let fabric = virtual_fabric();
    add_echo(&fabric, 2);
    fabric.control(&["deny-raw", "1"]).unwrap();
    let client = client(&fabric, DriverChoice::Auto, 0);
    exchange(&client, Address::gsi(Lid(2)), 2000);
    assert_eq!(bypassed(client.gsi()), (0, 0));

    let [auto, forced] =
        [DriverChoice::Auto, DriverChoice::Bypass].map(|it| provider(&fabric, 1, it));
    let why = auto
        .check_bypass(&auto.default_port().unwrap())
        .unwrap_err();
    let refusal = Gsi::open(&forced.default_port().unwrap()).unwrap_err();
    for text in [why.to_string(), refusal.to_string()] {
        assert!(
            text.contains("CAP_NET_RAW") && text.contains("setcap"),
            "{text}"
        );
    }
}

#[test]
fn two_programs_on_a_port_never_send_the_same_tid() {
    let fabric = virtual_fabric();
    let seen = add_echo(&fabric, 2);
    let clients = [(); 2].map(|()| client(&fabric, DriverChoice::Bypass, 0));
    clients.iter().for_each(|client| set(client, 1));
    let seen = seen.lock().unwrap();
    assert_eq!(seen[0].tid() as u32, seen[1].tid() as u32);
    assert_ne!(seen[0].tid(), seen[1].tid());
}

#[test]
fn a_short_long_or_foreign_datagram_is_dropped_and_harms_nothing() {
    let fabric = virtual_fabric();
    let options = Options::default().timeout(TIMEOUT).retries(0);
    let gsi = open(&fabric, 1, DriverChoice::Bypass, options);
    let context = fabric.port_on(2).unwrap().device().verbs().unwrap();
    let (domain, queue) = (
        context.protection_domain().unwrap(),
        context.completion_queue(16).unwrap(),
    );
    let peer = domain
        .queue_pair(Transport::Datagram, Capacity::new(8, 1), &queue, &queue)
        .unwrap();
    peer.activate_datagram(1, 0, Address::GSI_QKEY).unwrap();
    peer.post_receive(0, domain.buffer(296).unwrap()).unwrap();

    let mut to = Address::gsi(Lid(2));
    to.qp = peer.number();
    let mut batch = gsi.client().unwrap().batch();
    batch.push((), &numbered(to, Method::GET, 1));
    assert!(!batch.wait_for_result(TIMEOUT / 2));
    let mut asked = Vec::new();
    assert_eq!(queue.poll(&mut asked, 1).unwrap(), 1);
    let mut answer = Mad::from_bytes(asked[0].datagram().try_into().unwrap());
    answer.make_response(Status::OK);

    let back = domain
        .address_handle(&AddressVector::new(1, &Address::gsi(Lid(1))))
        .unwrap();
    let send = |mut mad: Mad, length: usize, stamp: u8| {
        mad.bytes_mut()[40] = stamp;
        let mut buffer = domain.buffer(4096).unwrap();
        buffer.set(mad.bytes());
        buffer.set_len(length);
        let qp = asked[0].sender(1).unwrap().1;
        peer.post_send(SendRequest::datagram(
            1,
            buffer,
            &back,
            qp,
            Address::GSI_QKEY,
        ))
        .unwrap();
    };
    for length in [0, 255, 257, 4096] {
        send(answer, length, 1);
    }
    let (mut foreign, mut smp) = (answer, answer);
    foreign.set_tid(answer.tid() ^ 1 << 48);
    smp.set_class(Class::SUBNET);
    send(foreign, 256, 2);
    send(smp, 256, 3);
    send(answer, 256, 4);
    assert_eq!(batch.next_result().unwrap().1.unwrap().mad().bytes()[40], 4);
    assert_eq!((gsi.statistics().malformed, bypassed(&gsi)), (5, (1, 1)));
}

#[test]
fn a_removal_fails_those_who_wait_on_the_queue_pair() {
    let fabric = Simulator::start("fat-tree:16").unwrap();
    fabric.silence(2).unwrap();
    let options = Options::default().timeout(Duration::from_secs(600));
    let client = open(&fabric, 1, DriverChoice::Bypass, options)
        .client()
        .unwrap();
    std::thread::scope(|scope| {
        let waiter =
            scope.spawn(|| client.request(&numbered(Address::gsi(Lid(2)), Method::GET, 0)));
        while fabric.statistics().unwrap().silenced == 0 {
            std::thread::yield_now();
        }
        fabric.remove_device(1).unwrap();
        let error = waiter.join().unwrap().unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Port(DeviceError::Removed)),
            "{error}"
        );
    });
}
