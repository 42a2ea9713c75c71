//! The declarations from which layouts and wire enums are generated.

/// Declares a [`Layout`](crate::Layout) of so many bytes, with a getter and a setter for each field.
///
/// A field has a type, a bit offset and a width in bits. Bit 0 is the top bit of the first byte. The
/// type is `bool`, `u8` to `u64`, `[u8; N]`, `Lid`, `Guid`, `Gid` or an enum of this module. A field
/// that overruns its type or the layout does not compile.
///
/// With `: CLASS ID` it is an [`Attribute`](crate::Attribute). `CLASS` is a number, or the name of a
/// constant of [`Class`](crate::Class). Then `oui N` names the vendor of a class from 0x30 to 0x4F,
/// and `at N` places the attribute elsewhere than at the start of its class's data.
///
/// ```
/// # use madrigal_wire::{Attribute, layout};
/// layout! {
///     /// The state of a fan.
///     pub struct Fan[4]: 0x3a 0x0011 oui 0x02_1234 {
///         /// Whether it turns.
///         is_on: bool = 0, 1;
///         /// Its speed.
///         rpm: u16 = 16, 16;
///     }
/// }
///
/// let mut fan = Fan::default();
/// fan.set_rpm(9000);
/// assert_eq!(fan.bytes(), &[0, 0, 0x23, 0x28]);
/// assert_eq!(Fan::OUI, Some(0x02_1234));
/// ```
#[macro_export]
macro_rules! layout {
    (@class $name:ident) => { $crate::Class::$name };
    (@class $number:literal) => { $crate::Class($number) };
    (@fields $($(#[$doc:meta])* $field:ident: $type:ty = $offset:expr, $width:expr;)*) => {
        $(
            $(#[$doc])*
            #[inline]
            pub fn $field(&self) -> $type {
                $crate::macro_support::Field::read(&self.0, $offset, $width)
            }

            $crate::macro_support::paste! {
                #[doc = concat!(
                    "Sets [`", stringify!($field), "`](Self::", stringify!($field),
                    "), which holds ", stringify!($width), " bits."
                )]
                #[inline]
                pub fn [<set_ $field>](&mut self, value: $type) {
                    $crate::macro_support::Field::write(value, &mut self.0, $offset, $width);
                }
            }
        )*
    };
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident[$size:expr]
        $(: $class:tt $id:literal $(oui $oui:tt)? $(at $at:literal)?)? {
            $($(#[$doc:meta])* $field:ident: $type:ty = $offset:expr, $width:expr;)*
        }
    ) => {
        // The derives find zerocopy by a path, which the user's crate lacks. This module gives one.
        $crate::macro_support::paste! {
            mod [<__ $name:snake _layout>] {
                #[allow(unused_imports)]
                use super::*;
                use $crate::macro_support::zerocopy;

                $(#[$meta])*
                #[derive(
                    Clone, Copy, PartialEq, Eq, Hash, zerocopy::FromBytes, zerocopy::IntoBytes,
                    zerocopy::KnownLayout, zerocopy::Immutable, zerocopy::Unaligned,
                )]
                #[zerocopy(crate = "self::zerocopy")]
                #[repr(transparent)]
                pub struct $name(pub(super) [u8; $size]);
            }
            $visibility use [<__ $name:snake _layout>]::$name;
        }

        $(const _: () = assert!($crate::macro_support::fits::<$type>($size, $offset, $width));)*

        #[allow(dead_code)]
        impl $name {
            /// Its length in bytes.
            pub const SIZE: usize = $size;

            /// Takes the bytes as they are.
            #[inline]
            pub const fn from_bytes(bytes: [u8; $size]) -> Self {
                Self(bytes)
            }

            /// All the bytes, in network order.
            #[inline]
            pub const fn bytes(&self) -> &[u8; $size] {
                &self.0
            }

            /// All the bytes, to change.
            #[inline]
            pub const fn bytes_mut(&mut self) -> &mut [u8; $size] {
                &mut self.0
            }

            $crate::layout!(@fields $($(#[$doc])* $field: $type = $offset, $width;)*);
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self([0; $size])
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let fields: &[(&str, &dyn std::fmt::Debug)] =
                    &[$((stringify!($field), &self.$field())),*];
                $crate::macro_support::debug_layout(f, stringify!($name), fields, &self.0)
            }
        }

        impl $crate::Layout for $name {}

        $(impl $crate::Attribute for $name {
            const CLASS: $crate::Class = $crate::layout!(@class $class);
            const ID: $crate::AttributeId = $crate::AttributeId($id);
            $(const OUI: Option<u32> = {
                assert!(Self::CLASS.has_oui() && $oui >> 24 == 0_u32, "not a class's OUI");
                Some($oui)
            };)?
            $(const OFFSET: usize = $at;)?
        })?
    };
}

/// Shows a layout by its fields, or by its bytes if it is a plain table.
pub fn debug_layout(
    f: &mut std::fmt::Formatter<'_>,
    name: &str,
    fields: &[(&str, &dyn std::fmt::Debug)],
    bytes: &[u8],
) -> std::fmt::Result {
    if fields.is_empty() {
        return write!(f, "{name}({bytes:02x?})");
    }
    let mut shown = f.debug_struct(name);
    for (name, value) in fields {
        shown.field(name, value);
    }
    shown.finish()
}

/// Declares a one-byte enum that keeps unknown numbers. Each variant has its number and its text;
/// `else` gives the text of the unknown ones, in which `{}` is the number.
macro_rules! wire_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $($(#[$doc:meta])* $variant:ident = $number:literal, $text:literal;)*
        } else $unknown:literal
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant,)*
            /// A number that has no name here.
            Unknown(u8),
        }

        impl From<u8> for $name {
            #[inline]
            fn from(number: u8) -> Self {
                match number {
                    $($number => Self::$variant,)*
                    other => Self::Unknown(other),
                }
            }
        }

        impl From<$name> for u8 {
            #[inline]
            fn from(value: $name) -> u8 {
                match value {
                    $($name::$variant => $number,)*
                    $name::Unknown(other) => other,
                }
            }
        }

        impl $name {
            /// What it prints as, unless it is unknown.
            #[inline]
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$variant => Some($text),)*
                    Self::Unknown(_) => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => f.pad(&$unknown.replace("{}", &u8::from(*self).to_string())),
                }
            }
        }

        $crate::field::field_via!($name, u8, 8, $name::from, u8::from);
    };
}
