//! The whole stack on the model kernel.

use std::thread;
use std::time::{Duration, Instant};

use madrigal_device::DeviceError;
use madrigal_gsi::{Disposition, ErrorKind, Gsi, Request, RequestError, Response};
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method, PortCounters, Status};

use super::kernel::{Kernel, Packet};
use super::machine::Machine;

/// Makes a request, while `fabric` is called again and again to play the rest of the world.
fn exchange(request: &Request, mut fabric: impl FnMut(&Kernel)) -> Result<Response, RequestError> {
    let machine = Machine::new();
    let kernel = machine.add("mlx5_0", 0x100);
    let client = Gsi::open(&machine.provider().default_port().unwrap())
        .unwrap()
        .client()
        .unwrap();
    let request = request.clone();
    let (caller, start) = (
        thread::spawn(move || client.request(&request)),
        Instant::now(),
    );
    while !caller.is_finished() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "the request hangs"
        );
        fabric(&kernel);
        thread::sleep(Duration::from_millis(1));
    }
    caller.join().unwrap()
}

/// Delivers the answer to a request, unless the kernel has stopped waiting for it.
fn reply(kernel: &Kernel, mut packet: Packet, fill: impl FnOnce(&mut Mad)) {
    packet.mad.make_response(Status(0));
    fill(&mut packet.mad);
    kernel.arrive(&packet);
}

#[test]
fn a_request_succeeds_though_its_retry_came_before_the_kernels_timeout() {
    let request = Request::get::<PortCounters>(Lid(9))
        .timeout(Duration::from_millis(50))
        .retries(255);
    let mut has_lost_one = false;
    let response = exchange(&request, |kernel| {
        if has_lost_one {
            kernel
                .sent()
                .into_iter()
                .for_each(|sent| reply(kernel, sent, |mad| mad.bytes_mut()[100] = 42));
        } else if kernel.state().duplicates != 0 {
            assert_eq!(kernel.sent().len(), 1);
            kernel.time_out();
            has_lost_one = true;
        }
    });
    assert_eq!(response.unwrap().mad().bytes()[100], 42);
}

#[test]
fn a_table_arrives_over_rmpp_past_the_kernels_matching_of_responses() {
    const SEGMENTS: u32 = 5;
    let get_table = Mad::new(Class::SUBNET_ADMIN, Method::GET_TABLE, AttributeId(0x11));
    let request = Request::new(Lid(1), get_table).timeout(Duration::from_secs(30));
    let (mut tid, mut next) = (None, 1);
    let response = exchange(&request, |kernel| {
        for sent in kernel.sent() {
            assert_eq!(*tid.get_or_insert(sent.mad.tid()), sent.mad.tid());
            let window = u32::from_be_bytes(sent.mad.bytes()[32..36].try_into().unwrap());
            while next <= window.clamp(1, SEGMENTS) {
                let (flags, length) = match next {
                    1 => (3, SEGMENTS * 220),
                    SEGMENTS => (5, 220),
                    _ => (1, 0),
                };
                reply(kernel, sent.clone(), |mad| {
                    let header = [[1, 1, flags, 0], next.to_be_bytes(), length.to_be_bytes()];
                    mad.bytes_mut()[24..36].copy_from_slice(header.as_flattened());
                    mad.data_mut().fill(next as u8);
                });
                next += 1;
            }
        }
    });
    assert_eq!(
        response.unwrap().data(),
        [1, 2, 3, 4, 5].map(|byte| [byte; 200]).as_flattened()
    );
}

#[test]
fn a_plain_response_arrives_though_acknowledgements_have_ended_the_kernels_waits() {
    for segments in [1, 2, 5, 40] {
        let get = Mad::new(Class::SUBNET_ADMIN, Method::GET, AttributeId(0x11));
        let request = Request::new(Lid(1), get).payload(vec![7; 200 * segments as usize]);
        let patient = request.timeout(Duration::from_secs(10)).retries(3);
        let response = exchange(&patient, |kernel| {
            for sent in kernel.sent() {
                let segment = u32::from_be_bytes(sent.mad.bytes()[28..32].try_into().unwrap());
                let is_data = sent.mad.bytes()[25] == 1;
                if is_data && (segment % 8 == 1 || segment + 3 >= segments) {
                    let ack = [[1, 2, 1, 0], segment.to_be_bytes(), 64_u32.to_be_bytes()];
                    reply(kernel, sent.clone(), |mad| {
                        mad.bytes_mut()[24..36].copy_from_slice(ack.as_flattened());
                    });
                }
                if is_data && segment == segments {
                    assert_eq!(sent.timeout_ms(), 40_000);
                    reply(kernel, sent, |mad| mad.bytes_mut()[24..36].fill(0));
                }
            }
        });
        assert!(!response.unwrap().is_rmpp());
    }
}

#[test]
fn a_responder_to_sets_takes_the_gets_that_acknowledge_it_unless_they_are_taken() {
    let machine = Machine::new();
    let kernel = machine.add("mlx5_0", 0x100);
    let port = machine.provider().default_port().unwrap();
    let serve = |method| {
        let gsi = Gsi::open(&port).unwrap();
        let registrar = gsi.register(Class::SUBNET_ADMIN).method(method).rmpp();
        registrar.on_receive(|_| Disposition::Completed).unwrap()
    };
    let is_offered = |method| {
        let mad = Mad::new(Class::SUBNET_ADMIN, method, AttributeId(0x11));
        let header = [0; 64];
        kernel.arrive(&Packet { header, mad })
    };
    let sets = serve(Method::SET);
    assert!(is_offered(Method::GET) && !is_offered(Method::GET_TABLE));
    drop(sets);
    assert!(!is_offered(Method::GET));

    let _both = (serve(Method::GET), serve(Method::SET));
    assert!(is_offered(Method::SET));
}

#[test]
fn removal_fails_a_waiting_request_with_that_reason() {
    let request = Request::get::<PortCounters>(Lid(9)).timeout(Duration::from_secs(600));
    let error = exchange(&request, |kernel| {
        kernel.sent().iter().for_each(|_| kernel.remove())
    })
    .unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::Port(DeviceError::Removed)),
        "{error}"
    );
}
