//! A client or a simulator that abuses the shared memory or the socket.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use madrigal::wire::NodeInfo;
use madrigal::{Client, Lid, Options, Request, RequestError, Response};
use madrigal_device::ring::Channel;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::socket::{ATTACH, dial, hear, proxy, say};
use crate::*;

fn hasty() -> Options {
    Options::default().timeout(Duration::from_millis(5))
}

/// More than a ring holds, to 36 nodes. Every one must end.
fn ask_many(client: &Client) -> Vec<Result<Response, RequestError>> {
    let lids = (1..=36).cycle().take(1500);
    let requests: Vec<_> = lids
        .map(|lid| PerfClient::capabilities_request(Lid(lid)))
        .collect();
    let client = client.clone();
    in_time(move || client.request_all(&requests))
}

/// A client, and the memory that it shares with the simulator.
fn attach_exposed(place: &Neighbourhood) -> (Client, File) {
    let (sender, memory) = mpsc::channel();
    let socket = proxy(&place.socket, move |descriptors| {
        let path = format!("/proc/self/fd/{}", descriptors[0]);
        sender.send(File::options().write(true).open(path)).unwrap();
        descriptors.into()
    });
    let client = attach(socket, hasty()).unwrap();
    (client, memory.recv().unwrap().unwrap())
}

/// Both ends read what is scribbled, so this is a hostile client and a hostile simulator at once.
fn survives(scribble: impl Fn(&File, u64) + Sync) {
    let place = Neighbourhood::new();
    let (victim, memory) = attach_exposed(&place);
    let size = memory.metadata().unwrap().len();
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| ask_many(&victim));
        for _ in 0..20 {
            scribble(&memory, size);
            assert_served(&place.bystander);
        }
        asking.join().unwrap();
    });
    ask_many(&victim);
    drop(victim);
    place.assert_unharmed();
}

/// Each ring is its slots and then a page with its indices.
const INDEX_PAGE: u64 = 4096;

#[test]
fn noise_in_the_slots_costs_only_that_connection() {
    survives(|memory, size| {
        let mut noise = vec![0; (size / 2 - INDEX_PAGE) as usize];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        // Descriptors must look whole, or no slot would be read.
        noise.iter_mut().step_by(16).for_each(|byte| *byte &= 3);
        for ring in [0, size / 2] {
            memory.write_all_at(&noise, ring).unwrap();
        }
    });
}

#[test]
fn any_value_in_any_index_costs_only_that_connection() {
    let (tail, head, sleeping) = (0, 128, 256);
    std::thread::scope(|scope| {
        for (ring, word) in [1, 2]
            .into_iter()
            .flat_map(|n| [tail, head, sleeping].map(|w| (n, w)))
        {
            for value in [0, 700, u32::MAX] {
                let scribble = move |memory: &File, size| {
                    let place = ring * size / 2 - INDEX_PAGE + word;
                    memory.write_all_at(&value.to_ne_bytes(), place).unwrap();
                };
                scope.spawn(move || survives(scribble));
            }
        }
    });
}

#[test]
fn the_memory_cannot_be_resized_and_a_hole_in_it_costs_only_that_connection() {
    survives(|memory, size| {
        assert!(memory.set_len(size / 2).is_err() && memory.set_len(size * 2).is_err());
        let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        fallocate(memory, punch, 0, size as i64).unwrap();
    });
}

#[test]
fn a_simulator_that_hands_over_the_wrong_descriptors_is_refused() {
    let file = tempfile::tempfile().unwrap();
    let unsealed = File::from(memfd_create(c"unsealed", MFdFlags::MFD_CLOEXEC).unwrap());
    let rings = File::from(Channel::create().unwrap().1.memory);
    let read_only = File::open(format!("/proc/self/fd/{}", rings.as_raw_fd())).unwrap();
    for impostor in [&file, &unsealed] {
        impostor.set_len(rings.metadata().unwrap().len()).unwrap();
    }
    let [file, unsealed, read_only] = [&file, &unsealed, &read_only].map(File::as_raw_fd);
    let refusal = |swap: Box<dyn Fn([RawFd; 2]) -> Vec<RawFd> + Send + Sync>| {
        let place = Neighbourhood::new();
        let error = attach(proxy(&place.socket, swap), hasty()).unwrap_err();
        place.assert_unharmed();
        error.to_string()
    };
    for count in [0, 1, 3, 253] {
        let handed = refusal(Box::new(move |[memory, _]| vec![memory; count]));
        assert!(handed.contains("handed over no rings"), "{handed}");
    }
    for impostor in [file, unsealed] {
        assert!(refusal(Box::new(move |[_, bell]| vec![impostor, bell])).contains("not a sealed"));
    }
    assert!(refusal(Box::new(|[memory, bell]| vec![bell, memory])).contains("not a sealed"));
    assert!(refusal(Box::new(move |[_, bell]| vec![read_only, bell])).contains("map the rings"));
}

#[test]
fn a_doorbell_that_is_no_socket_ends_the_port() {
    let (place, rings) = (Neighbourhood::new(), Channel::create().unwrap());
    let socket = proxy(&place.socket, move |_| vec![rings.1.memory.as_raw_fd(); 2]);
    let error = in_time(|| {
        let client = attach(socket, patient()).map_err(|error| error.to_string())?;
        let request = Request::get::<NodeInfo>(Lid(1));
        client.request(&request).map_err(|error| error.to_string())
    });
    assert!(error.unwrap_err().contains("removed"));
    place.assert_unharmed();
}

#[test]
fn requests_time_out_although_the_simulator_takes_nothing_from_the_ring() {
    let (place, (_, deaf)) = (Neighbourhood::new(), Channel::create().unwrap());
    let (bell, _other_end) = UnixStream::pair().unwrap();
    let (kept, kept_bells) = mpsc::channel();
    let socket = proxy(&place.socket, move |[_, real_bell]| {
        // In a message that nobody reads, it stays open, and the simulator keeps the connection.
        let holder = UnixStream::pair().unwrap();
        say(&holder.0, b"bell", &[real_bell]).unwrap();
        kept.send(holder).unwrap();
        vec![deaf.memory.as_raw_fd(), bell.as_raw_fd()]
    });
    let client = attach(socket, hasty()).unwrap();
    for _ in 0..2 {
        let mut errors = ask_many(&client).into_iter().map(Result::unwrap_err);
        assert!(errors.all(|error| error.is_silence()));
    }
    drop((client, kept_bells));
    place.assert_unharmed();
}

#[test]
fn descriptors_from_a_client_are_closed_even_if_only_some_fit() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("fabric");
    let mut daemon = Command::new("sh");
    daemon.args(["-c", "ulimit -n 64 && exec \"$0\" fabric \"$1\"", PROGRAM]);
    let mut daemon = daemon.arg(&socket).stdin(Stdio::piped()).spawn().unwrap();
    eventually(|| socket.exists());
    let held = || {
        fs::read_dir(format!("/proc/{}/fd", daemon.id()))
            .unwrap()
            .count()
    };

    let (gift, first) = (tempfile::tempfile().unwrap(), dial(&socket));
    say(&first, ATTACH, &[]).unwrap();
    hear(&first).unwrap();
    let before = held();
    for count in [1, 20, 253] {
        let connection = dial(&socket);
        say(&connection, ATTACH, &vec![gift.as_raw_fd(); count]).unwrap();
        hear(&connection);
    }
    eventually(|| held() == before);
    assert_served(&attach(&socket, patient()).unwrap());
    assert!(daemon.wait().unwrap().success());
}
