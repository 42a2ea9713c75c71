//! The controller's bindings, callbacks and batches.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use madrigal::{
    AttributeId, Class, Controller, Destination, Lid, Method, Request, RequestError, Response,
    Status,
};

use crate::callers::{adding_client, check_sum, sum};
use crate::far_end::{CLASS, FarEnd, PATIENCE, mad};

const ATTRIBUTE: AttributeId = AttributeId(0x50);

fn results(
    controller: &Controller,
    class: Class,
) -> Receiver<(u64, Result<Response, RequestError>)> {
    let (sender, results) = mpsc::channel();
    controller.set_callback(class, ATTRIBUTE, move |context, result| {
        _ = sender.send((context, result))
    });
    results
}

#[test]
fn callbacks_can_be_replaced_while_threads_send_and_no_result_is_lost() {
    let controller = Controller::new(adding_client().gsi());
    let (binding, (sender, results)) = (controller.bind(CLASS).unwrap(), mpsc::channel());
    let replace = || {
        let sender = sender.clone();
        controller.set_callback(CLASS, ATTRIBUTE, move |n, result| {
            _ = sender.send((n, result))
        });
    };
    replace();
    thread::scope(|scope| {
        for thread in 0..4 {
            let binding = &binding;
            scope.spawn(move || {
                (thread * 500..(thread + 1) * 500).for_each(|n| binding.send(&sum(n), n).unwrap())
            });
        }
        let mut seen = [false; 2000];
        for _ in 0..2000 {
            replace();
            let (n, result) = results.recv_timeout(PATIENCE).unwrap();
            check_sum(n, &result.unwrap());
            assert!(!std::mem::replace(&mut seen[n as usize], true));
        }
    });
}

#[test]
fn a_replaced_callback_is_dropped_and_the_two_subnet_classes_are_one() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let controller = Controller::new(&gsi);
    let replaced = results(&controller, Class::SUBNET);
    let latest = results(&controller, Class::SUBNET_DIRECTED);
    assert_eq!(replaced.iter().count(), 0);
    let binding = controller.bind(Class::SUBNET).unwrap();
    for destination in [Lid(3).into(), Destination::directed(&[1]).unwrap()] {
        binding
            .send(
                &Request::new(destination, mad(Class::SUBNET, Method::GET, 0)),
                0,
            )
            .unwrap();
        far.answer(Status::OK);
        assert!(latest.recv_timeout(PATIENCE).unwrap().1.is_ok());
    }
}

#[test]
fn no_callback_runs_after_unbinding_or_after_the_controller_is_dropped() {
    let (mut far, gsi) = FarEnd::with_gsi();
    let controller = Controller::new(&gsi);
    let results = results(&controller, CLASS);
    let [unbound, orphaned] = [(); 2].map(|()| controller.bind(CLASS).unwrap());
    unbound.send(&sum(0), 0).unwrap();
    orphaned.send(&sum(1), 1).unwrap();
    drop(unbound);
    far.answer(Status::OK);
    let mut second = far.receive();
    far.settle();
    drop(controller);
    second.mad.make_response(Status::OK);
    far.send_datagram(&second);
    far.settle();
    assert_eq!(results.iter().count(), 0);
    assert!(orphaned.send(&sum(2), 2).is_err());
}

#[test]
fn two_controllers_share_nothing() {
    let client = adding_client();
    let first = Controller::new(client.gsi());
    let (binding, results) = (first.bind(CLASS).unwrap(), results(&first, CLASS));
    binding.send(&sum(5), 5).unwrap();
    let second = Controller::new(client.gsi());
    assert!(
        second.bind(CLASS).unwrap().send(&sum(6), 6).is_err(),
        "it has no callback"
    );
    drop(second);
    check_sum(5, &results.recv_timeout(PATIENCE).unwrap().1.unwrap());
}

#[test]
fn a_timeout_reaches_the_callback_as_an_error_not_as_a_mad() {
    let (_far, gsi) = FarEnd::with_gsi();
    let controller = Controller::new(&gsi);
    let (binding, results) = (controller.bind(CLASS).unwrap(), results(&controller, CLASS));
    binding
        .send(&sum(0).timeout(Duration::from_millis(1)), 9)
        .unwrap();
    let (context, result) = results.recv_timeout(PATIENCE).unwrap();
    assert!(context == 9 && result.unwrap_err().is_silence());
}

#[test]
fn a_batch_waits_for_every_request_and_gives_each_its_own_result_in_order() {
    let controller = Controller::new(adding_client().gsi());
    let mut requests: Vec<_> = (0..6000).map(sum).collect();
    requests[1] =
        Request::new(Lid(4000), mad(CLASS, Method::GET, 0)).timeout(Duration::from_millis(5));
    requests[2] = Request::new(Lid(0), mad(CLASS, Method::GET, 0));
    requests[3] = Request::new(Lid(1), mad(Class(0x0c), Method::GET, 0));
    let results = controller.bind(CLASS).unwrap().request_all(&requests);
    assert_eq!(results.len(), 6000);
    for (n, result) in (0..).zip(results) {
        match n {
            1 => assert_eq!(result.unwrap_err().tries(), 4),
            2 | 3 => assert_eq!(result.unwrap_err().tries(), 0),
            _ => check_sum(n, &result.unwrap()),
        }
    }
}
