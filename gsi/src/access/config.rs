//! `ibdiag.conf`, in which a site keeps the defaults of infiniband-diags.

use std::path::Path;
use std::time::Duration;

use super::key_files::{KeyFileError, lines, read_text, refusal};
use crate::Options;

/// The settings in an `ibdiag.conf`: `CA`, `Port`, `timeout`, `MLX_EPI`, `m_key` and `sa_key`, each as
/// `NAME=VALUE`. Its keys never print.
///
/// ```no_run
/// use madrigal_gsi::{DiagsConfig, Options};
///
/// let options = DiagsConfig::load(DiagsConfig::USUAL_PATH)?.apply(Options::default());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default, derive_more::Debug)]
#[debug("DiagsConfig {{ .. }}")]
#[non_exhaustive]
pub struct DiagsConfig {
    /// The name of the local device.
    pub device: Option<String>,
    /// The number of the local port.
    pub port: Option<u8>,
    timeout_ms: Option<u64>,
    vendor_smps: Option<bool>,
    m_key: Option<u64>,
    sa_key: Option<u64>,
}

impl DiagsConfig {
    /// Where infiniband-diags reads it.
    pub const USUAL_PATH: &str = "/etc/infiniband-diags/ibdiag.conf";

    /// Reads the file. As in infiniband-diags, other names are passed over, and the last line counts.
    ///
    /// # Errors
    /// If the file cannot be read, or a setting has no value of its kind.
    pub fn load(path: impl AsRef<Path>) -> Result<DiagsConfig, KeyFileError> {
        let (path, mut config) = (path.as_ref(), DiagsConfig::default());
        let text = read_text(path).map_err(|error| refusal(path, error))?;
        for (words, line) in lines(&text) {
            let name = words[0].to_ascii_lowercase();
            let value = words.get(1).filter(|_| words.len() == 2).copied();
            if let Err(kind) = config.set(&name, value) {
                return Err(refusal(
                    path,
                    format!("line {line} does not give {name} {kind}"),
                ));
            }
        }
        Ok(config)
    }

    fn set(&mut self, name: &str, value: Option<&str>) -> Result<(), &'static str> {
        let number = || value.and_then(number).ok_or("a number");
        match name {
            "ca" => self.device = Some(value.ok_or("a device's name")?.into()),
            // A port or a timeout of 0 asks for the default.
            "port" => {
                self.port =
                    Some(number()?.try_into().or(Err("a port's number"))?).filter(|&it| it != 0)
            }
            "timeout" => self.timeout_ms = Some(number()?).filter(|&it| it != 0),
            "mlx_epi" => {
                let word = value.and_then(|it| it.to_ascii_lowercase().parse().ok());
                self.vendor_smps = Some(word.ok_or("true or false")?);
            }
            "m_key" => self.m_key = Some(number()?),
            "sa_key" => self.sa_key = Some(number()?),
            _ => {}
        }
        Ok(())
    }

    /// Sets in `options` the keys, the timeout and the use of vendor SMPs that the file has.
    pub fn apply(&self, mut options: Options) -> Options {
        if let Some(timeout) = self.timeout_ms {
            options = options.timeout(Duration::from_millis(timeout));
        }
        let keys = self
            .m_key
            .into_iter()
            .fold(options.keys.clone(), super::Keys::m_key);
        let keys = self.sa_key.into_iter().fold(keys, super::Keys::sa_key);
        self.vendor_smps
            .into_iter()
            .fold(options.keys(keys), Options::vendor_smps)
    }
}

/// As C's `strtoull` with a base of 0, by which infiniband-diags reads the same file.
fn number(text: &str) -> Option<u64> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}
