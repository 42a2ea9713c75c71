//! The declarations from which layouts and wire enums are generated.

/// Declares a layout of so many bytes, and with `: CLASS ID` an attribute.
///
/// ```text
/// layout! {
///     /// What it is.
///     pub struct NodeInfo[40]: SUBNET 0x0011 {
///         /// A field: its type, bit offset and width in bits.
///         node_type: NodeType = 16, 8;
///     }
/// }
/// ```
///
/// `at N` after the id places an attribute elsewhere than at the start of its class's data.
/// A field that overruns its type or the layout does not compile.
macro_rules! layout {
    (
        $(#[$meta:meta])*
        pub struct $name:ident[$size:expr] $(: $class:ident $id:literal $(at $at:literal)?)? {
            $($(#[$doc:meta])* $field:ident: $type:ty = $offset:expr, $width:expr;)*
        }
    ) => {
        $(#[$meta])*
        #[derive(
            Clone, Copy, PartialEq, Eq, Hash, zerocopy::FromBytes, zerocopy::IntoBytes,
            zerocopy::KnownLayout, zerocopy::Immutable, zerocopy::Unaligned,
        )]
        #[repr(transparent)]
        pub struct $name([u8; $size]);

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

            $(
                $(#[$doc])*
                #[inline]
                pub fn $field(&self) -> $type {
                    const { assert!($crate::field::fits::<$type>($size, $offset, $width)) };
                    $crate::field::Field::read(&self.0, $offset, $width)
                }

                pastey::paste! {
                    #[doc = concat!(
                        "Sets [`", stringify!($field), "`](Self::", stringify!($field),
                        "), which holds ", stringify!($width), " bits."
                    )]
                    #[inline]
                    pub fn [<set_ $field>](&mut self, value: $type) {
                        $crate::field::Field::write(value, &mut self.0, $offset, $width);
                    }
                }
            )*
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
                $crate::macros::debug_layout(f, stringify!($name), fields, &self.0)
            }
        }

        impl $crate::Layout for $name {}

        $(impl $crate::Attribute for $name {
            const CLASS: $crate::Class = $crate::Class::$class;
            const ID: $crate::AttributeId = $crate::AttributeId($id);
            $(const OFFSET: usize = $at;)?
        })?
    };
}
pub(crate) use layout;

/// Shows a layout by its fields, or by its bytes if it is a plain table.
pub(crate) fn debug_layout(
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
pub(crate) use wire_enum;
