//! Our RMPP, against the kernel's (`programs/kernel-rmpp.c`) and against itself.
//!
//! Throughout, a size of 0 means one packet without RMPP.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use madrigal::{AttributeId, Disposition, Gsi, Method, Registration, Status};

use super::own_class;
use crate::{Lab, Process, Role, Suite, say, tests, wait_for_end};

pub const SUITE: Suite = Suite {
    name: "rmpp",
    tests: tests![
        we_send_the_kernel_a_mebibyte: [Peer, Kernel, Program(KERNEL)],
        the_kernel_sends_us_a_mebibyte: [Peer, Kernel, Program(KERNEL)],
        we_ask_the_kernel_in_every_shape: [Peer, Kernel, Program(KERNEL)],
        the_kernel_asks_us_in_every_shape: [Peer, Kernel, Program(KERNEL)],
        we_ask_ourselves_in_every_shape: [Peer],
        a_responder_to_sets_alone_hears_acknowledgements: [Peer, Writes, Kernel, Program(KERNEL)],
        we_set_and_are_answered_by_rmpp: [Peer, Writes],
        a_slow_response_is_awaited_as_long_as_its_request_says: [Peer],
    ],
    roles: &[RESPONDER],
    rows: &[],
};

const KERNEL: &str = "kernel-rmpp";
const ATTRIBUTE: AttributeId = AttributeId(0xff10);
const MEBIBYTE: usize = 1 << 20;

/// Sizes of a request and its response. A segment holds 216 bytes, and Linux's window is 64.
const SHAPES: [(usize, usize); 6] = [
    (1, 0),
    (216, 217),
    (217, 0),
    (0, 216 * 65),
    (216 * 66, 0),
    (30_000, 30_001),
];

/// As `kernel-rmpp answer`, for the method with the number of a second argument. A third delays
/// the response by that many milliseconds.
const RESPONDER: Role = Role {
    name: "rmpp-responder",
    run: |lab, arguments| {
        let delay = arguments.get(2).map_or(Ok(0), |it| it.parse())?;
        let (size, delay) = (arguments[0].parse()?, Duration::from_millis(delay));
        let method = Method(arguments[1].parse()?);
        let _responder = respond(&lab.gsi()?, method, size, delay, say)?;
        say("ready");
        wait_for_end()
    },
};

fn message(size: usize) -> Vec<u8> {
    let byte = |at: usize| (((at + size) % 251) ^ (at >> 12)) as u8;
    (0..size).map(byte).collect()
}

/// The size of what was received, if every byte of it is right.
fn checked_size(is_rmpp: bool, data: &[u8]) -> usize {
    let data = if is_rmpp { data } else { &[] };
    assert!(data == message(data.len()), "the message is damaged");
    data.len()
}

/// Answers with `size` bytes, having told `received` the size of the request.
fn respond(
    gsi: &Gsi,
    method: Method,
    size: usize,
    delay: Duration,
    received: impl Fn(usize) + Send + 'static,
) -> Result<Registration> {
    let registrar = own_class::register(gsi).method(method).rmpp();
    Ok(registrar.on_receive(move |request| {
        received(checked_size(request.is_rmpp(), request.data()));
        std::thread::sleep(delay);
        request.mad_mut().make_response(Status::OK);
        let sent = match size {
            0 => request.reply(),
            _ => request.reply_with(message(size)),
        };
        sent.expect("the response is taken");
        Disposition::Completed
    })?)
}

/// Makes one exchange with a responder that has just been started.
fn ask(lab: &Lab, responder: Process, (asked, answered): (usize, usize)) -> Result<()> {
    eprintln!("a request of {asked} bytes, and a response of {answered}");
    let (mut responder, client) = (responder.ready()?, lab.gsi()?.client()?);
    let mut request = own_class::get(lab.remote()?, ATTRIBUTE);
    if asked != 0 {
        request = request.payload(message(asked));
    }
    let response = client.request(&request)?;
    assert_eq!(checked_size(response.is_rmpp(), response.data()), answered);
    responder.expect(&asked.to_string())?;
    responder.finish().map(drop)
}

fn ask_the_kernel(lab: &Lab, shape: (usize, usize)) -> Result<()> {
    let responder = lab.start_program(KERNEL, &["answer", &shape.1.to_string()])?;
    ask(lab, responder, shape)
}

fn answer_the_kernel(lab: &Lab, method: Method, (asked, answered): (usize, usize)) -> Result<()> {
    eprintln!("a request of {asked} bytes, and a response of {answered}");
    let (tell, sizes) = mpsc::channel();
    let tell = move |size| _ = tell.send(size);
    let _responder = respond(&lab.gsi()?, method, answered, Duration::ZERO, tell)?;
    let verb = if method == Method::SET { "set" } else { "get" };
    let mut requester = lab.start_program(KERNEL, &[verb, &asked.to_string()])?;
    requester.expect(&answered.to_string())?;
    assert_eq!(sizes.try_iter().collect::<Vec<_>>(), [asked]);
    requester.finish().map(drop)
}

fn we_send_the_kernel_a_mebibyte(lab: &Lab) -> Result<()> {
    ask_the_kernel(lab, (MEBIBYTE, 1000))
}

fn the_kernel_sends_us_a_mebibyte(lab: &Lab) -> Result<()> {
    ask_the_kernel(lab, (0, MEBIBYTE))
}

fn we_ask_the_kernel_in_every_shape(lab: &Lab) -> Result<()> {
    SHAPES.iter().try_for_each(|it| ask_the_kernel(lab, *it))
}

fn the_kernel_asks_us_in_every_shape(lab: &Lab) -> Result<()> {
    let mut shapes = SHAPES.into_iter();
    shapes.try_for_each(|shape| answer_the_kernel(lab, Method::GET, shape))
}

fn we_ask_ourselves_in_every_shape(lab: &Lab) -> Result<()> {
    let mut shapes = SHAPES.into_iter();
    shapes.try_for_each(|it| ask(lab, lab.start(&RESPONDER, &[&it.1.to_string(), "1"])?, it))
}

/// The acknowledgements of a GetResp are Gets, whatever it answers.
fn a_responder_to_sets_alone_hears_acknowledgements(lab: &Lab) -> Result<()> {
    answer_the_kernel(lab, Method::SET, (1000, 30_000))
}

fn we_set_and_are_answered_by_rmpp(lab: &Lab) -> Result<()> {
    let responder = lab.start(&RESPONDER, &["1000", "2"])?.ready()?;
    let mut request = own_class::get(lab.remote()?, ATTRIBUTE);
    request.mad_mut().set_method(Method::SET);
    let response = lab.gsi()?.client()?.request(&request)?;
    assert_eq!(response.data(), message(1000));
    responder.finish().map(drop)
}

fn a_slow_response_is_awaited_as_long_as_its_request_says(lab: &Lab) -> Result<()> {
    let responder = lab.start(&RESPONDER, &["0", "1", "1000"])?.ready()?;
    let hasty = lab.options().timeout(Duration::from_millis(50));
    let client = Gsi::open_with(&[lab.port()?], hasty)?.client()?;
    let request = own_class::get(lab.remote()?, ATTRIBUTE).payload(message(1000));
    client.request(&request.timeout(Duration::from_secs(3)))?;
    responder.finish().map(drop)
}
