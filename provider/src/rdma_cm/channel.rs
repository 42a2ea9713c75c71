//! Commands on `/dev/infiniband/rdma_cm`.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

use madrigal_device::verbs::VerbsError;
use madrigal_device::verbs::backend::Result;

use super::bindings::*;

const NODE: &str = "/dev/infiniband/rdma_cm";

/// A command's struct.
pub trait Command: Sized {
    const CODE: u32;
    /// What the kernel answers: plain data, valid whatever its bytes.
    type Answer: Default;

    /// Tells the kernel where the answer goes.
    fn answer_at(&mut self, _address: u64) {}
}

macro_rules! commands {
    ($($command:ident $code:ident $(-> $answer:ident)?,)*) => {$(
        impl Command for $command {
            const CODE: u32 = $code;
            commands!(@answer $($answer)?);
        }
    )*};
    (@answer) => { type Answer = (); };
    (@answer $answer:ident) => {
        type Answer = $answer;

        fn answer_at(&mut self, address: u64) {
            self.response = address;
        }
    };
}

commands! {
    rdma_ucm_create_id RDMA_USER_CM_CMD_CREATE_ID -> rdma_ucm_create_id_resp,
    rdma_ucm_destroy_id RDMA_USER_CM_CMD_DESTROY_ID -> rdma_ucm_destroy_id_resp,
    rdma_ucm_migrate_id RDMA_USER_CM_CMD_MIGRATE_ID -> rdma_ucm_migrate_resp,
    rdma_ucm_query RDMA_USER_CM_CMD_QUERY_ROUTE -> rdma_ucm_query_route_resp,
    rdma_ucm_init_qp_attr RDMA_USER_CM_CMD_INIT_QP_ATTR -> ib_uverbs_qp_attr,
    rdma_ucm_get_event RDMA_USER_CM_CMD_GET_EVENT -> rdma_ucm_event_resp,
    rdma_ucm_bind_ip RDMA_USER_CM_CMD_BIND_IP,
    rdma_ucm_resolve_ip RDMA_USER_CM_CMD_RESOLVE_IP,
    rdma_ucm_resolve_route RDMA_USER_CM_CMD_RESOLVE_ROUTE,
    rdma_ucm_listen RDMA_USER_CM_CMD_LISTEN,
    rdma_ucm_connect RDMA_USER_CM_CMD_CONNECT,
    rdma_ucm_accept RDMA_USER_CM_CMD_ACCEPT,
    rdma_ucm_reject RDMA_USER_CM_CMD_REJECT,
    rdma_ucm_disconnect RDMA_USER_CM_CMD_DISCONNECT,
}

/// Closing it destroys the identifiers on it.
pub struct Channel(File);

impl Channel {
    pub fn open() -> Result<Channel> {
        let mut options = File::options();
        options.read(true).write(true);
        options.custom_flags(libc::O_NONBLOCK);
        options.open(NODE).map(Channel).map_err(|error| match error.kind() {
            ErrorKind::NotFound => VerbsError::Unavailable(format!(
                "{NODE} does not exist: run `modprobe rdma_ucm` as root, or in a container pass \
                 the device in"
            )),
            ErrorKind::PermissionDenied => VerbsError::Unavailable(format!(
                "no permission to open {NODE}: run as root, or give a group of yours access with \
                 a udev rule"
            )),
            _ => VerbsError::os(format!("open {NODE}"))(error),
        })
    }

    pub fn run<C: Command>(&self, mut command: C) -> io::Result<C::Answer> {
        #[repr(C)]
        struct Message<C>(rdma_ucm_cmd_hdr, C);

        let mut answer = C::Answer::default();
        command.answer_at((&raw mut answer).expose_provenance() as u64);
        let header = rdma_ucm_cmd_hdr {
            cmd: C::CODE,
            in_: size_of::<C>() as u16,
            out: size_of::<C::Answer>() as u16,
        };
        let message = Message(header, command);
        let (start, length) = ((&raw const message).cast(), size_of_val(&message));
        // SAFETY: the kernel reads the message, and writes no more than `out` bytes of answer.
        match unsafe { libc::write(self.0.as_raw_fd(), start, length) } {
            0.. => Ok(answer),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Both readings of an event's parameters, of which the port space says which counts.
pub fn parameters(event: &rdma_ucm_event_resp) -> (rdma_ucm_conn_param, rdma_ucm_ud_param) {
    // SAFETY: both are plain integers, and the whole event was zeroed before it was filled.
    unsafe { (event.param.conn, event.param.ud) }
}
