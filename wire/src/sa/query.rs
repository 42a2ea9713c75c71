//! Asking for records by the values of some of their fields.

use std::ops::Range;

use derive_more::BitOr;

use crate::field::field_via;
use crate::{Attribute, Mad, Method};

/// A set of a record's fields. Each record type has constants for its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BitOr)]
pub struct ComponentMask(pub u64);
field_via!(ComponentMask, u64, 64, ComponentMask, |mask| mask.0);

impl ComponentMask {
    /// Whether every field of `other` is in the set.
    #[inline]
    pub const fn contains(self, other: ComponentMask) -> bool {
        self.0 & other.0 == other.0
    }
}

/// An attribute that the subnet administrator keeps a table of.
pub trait Record: Attribute + Default {
    /// The width in bits of each field that a component mask can name, reserved ones too, in order.
    const COMPONENT_WIDTHS: &'static [u16];
    /// Its length in a table, which pads it to 8 bytes.
    const STRIDE: usize = size_of::<Self>().next_multiple_of(8);
}

/// The values that a record must have in some of its fields.
///
/// ```
/// use madrigal_wire::{Lid, LinkRecord};
///
/// let query = LinkRecord::query().from_lid(Lid(7));
/// let mut link = LinkRecord::default();
/// assert!(!query.matches(&link));
/// link.set_from_lid(Lid(7));
/// assert!(query.matches(&link));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Query<R> {
    record: R,
    mask: ComponentMask,
}

impl<R: Record> Query<R> {
    /// Asks for the records that agree with `record` in the fields `mask`.
    pub fn new(record: R, mask: ComponentMask) -> Query<R> {
        Query { record, mask }
    }

    /// The query that a request carries. Its attribute id is not consulted.
    pub fn parse(request: &Mad) -> Query<R> {
        Query::new(*request.attribute(), request.sa_header().component_mask())
    }

    /// A request that carries the query.
    pub fn to_mad(&self, method: Method) -> Mad {
        let mut mad = Mad::new(R::CLASS, method, R::ID);
        mad.sa_header_mut().set_component_mask(self.mask);
        *mad.attribute_mut() = self.record;
        mad
    }

    /// The values asked for.
    pub fn record(&self) -> &R {
        &self.record
    }

    /// The fields that count.
    pub fn mask(&self) -> ComponentMask {
        self.mask
    }

    /// Adds the fields `mask`, whose values `set` writes.
    #[must_use]
    pub fn with(mut self, mask: ComponentMask, set: impl FnOnce(&mut R)) -> Query<R> {
        set(&mut self.record);
        self.mask = self.mask | mask;
        self
    }

    /// Lets the fields `mask` have any value.
    #[must_use]
    pub fn without(mut self, mask: ComponentMask) -> Query<R> {
        self.mask.0 &= !mask.0;
        self
    }

    /// Whether `record` has exactly the values asked for.
    ///
    /// An administrator reads a few fields more widely: a LID may be any of a port's, and a path's
    /// MTU, rate and lifetime are compared by their selectors.
    #[inline]
    pub fn matches(&self, record: &R) -> bool {
        let (wanted, found) = (self.record.as_bytes(), record.as_bytes());
        self.mask.0 == 0 || self.spans().all(|bits| agree(wanted, found, bits))
    }

    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        let named = (u64::BITS - self.mask.0.leading_zeros()) as usize;
        let spans = R::COMPONENT_WIDTHS.iter().scan(0, |end, &width| {
            let start = std::mem::replace(end, *end + usize::from(width));
            Some(start..*end)
        });
        let numbered = spans.take(named).enumerate();
        numbered.filter_map(|(index, span)| (self.mask.0 >> index & 1 == 1).then_some(span))
    }
}

fn agree(left: &[u8], right: &[u8], bits: Range<usize>) -> bool {
    (bits.start / 8..bits.end.div_ceil(8)).all(|byte| {
        let before = bits.start.saturating_sub(byte * 8);
        let after = (byte * 8 + 8).saturating_sub(bits.end);
        (left[byte] ^ right[byte]) & (0xff >> before) & (0xff << after) == 0
    })
}

/// Declares the layout of a [`Record`], and then the widths of its components. A field that has a
/// `mask` gets a constant for that, and a query method.
macro_rules! record {
    (
        $(#[$meta:meta])*
        pub struct $name:ident[$size:expr]: $id:literal {$(
            $(#[$doc:meta])*
            $field:ident: $type:ty = $offset:expr, $width:expr $(, mask $mask:expr)?;
        )*}
        components $widths:expr
    ) => {
        layout! {
            $(#[$meta])*
            pub struct $name[$size]: SUBNET_ADMIN $id {
                $($(#[$doc])* $field: $type = $offset, $width;)*
            }
        }

        impl $crate::Record for $name {
            const COMPONENT_WIDTHS: &'static [u16] = &$widths;
        }

        pastey::paste! {
            impl $name {
                $($(
                    #[doc = concat!("Names [`Self::", stringify!($field), "`] in a query.")]
                    pub const [<$field:upper>]: $crate::ComponentMask = $crate::ComponentMask($mask);
                )?)*

                /// Asks for every such record, until it is narrowed.
                pub fn query() -> $crate::Query<$name> {
                    $crate::Query::default()
                }
            }

            #[allow(clippy::wrong_self_convention, reason = "the methods are named after fields")]
            impl $crate::Query<$name> {
                $($(
                    #[doc = concat!(
                        "Asks for this [`", stringify!($name), "::", stringify!($field), "`]."
                    )]
                    #[must_use]
                    pub fn $field(self, value: $type) -> Self {
                        self.with($crate::ComponentMask($mask), |it| it.[<set_ $field>](value))
                    }
                )?)*
            }

            #[test]
            fn [<each_mask_of_a_ $name:snake _covers_its_field>]() {
                let ones = $name::from_bytes([0xff; $name::SIZE]);
                $($($crate::sa::query::assert_covers($name::query().$field(ones.$field()), $mask);)?)*
            }
        }
    };
}
pub(super) use record;

/// Checks that the bits which a query compares are exactly those set in its record.
#[cfg(test)]
#[track_caller]
pub(super) fn assert_covers<R: Record>(query: Query<R>, mask: u64) {
    assert_eq!(query.mask.0, mask);
    for bit in 0..size_of::<R>() * 8 {
        let mut flipped = query.record;
        flipped.as_mut_bytes()[bit / 8] ^= 0x80 >> (bit % 8);
        let is_set = query.record.as_bytes()[bit / 8] & 0x80 >> (bit % 8) != 0;
        assert_eq!(query.matches(&flipped), !is_set, "bit {bit} of {mask:#x}");
    }
}
