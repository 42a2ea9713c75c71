//! A forked child is refused the handles that it inherits, and its parent is unharmed.
//!
//! This is a program of its own, with one test, so that no other test's thread runs at the fork.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use madrigal::verbs::{
    AddressVector, Capacity, GRH_BYTES, SendRequest, Transport, VerbsError, Wait,
};
use madrigal::wire::{InformInfo, NodeInfo};
use madrigal::{
    Address, Class, DeviceError, Disposition, DriverChoice, ErrorKind, Gsi, Lid, Options, Provider,
    Request, RequestError, SaClient, SaError, Simulator,
};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, alarm, fork};

const PATIENCE: Duration = Duration::from_secs(60);

/// Gives the child `handles` to use and drop, and gives the parent's back once it has exited.
fn in_child<T>(handles: T, check: impl FnOnce(T)) -> T {
    // SAFETY: the child takes no lock of the parent's other threads, and glibc's allocator is
    // usable after a fork.
    match unsafe { fork() }.unwrap() {
        ForkResult::Child => {
            alarm::set(120);
            let outcome = catch_unwind(AssertUnwindSafe(|| check(handles)));
            std::process::exit(outcome.is_err().into())
        }
        ForkResult::Parent { child } => {
            assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
            handles
        }
    }
}

fn open(provider: &Provider) -> Gsi {
    let options = Options::default().timeout(PATIENCE);
    Gsi::open_with(&[provider.default_port().unwrap()], options).unwrap()
}

fn is_forked(error: &RequestError) -> bool {
    matches!(error.kind(), ErrorKind::Port(DeviceError::Forked))
}

fn dispatchers(provider: &Provider) {
    let request = Request::get::<NodeInfo>(Lid(2));
    let gsi = open(provider);
    let client = gsi.client().unwrap();
    let mut batch = client.batch();
    batch.push((), &request);
    batch.flush();
    let (_, client, mut batch) = in_child((gsi, client, batch), |(gsi, client, mut batch)| {
        assert!(is_forked(&client.request(&request).unwrap_err()));
        assert!(is_forked(&batch.next_result().unwrap().1.unwrap_err()));
        assert!(is_forked(
            client.request_all(std::slice::from_ref(&request))[0]
                .as_ref()
                .unwrap_err()
        ));
        assert!(matches!(gsi.ports()[0].query(), Err(DeviceError::Forked)));
        assert!(gsi.client().is_err());
        drop((gsi, client, batch));
        open(provider).client().unwrap().request(&request).unwrap();
    });
    batch.next_result().unwrap().1.unwrap();
    client.request(&request).unwrap();

    // The child has no callback thread to wait for, and the class stays the parent's.
    let serve = |gsi: &Gsi| {
        let registrar = gsi.register(Class(0x0d)).responder();
        registrar.on_receive(|_| Disposition::Completed)
    };
    let registration = serve(client.gsi()).unwrap();
    drop(batch);
    let (client, _registration) = in_child((client, registration), drop);
    assert!(serve(&open(provider)).is_err());
    client.request(&request).unwrap();
}

/// The other thread holds the dispatcher's lock for much of the time, and so at some of the forks.
fn while_another_thread_works(provider: &Provider) {
    let request = Request::get::<NodeInfo>(Lid(2));
    let client = open(provider).client().unwrap();
    let subscription = SaClient::new(&client).unwrap();
    let subscription = subscription
        .subscribe(&[InformInfo::all_generic()])
        .unwrap();
    let mut handles = (client.batch(), subscription, client.request_async(&request));
    handles.0.push((), &request);
    let busy = client.gsi().client().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !busy.was_cut_short() {
                busy.request_all(&vec![request.clone(); 256]);
            }
        });
        for _ in 0..30 {
            handles = in_child(handles, |(mut batch, mut subscription, future)| {
                assert!(is_forked(&batch.next_result().unwrap().1.unwrap_err()));
                let polled = pin!(future).poll(&mut Context::from_waker(Waker::noop()));
                assert!(matches!(polled, Poll::Ready(Err(error)) if is_forked(&error)));
                let (sender, results) = std::sync::mpsc::channel();
                client.request_with(&request, move |result| sender.send(result).unwrap());
                assert!(is_forked(&results.recv().unwrap().unwrap_err()));
                let notice = subscription.next_timeout(PATIENCE);
                assert!(matches!(notice, Err(SaError::Port(DeviceError::Forked))));
                assert_eq!(client.gsi().statistics().sent, 0);
                client.stop();
            });
        }
        busy.stop();
        handles.1.renew().unwrap();
    });
    client.request(&request).unwrap();
}

fn verbs(provider: &Provider) {
    let port = provider.default_port().unwrap();
    let context = port.device().verbs().unwrap();
    let domain = context.protection_domain().unwrap();
    let queue = context.completion_queue(8).unwrap();
    let pair = domain
        .queue_pair(Transport::Datagram, Capacity::new(4, 4), &queue, &queue)
        .unwrap();
    pair.activate_datagram(port.number(), 0, 0x1234).unwrap();
    pair.post_receive(1, domain.buffer(GRH_BYTES + 8).unwrap())
        .unwrap();
    let itself = AddressVector::new(port.number(), &Address::gsi(port.query().unwrap().lid));
    let handle = domain.address_handle(&itself).unwrap();
    let send = SendRequest::datagram(2, domain.buffer(8).unwrap(), &handle, pair.number(), 0x1234);

    let mut kept = domain.buffer(8).unwrap();
    kept.fill(7);

    let handles = (pair, queue, send, (port, context, domain, handle));
    let (pair, queue, send, _) = in_child(handles, |(pair, queue, send, _parents)| {
        assert_eq!(kept[..], [0; 8]);
        let errors = [
            pair.post_send(send).unwrap_err().error,
            pair.state().unwrap_err(),
            queue.poll(&mut Vec::new(), 1).unwrap_err(),
            queue.wait_notified(Wait::FOREVER).unwrap_err(),
        ];
        for error in errors {
            assert!(matches!(error, VerbsError::Device(DeviceError::Forked)));
        }
    });
    assert_eq!(kept[..], [7; 8]);
    pair.post_send(send).unwrap();
    let mut done = Vec::new();
    while done.len() < 2 {
        queue.wait(&mut done, 2, PATIENCE).unwrap();
    }
    assert!(done.iter().all(|completion| completion.is_ok()));
}

#[test]
fn a_child_is_refused_and_its_parent_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("fabric");
    let _fabric = Simulator::builder()
        .socket(&socket)
        .start("fat-tree:4")
        .unwrap();
    let provider = Provider::simulator(&socket);
    for driver in [DriverChoice::Umad, DriverChoice::Bypass] {
        dispatchers(&provider.clone().using(driver));
    }
    while_another_thread_works(&provider);
    verbs(&provider);
}
