//! Which port to use when the user does not say.

#![forbid(unsafe_code)]

use madrigal_device::{Device, DeviceError, LinkLayer, Port};
use madrigal_wire::PortState;

/// How many ports an error speaks of before it only counts the rest.
const REASONS_SHOWN: usize = 8;

/// The best port of `devices`, among those with this number if there is one.
pub fn best_port(
    devices: impl IntoIterator<Item = Result<Device, DeviceError>>,
    number: Option<u8>,
) -> Result<Port, DeviceError> {
    // What has been seen so far, short of an active InfiniBand port.
    let (mut has_infiniband, mut linked, mut roce, mut reasons) = (false, None, None, Vec::new());
    let mut without_qp0 = None;
    for device in devices {
        let ports = match (device, number) {
            (Ok(device), None) => device.ports().map(Ok).collect(),
            (device, number) => vec![device.and_then(|device| device.port(number.unwrap_or(1)))],
        };
        for port in ports {
            let checked = port.and_then(|port| {
                let now = port.query()?;
                has_infiniband |= now.link_layer == LinkLayer::InfiniBand;
                port.check_link(&now).map(|()| (port, now))
            });
            match checked {
                Ok((port, now)) if now.link_layer != LinkLayer::InfiniBand => {
                    roce = roce.or(Some(port))
                }
                Ok((port, now)) if now.state == PortState::Active && now.lid.is_unicast() => {
                    if now.has_qp0 {
                        return Ok(port);
                    }
                    without_qp0 = without_qp0.or(Some(port));
                }
                Ok((port, _)) => linked = linked.or(Some(port)),
                Err(reason) => reasons.push(reason),
            }
        }
    }
    // Someone whose InfiniBand port is down wants to hear that, not to time out on Ethernet.
    let second_best = without_qp0.or(linked).or(roce.filter(|_| !has_infiniband));
    second_best.ok_or_else(|| no_port(reasons))
}

fn no_port(mut reasons: Vec<DeviceError>) -> DeviceError {
    // A cause such as a missing module is the same for every device.
    reasons.dedup_by_key(|reason| reason.to_string());
    if reasons.len() == 1 {
        return reasons.remove(0);
    }
    let mut text = String::from("no port can be used:");
    for reason in reasons.iter().take(REASONS_SHOWN) {
        text += &format!("\n  {reason}");
    }
    if let more @ 1.. = reasons.len().saturating_sub(REASONS_SHOWN) {
        text += &format!("\n  and {more} more, which `madrigal devices` lists");
    }
    DeviceError::Unusable(text)
}
