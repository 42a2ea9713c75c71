//! The baseboard client.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use madrigal_device::lock;
use madrigal_gsi::{Client, Destination, Request, RequestError, Response};
use madrigal_wire::{
    AttributeId, BKeyInfo, Class, Completion, Dialect, FirmwareVersion, Mad, VpdDevice, VpdRecord,
};

use crate::{ClassError, ClassErrorKind};

use super::VpdProbe;
use super::command::{Part, bytes_read, check, failure, numbered};
use super::probe::{Evidence, evidence};

/// The destinations whose dialect is remembered. Past this, all are forgotten and found again.
const MAX_REMEMBERED: usize = 1 << 16;
/// The pauses before a command that completed as busy is sent again.
const BUSY_PAUSES_MS: [u64; 6] = [1, 2, 5, 10, 25, 50];
const FITS: &str = "a part is cut to the dialect's limit";

/// Reads and writes vital product data. Clones share the client and what it has learnt.
///
/// The first operation on a node reads its firmware version in both dialects at once, and
/// remembers the one that answers. If the node later falls silent or disowns that dialect, the
/// next operation looks again. Nothing is ever written to find out.
///
/// ```
/// # use {madrigal_classes::*, madrigal_gsi::*, madrigal_wire::*};
/// # fn example(client: &Client) -> Result<(), ClassError> {
/// let serial: SerialNumber = BaseboardClient::new(client).record(Lid(7))?;
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
pub struct BaseboardClient {
    client: Client,
    #[debug(skip)]
    key: u64,
    fixed: Option<Dialect>,
    learnt: Arc<Mutex<HashMap<Destination, Dialect>>>,
}

impl BaseboardClient {
    /// Makes its requests through `client`, with B_Key 0.
    pub fn new(client: &Client) -> BaseboardClient {
        BaseboardClient {
            client: client.clone(),
            key: 0,
            fixed: None,
            learnt: Arc::default(),
        }
    }

    /// Sends this B_Key. An agent drops a request with a wrong key, so that shows as a timeout.
    #[must_use]
    pub fn with_key(self, key: u64) -> BaseboardClient {
        BaseboardClient { key, ..self }
    }

    /// Speaks `dialect` to every node, without looking.
    #[must_use]
    pub fn with_dialect(self, dialect: Dialect) -> BaseboardClient {
        let fixed = Some(dialect);
        BaseboardClient { fixed, ..self }
    }

    /// The request that reads `R`, for use in a batch. A record too long for one MAD of either
    /// dialect does not compile: use [`record`](Self::record).
    pub fn record_request<R: VpdRecord>(
        destination: impl Into<Destination>,
        dialect: Dialect,
    ) -> Request {
        const { assert!(R::LENGTH <= Dialect::Send.max_read()) };
        numbered(destination.into(), read_command(dialect, part_of::<R>()))
    }

    /// What came of a [`record_request`](Self::record_request).
    ///
    /// # Errors
    /// If the request failed, the node refused, or the response is not that record.
    pub fn record_from<R: VpdRecord>(
        result: Result<&Response, RequestError>,
    ) -> Result<R, ClassError> {
        bytes_read(result, part_of::<R>()).map(parse)
    }

    /// The dialect that the node speaks.
    ///
    /// # Errors
    /// If the node understands neither dialect, or does not answer.
    pub fn dialect(&self, destination: impl Into<Destination>) -> Result<Dialect, ClassError> {
        let destination = destination.into();
        let remembered = || lock(&self.learnt).get(&destination).copied();
        if let Some(dialect) = self.fixed.or_else(remembered) {
            return Ok(dialect);
        }
        let dialect = self.probe(destination)?;
        let mut learnt = lock(&self.learnt);
        if learnt.len() >= MAX_REMEMBERED {
            learnt.clear();
        }
        learnt.insert(destination, dialect);
        Ok(dialect)
    }

