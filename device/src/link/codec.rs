//! How values are laid out in control messages: little-endian, with counted lists.

#![forbid(unsafe_code)]

use madrigal_wire::{
    Class, Gid, Guid, Lid, LinkSpeed, LinkWidth, NodeType, PhysicalState, PortState, printable,
};

use crate::driver::Listen;
use crate::{DeviceError, DeviceInfo, LinkLayer, PortAttributes};

/// A value that can cross the link.
pub trait Codec: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Takes one value off the front of `bytes`, if a valid one is there.
    fn take(bytes: &mut &[u8]) -> Option<Self>;

    /// The value that is all of `bytes`.
    fn decode(mut bytes: &[u8]) -> Option<Self> {
        Self::take(&mut bytes).filter(|_| bytes.is_empty())
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Codec for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let (value, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(Self::from_le_bytes(*value))
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, u128);

/// Types that travel as another, given the conversion each way.
macro_rules! converted {
    ($($type:ty as $carrier:ty: $to:expr, $from:expr;)*) => {$(
        impl Codec for $type {
            fn put(&self, out: &mut Vec<u8>) {
                let to: fn(&$type) -> $carrier = $to;
                to(self).put(out);
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let from: fn($carrier) -> Option<$type> = $from;
                from(Codec::take(bytes)?)
            }
        }
    )*};
}
converted! {
    bool as u8: |flag| (*flag).into(), |byte| (byte < 2).then_some(byte == 1);
    String as Vec<u8>: |text| text.clone().into(), |bytes| String::from_utf8(bytes).ok();
    Class as u8: |class| class.0, |number| Some(Class(number));
    Lid as u16: |lid| lid.0, |number| Some(Lid(number));
    Guid as u64: |guid| guid.0, |number| Some(Guid(number));
    Gid as u128: |gid| u128::from_le_bytes(gid.0), |number| Some(Gid(number.to_le_bytes()));
    NodeType as u8: |kind| (*kind).into(), |number| Some(number.into());
    PortState as u8: |state| (*state).into(), |number| Some(number.into());
    PhysicalState as u8: |state| (*state).into(), |number| Some(number.into());
    LinkWidth as u8: |width| (*width).into(), |number| Some(number.into());
    LinkSpeed as String: |speed| speed.to_string(), |name| name.parse().ok();
    LinkLayer as bool:
        |layer| *layer == LinkLayer::Ethernet,
        |is_ethernet| Some(if is_ethernet { LinkLayer::Ethernet } else { LinkLayer::InfiniBand });
}

/// Text from the other end that people will see.
pub fn shown(text: String) -> String {
    printable(text.as_bytes()).into_owned()
}

/// Structures that travel as their fields in turn, then any fields that do not travel. What
/// arrives in a field goes through the function after its arrow.
macro_rules! records {
    ($($type:ident { $($field:ident $(=> $filter:path)?),* $(; $fixed:ident: $value:expr)? })*) => {$(
        impl Codec for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some($type { $($field: $($filter)?(Codec::take(bytes)?),)* $($fixed: $value)? })
            }
        }
    )*};
}
records! {
    Listen { class, version, oui, methods, any_version }
    DeviceInfo {
        name => shown, node_type, node_guid, system_image_guid, description => shown, vendor_id,
        device_id, hardware_revision, firmware => shown, port_count; driver: "sim"
    }
    PortAttributes {
        guid, link_layer, state, physical_state, lid, lmc, sm_lid, sm_sl, capability_mask,
        width, speed
    }
}

impl Codec for () {
    fn put(&self, _: &mut Vec<u8>) {}

    fn take(_: &mut &[u8]) -> Option<()> {
        Some(())
    }
}

impl<A: Codec, B: Codec> Codec for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::take(bytes)?, B::take(bytes)?))
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        // A list too long for its count is far too long for a message, and is refused there.
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..u32::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl<T: Codec> Codec for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        if bool::take(bytes)? {
            T::take(bytes).map(Some)
        } else {
            Some(None)
        }
    }
}

/// The errors that callers tell apart keep their type; the rest travel as text.
impl<T: Codec> Codec for Result<T, DeviceError> {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Ok(value) => {
                out.push(0);
                value.put(out);
            }
            Err(DeviceError::Removed) => out.push(1),
            Err(DeviceError::ClassTaken(class)) => (2u8, *class).put(out),
            Err(DeviceError::Unusable(cause)) => (3u8, cause.clone()).put(out),
            Err(other) => (4u8, other.to_string()).put(out),
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(match u8::take(bytes)? {
            0 => Ok(T::take(bytes)?),
            1 => Err(DeviceError::Removed),
            2 => Err(DeviceError::ClassTaken(Codec::take(bytes)?)),
            3 => Err(DeviceError::Unusable(shown(Codec::take(bytes)?))),
            4 => Err(DeviceError::Protocol(shown(Codec::take(bytes)?))),
            _ => return None,
        })
    }
}
