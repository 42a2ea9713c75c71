//! Writes datagrams to a pcap file, as the InfiniBand packets that they would be.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use madrigal_device::{Address, Grh};
use madrigal_wire::{Class, Gid, Lid, Mad};

use crate::engine::lock;

const NANOSECOND_MAGIC: u32 = 0xa1b2_3c4d;
const LINKTYPE_ERF: u32 = 197;
const ERF_INFINIBAND: u8 = 21;
const ERF_VARYING_LENGTH: u8 = 4;
const ERF_HEADER_BYTES: u16 = 16;
const UD_SEND_ONLY: u8 = 0x64;
const NEXT_HEADER_BTH: u8 = 0x1b;
const LRH_BYTES: u16 = 8;
const GRH_BYTES: u16 = 40;
/// BTH, DETH, MAD and ICRC.
const TRANSPORT_BYTES: u16 = 12 + 8 + Mad::SIZE as u16 + 4;
const VCRC_BYTES: u16 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Sent,
    Received,
}

/// The file, or the first failure to write it.
#[derive(Debug)]
pub struct Capture(Mutex<io::Result<BufWriter<File>>>);

impl Capture {
    pub fn new(file: File) -> io::Result<Capture> {
        let about = file.metadata()?;
        if about.is_file() && about.permissions().mode() & 0o077 != 0 {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        writer.write_all(&NANOSECOND_MAGIC.to_le_bytes())?;
        writer.write_all([2u16, 4].map(u16::to_le_bytes).as_flattened())?;
        writer.write_all(
            [0, 0, 65_535, LINKTYPE_ERF]
                .map(u32::to_le_bytes)
                .as_flattened(),
        )?;
        Ok(Capture(Mutex::new(Ok(writer))))
    }

    #[cold]
    pub fn record(&self, direction: Direction, local: Lid, remote: &Address, mad: &Mad) {
        let mut writer = lock(&self.0);
        if let Ok(out) = &mut *writer
            && let Err(error) = write_record(out, direction, local, remote, mad)
        {
            *writer = Err(error);
        }
    }

    pub fn finish(&self) -> io::Result<()> {
        std::mem::replace(&mut *lock(&self.0), Err(io::ErrorKind::BrokenPipe.into()))?.flush()
    }
}

/// `[destination, source]`.
fn ends<T>(direction: Direction, local: T, remote: T) -> [T; 2] {
    if direction == Direction::Sent {
        [remote, local]
    } else {
        [local, remote]
    }
}

/// The CRCs and the local GID are zero, and the P_Key is the default: the rings lack them.
fn write_record(
    out: &mut impl Write,
    direction: Direction,
    local: Lid,
    remote: &Address,
    mad: &Mad,
) -> io::Result<()> {
    let is_smp = mad.class().is_subnet_management();
    let is_directed = mad.class() == Class::SUBNET_DIRECTED;
    let local = if is_directed && remote.lid == Lid::PERMISSIVE {
        remote.lid
    } else {
        local
    };
    let [dlid, slid] = ends(direction, local.0, remote.lid.0);
    let [destination_qp, source_qp] = ends(direction, u32::from(!is_smp), remote.qp);
    let (global_bytes, next_header) = if remote.grh.is_some() {
        (GRH_BYTES, 3)
    } else {
        (0, 2)
    };
    let routed_bytes = LRH_BYTES + global_bytes + TRANSPORT_BYTES;

    write_record_headers(out, routed_bytes + VCRC_BYTES)?;
    out.write_all(&[if is_smp { 0xf0 } else { 0 }, remote.sl << 4 | next_header])?;
    out.write_all(
        [dlid, routed_bytes / 4, slid]
            .map(u16::to_be_bytes)
            .as_flattened(),
    )?;
    if let Some(grh) = &remote.grh {
        write_grh(out, direction, grh)?;
    }
    out.write_all(&[UD_SEND_ONLY, 0, 0xff, 0xff])?;
    let sequence_number = 0;
    let words = [destination_qp, sequence_number, remote.qkey, source_qp];
    out.write_all(words.map(u32::to_be_bytes).as_flattened())?;
    out.write_all(mad.bytes())?;
    out.write_all(&[0; 6])
}

fn write_record_headers(out: &mut impl Write, wire_bytes: u16) -> io::Result<()> {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO);
    let (seconds, nanos) = (time.as_secs() as u32, time.subsec_nanos());
    let record_bytes = ERF_HEADER_BYTES + wire_bytes;
    let fraction = ((u64::from(nanos) << 32) / 1_000_000_000) as u32;
    let words = [
        seconds,
        nanos,
        record_bytes.into(),
        record_bytes.into(),
        fraction,
        seconds,
    ];
    out.write_all(words.map(u32::to_le_bytes).as_flattened())?;
    out.write_all(&[ERF_INFINIBAND, ERF_VARYING_LENGTH])?;
    out.write_all(
        [record_bytes, 0, wire_bytes]
            .map(u16::to_be_bytes)
            .as_flattened(),
    )
}

fn write_grh(out: &mut impl Write, direction: Direction, grh: &Grh) -> io::Result<()> {
    let first = 6 << 28 | u32::from(grh.traffic_class) << 20 | grh.flow_label & 0xf_ffff;
    let [destination, source] = ends(direction, Gid::default(), grh.gid);
    out.write_all(&first.to_be_bytes())?;
    out.write_all(&TRANSPORT_BYTES.to_be_bytes())?;
    out.write_all(&[NEXT_HEADER_BTH, grh.hop_limit])?;
    out.write_all([source.0, destination.0].as_flattened())
}