    /// A fixed record: the firmware version, the serial number, or the module's or chassis's sensors.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn record<R: VpdRecord>(
        &self,
        destination: impl Into<Destination>,
    ) -> Result<R, ClassError> {
        let bytes = self.read(destination, R::DEVICE, R::OFFSET, R::LENGTH)?;
        Ok(parse(&bytes))
    }

    /// Reads `length` bytes, in as many MADs as it takes. They must end within the device's 64 KiB.
    ///
    /// # Errors
    /// If they do not, or the node refuses, does not answer, or sends other bytes.
    pub fn read(
        &self,
        destination: impl Into<Destination>,
        device: VpdDevice,
        offset: u16,
        length: usize,
    ) -> Result<Vec<u8>, ClassError> {
        let destination = destination.into();
        let whole = Part::new(device, offset, length);
        check_extent(destination, AttributeId::READ_VPD, whole)?;
        self.speaking(destination, |dialect| {
            self.read_parts(destination, dialect, whole)
        })
    }

    /// Writes `bytes` in order, in as many MADs as it takes, and stops at the first that fails.
    /// [`ClassError::written`] then tells how far it came.
    ///
    /// # Errors
    /// As for [`read`](Self::read). A lost answer is [`ClassErrorKind::OutcomeUnknown`].
    pub fn write(
        &self,
        destination: impl Into<Destination>,
        device: VpdDevice,
        offset: u16,
        bytes: &[u8],
    ) -> Result<(), ClassError> {
        let destination = destination.into();
        let whole = Part::new(device, offset, bytes.len());
        check_extent(destination, AttributeId::WRITE_VPD, whole)?;
        self.speaking(destination, |dialect| {
            for (start, part) in split(whole, dialect.max_write()) {
                let mad = dialect.write(device, part.offset, &bytes[start..][..part.length]);
                self.command(destination, &mad.expect(FITS))
                    .map_err(|error| error.after_writing(start))?;
            }
            Ok(())
        })
    }

    /// The agent's key settings. The key reads as 0 if it is protected and ours is wrong.
    ///
    /// # Errors
    /// If the node refuses, or does not answer.
    pub fn key_info(&self, destination: impl Into<Destination>) -> Result<BKeyInfo, ClassError> {
        let request = Request::get::<BKeyInfo>(destination).key(self.key);
        Ok(*self.client.request(&request)?.attribute())
    }

    /// Changes the agent's key settings. This client goes on sending the key that it has.
    ///
    /// # Errors
    /// If the node refuses. A lost answer is [`ClassErrorKind::OutcomeUnknown`].
    pub fn set_key_info(
        &self,
        destination: impl Into<Destination>,
        info: &BKeyInfo,
    ) -> Result<(), ClassError> {
        let request = Request::set(destination, info).key(self.key);
        let response = self.client.request(&request);
        response.map(drop).map_err(ClassError::of_change)
    }

    /// Dropping the batch cancels the read that the node ignores.
    fn probe(&self, destination: Destination) -> Result<Dialect, ClassError> {
        let mut probe = VpdProbe::<FirmwareVersion>::new();
        let mut batch = self.client.batch();
        for request in VpdProbe::<FirmwareVersion>::requests(destination) {
            batch.push((), &request.key(self.key));
        }
        loop {
            let ((), result) = batch.next_result().expect("two results decide a probe");
            match probe.absorb(result) {
                Some(Ok((_, dialect))) => return Ok(dialect),
                Some(Err(error)) => return probe.understood.ok_or(error),
                None => {}
            }
        }
    }

    /// Runs `operation` in the node's dialect, and forgets that if the node no longer speaks it.
    fn speaking<T>(
        &self,
        destination: Destination,
        operation: impl FnOnce(Dialect) -> Result<T, ClassError>,
    ) -> Result<T, ClassError> {
        operation(self.dialect(destination)?).inspect_err(|error| {
            if evidence(error) < Evidence::Understood {
                lock(&self.learnt).remove(&destination);
            }
        })
    }

    fn read_parts(
        &self,
        destination: Destination,
        dialect: Dialect,
        whole: Part,
    ) -> Result<Vec<u8>, ClassError> {
        let (mut bytes, mut busy) = (vec![0; whole.length], Vec::new());
        let mut batch = self.client.batch();
        for (start, part) in split(whole, dialect.max_read()) {
            let request = numbered(destination, read_command(dialect, part));
            batch.push((start, part), &request.key(self.key));
        }
        while let Some(((start, part), result)) = batch.next_result() {
            match bytes_read(result, part) {
                Ok(read) => bytes[start..][..part.length].copy_from_slice(read),
                Err(error) if is_busy(&error) => busy.push((start, part)),
                Err(error) => return Err(error),
            }
        }
        for (start, part) in busy {
            let response = self.command(destination, &read_command(dialect, part))?;
            bytes[start..][..part.length].copy_from_slice(bytes_read(Ok(&response), part)?);
        }
        Ok(bytes)
    }

    /// Carries out one command, waiting a little for a memory that is busy.
    fn command(&self, destination: Destination, mad: &Mad) -> Result<Response, ClassError> {
        let mut pauses = BUSY_PAUSES_MS.into_iter();
        loop {
            let request = numbered(destination, *mad).key(self.key);
            let response = self.client.request(&request).map_err(failure)?;
            match (check(&response), pauses.next()) {
                (Err(error), Some(pause)) if is_busy(&error) => {
                    std::thread::sleep(Duration::from_millis(pause))
                }
                (outcome, _) => return outcome.map(|()| response),
            }
        }
    }
}

fn part_of<R: VpdRecord>() -> Part {
    Part::new(R::DEVICE, R::OFFSET, R::LENGTH)
}

fn parse<R: VpdRecord>(bytes: &[u8]) -> R {
    R::parse(bytes).expect("a record parses from any bytes of its length")
}

fn read_command(dialect: Dialect, part: Part) -> Mad {
    let mad = dialect.read(part.device, part.offset, part.length);
    mad.expect(FITS)
}

fn is_busy(error: &ClassError) -> bool {
    use {ClassErrorKind::Refused, Completion::*};
    matches!(error.kind(), Refused(Busy | ChassisBusy | ModuleBusy))
}

fn check_extent(
    destination: Destination,
    attribute: AttributeId,
    Part { offset, length, .. }: Part,
) -> Result<(), ClassError> {
    if length <= VpdDevice::SIZE - usize::from(offset) {
        return Ok(());
    }
    let reason = format!("{length} bytes at offset {offset} pass the end of a VPD device's 65536");
    let (kind, class) = (ClassErrorKind::Invalid(reason), Class::BASEBOARD);
    Err(ClassError::new(kind, destination, class, attribute))
}

/// `whole` in parts of at most `most` bytes, each with its place in the whole.
fn split(whole: Part, most: usize) -> impl Iterator<Item = (usize, Part)> {
    (0..whole.length).step_by(most).map(move |start| {
        let (offset, length) = (whole.offset + start as u16, most.min(whole.length - start));
        (start, Part::new(whole.device, offset, length))
    })
}
