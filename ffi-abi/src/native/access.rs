//! What a secured fabric demands of a dispatcher.

use std::ffi::c_char;

use madrigal::{DiagsConfig, Keys, Options, Via};
use zerocopy::FromZeros;

use super::{Failure, check_known, growable, invalid, optional_path};
use crate::boundary::In;

/// Discoveries, sweeps and monitors take the topology from the subnet administrator. The dispatcher then
/// sends no SMP, and needs no M_Key.
pub const MDG_ACCESS_VIA_SA: u32 = 0x1;
/// `sl` is used, in place of the service level of each path.
pub const MDG_ACCESS_FIXED_SL: u32 = 0x2;

/// The keys, partition and service level of a dispatcher's requests. 0 and NULL stand for none.
#[derive(FromZeros)]
#[repr(C)]
pub struct mdg_access {
    pub size: u32,
    /// Any of the MDG_ACCESS flags.
    pub flags: u32,
    /// Keys for the whole fabric: of subnet management, the vendor classes, the performance class
    /// and the subnet administrator.
    pub m_key: u64,
    pub vendor_key: u64,
    pub performance_key: u64,
    pub sa_key: u64,
    /// A folder with the subnet manager's keys by port, which come first. It is read again when it changes.
    pub key_dir: In<c_char>,
    /// An ibdiag.conf, for the keys and the timeout that are not given, and for MLX_EPI.
    pub config: In<c_char>,
    /// The partition of all requests but SMPs. Default: the default partition.
    pub pkey: u16,
    /// Their service level, with MDG_ACCESS_FIXED_SL.
    pub sl: u8,
    pub reserved: [u8; 5],
}
growable!(mdg_access: flags m_key vendor_key performance_key sa_key key_dir config pkey sl reserved);

type SetKey = fn(Keys, u64) -> Keys;

impl TryFrom<mdg_access> for Options {
    type Error = Failure;

    fn try_from(given: mdg_access) -> Result<Options, Failure> {
        let known = MDG_ACCESS_VIA_SA | MDG_ACCESS_FIXED_SL;
        check_known("access", given.flags, known, &given.reserved)?;
        let config = optional_path(&given.config).map(DiagsConfig::load);
        let config = config.transpose().map_err(invalid)?.unwrap_or_default();
        let mut options = config.apply(Options::default());
        let kinds: [(_, SetKey); 4] = [
            (given.m_key, Keys::m_key),
            (given.vendor_key, Keys::vendor_key),
            (given.performance_key, Keys::performance_key),
            (given.sa_key, Keys::sa_key),
        ];
        let kinds = kinds.into_iter().filter(|&(key, _)| key != 0);
        let mut keys = kinds.fold(options.given_keys().clone(), |keys, (key, set)| {
            set(keys, key)
        });
        if let Some(folder) = optional_path(&given.key_dir) {
            keys = keys.from_folder(folder).map_err(invalid)?;
        }
        if given.flags & MDG_ACCESS_VIA_SA != 0 {
            options = options.via(Via::Sa);
        }
        if given.pkey != 0 {
            options = options.pkey(given.pkey);
        }
        match (given.flags & MDG_ACCESS_FIXED_SL != 0, given.sl) {
            (true, ..16) => Ok(options.keys(keys).sl(given.sl)),
            (false, 0) => Ok(options.keys(keys)),
            _ => Err(invalid(
                "`sl` is from 0 to 15, and needs MDG_ACCESS_FIXED_SL",
            )),
        }
    }
}
