//! Results on standard output, and notes on standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::os::fd::AsFd;

use madrigal::Guid;
use madrigal::wire::NodeType;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::{Serialize, Serializer};

use crate::progress;

/// Small enough to stay in the processor's cache, large enough to make system calls rare.
const BUFFER_BYTES: usize = 64 << 10;
/// A pipe this large lets a sweep run on while its reader is not scheduled.
const PIPE_BYTES: i32 = 1 << 20;

/// Buffered standard output, without the search for line ends that `Stdout` makes.
pub struct Output {
    file: File,
    buffer: Vec<u8>,
    pipe_grown: bool,
    outlives_reader: bool,
}

/// A failure of standard output, as opposed to one of a socket or another file.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the output: {0}")]
struct OutputError(io::Error);

/// Whether `error` is only that nobody reads the output any more.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().flat_map(|it| it.downcast_ref::<io::Error>());
    causes.any(|cause| {
        let is_output = cause.get_ref().is_some_and(|it| it.is::<OutputError>());
        is_output && cause.kind() == io::ErrorKind::BrokenPipe
    })
}

impl Output {
    pub fn stdout() -> io::Result<Output> {
        Ok(Output {
            file: io::stdout().as_fd().try_clone_to_owned()?.into(),
            buffer: Vec::with_capacity(BUFFER_BYTES + 4096),
            pipe_grown: false,
            outlives_reader: false,
        })
    }

    /// Lets the command go on when nobody reads any more, because its status is a verdict.
    pub fn outlive_reader(&mut self) {
        self.outlives_reader = true;
    }

    /// Appends to the line under way.
    #[inline]
    pub fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Output {
        self.buffer.extend_from_slice(text.as_ref());
        self
    }

    /// Appends the first `length` of `bytes`. A copy of fixed size is a few instructions.
    #[inline]
    pub fn put_start<const N: usize>(&mut self, bytes: &[u8; N], length: usize) -> &mut Output {
        let end = self.buffer.len() + length;
        self.put(bytes).buffer.truncate(end);
        self
    }

    pub fn is_terminal(&self) -> bool {
        self.file.is_terminal()
    }

    #[inline]
    pub fn decimal(&mut self, value: impl Into<u64>) -> &mut Output {
        match value.into() {
            digit @ 0..10 => self.put([b'0' + digit as u8]),
            value => self.put(itoa::Buffer::new().format(value)),
        }
    }

    /// Appends `value` as JSON.
    #[inline]
    pub fn json(&mut self, value: &(impl Serialize + ?Sized)) -> io::Result<&mut Output> {
        serde_json::to_writer(&mut self.buffer, value)?;
        Ok(self)
    }

    pub fn json_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.json(value)?.end_line()
    }

    #[inline]
    pub fn end_line(&mut self) -> io::Result<()> {
        self.put("\n").flush_if_full()
    }

    #[inline]
    pub fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() < BUFFER_BYTES {
            return Ok(());
        }
        if !std::mem::replace(&mut self.pipe_grown, true) {
            // It fails harmlessly on anything but a pipe, and past the user's quota.
            let _ = fcntl(&self.file, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES));
        }
        self.flush()
    }

    fn write_buffer(&self) -> io::Result<()> {
        let mut rest = &self.buffer[..];
        while !rest.is_empty() {
            match (&self.file).write(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => rest = &rest[count..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // Some parents hand over a descriptor that does not block.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let writable = PollFd::new(self.file.as_fd(), PollFlags::POLLOUT);
                    let _ = poll(&mut [writable], PollTimeout::NONE);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes).flush_if_full()?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = if self.file.is_terminal() {
            progress::suspend(|| self.write_buffer())
        } else {
            // The reader of a pipe may put what it gets on the terminal.
            if self.file.stream_position().is_err() && !self.buffer.is_empty() {
                progress::disable();
            }
            self.write_buffer()
        };
        self.buffer.clear();
        match result {
            Err(error) if self.outlives_reader && error.kind() == io::ErrorKind::BrokenPipe => {
                Ok(())
            }
            result => result.map_err(|error| io::Error::new(error.kind(), OutputError(error))),
        }
    }
}

/// Tells the user something on standard error, if there is one.
pub fn note(message: impl Display) {
    let line = format!("madrigal: {message}\n");
    let _ = progress::suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// Goes into JSON as the string that it prints as.
pub struct Text<T>(pub T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// A GUID as `Display` prints it, for the outputs that have tens of thousands.
#[inline]
pub fn guid_text(guid: Guid) -> [u8; 18] {
    let mut text = *b"0x0000000000000000";
    for (digit, shift) in text[2..].iter_mut().zip((0..64).step_by(4).rev()) {
        *digit = b"0123456789abcdef"[(guid.0 >> shift & 15) as usize];
    }
    text
}

/// A node's `type` in JSON.
pub fn type_name(node_type: NodeType) -> &'static str {
    match node_type {
        NodeType::Switch => "switch",
        NodeType::Router => "router",
        _ => "ca",
    }
}
