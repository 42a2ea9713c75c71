//! A response that another thread writes while it is sent, so that it is never whole in memory.

use std::io::{self, ErrorKind, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::body::{Body, Bytes, Frame};
use tokio::sync::mpsc::{self, Receiver, Sender};

/// The chunks of a body. `None` follows the last, so a writer that fails cannot pass for done.
pub struct Streamed(Receiver<Option<Bytes>>);

impl Streamed {
    /// Runs `contents` on a thread. Its writes wait for the client, and fail once that has gone.
    pub fn new(contents: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        tokio::task::spawn_blocking(move || {
            let mut chunks = Chunks(sender);
            contents(&mut chunks).and_then(|()| chunks.send(None))
        });
        Streamed(receiver)
    }
}

impl Body for Streamed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map(|message| match message {
            Some(chunk) => chunk.map(|bytes| Ok(Frame::data(bytes))),
            None => Some(Err(ErrorKind::UnexpectedEof.into())),
        })
    }
}

struct Chunks(Sender<Option<Bytes>>);

impl Chunks {
    /// Copies only once there is room, which saves a stalled client one chunk of memory.
    fn send(&self, bytes: Option<&[u8]>) -> io::Result<()> {
        let room = tokio::runtime::Handle::current().block_on(self.0.reserve());
        let room = room.map_err(|_| ErrorKind::BrokenPipe)?;
        room.send(bytes.map(Bytes::copy_from_slice));
        Ok(())
    }
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Some(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
