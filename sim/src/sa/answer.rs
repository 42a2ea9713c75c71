//! Collecting the records that match a query, and shaping them as the answer to a Get or a GetTable.

use madrigal_wire::{Mad, Method, Query, Record, SaStatus, Status, append_record};

/// The most bytes in one table: a million paths.
const MAX_TABLE_BYTES: usize = 64 << 20;

/// A result, or the status of the refusal.
pub(super) type Outcome<T = ()> = Result<T, Status>;

pub(super) enum Answer {
    /// The request's MAD now holds it.
    InPlace,
    /// The data of a multi-packet response.
    Table(Vec<u8>),
}

/// A search under way.
pub(super) struct Found<R> {
    /// A search that reads a field more widely than by its bits takes it out of here.
    pub query: Query<R>,
    /// Whether the request is a Get, which has room for one record.
    pub wants_one: bool,
    table: Vec<u8>,
}

impl<R: Record> Found<R> {
    /// Keeps `record` if it matches the query.
    #[inline]
    pub fn offer(&mut self, record: &R) -> Outcome {
        if self.query.matches(record) {
            self.keep(record)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn keep(&mut self, record: &R) -> Outcome {
        self.check_room(1)?;
        append_record(&mut self.table, record);
        Ok(())
    }

    /// Fails unless the answer can take so many more records.
    #[inline]
    pub fn check_room(&self, records: usize) -> Outcome {
        let length = self.table.len() + records * R::STRIDE;
        if self.wants_one && length > R::STRIDE {
            return Err(SaStatus::TooManyRecords.into());
        }
        if length > MAX_TABLE_BYTES {
            return Err(SaStatus::NoResources.into());
        }
        Ok(())
    }
}

/// Answers the query in `mad` with the records that `list` finds.
pub(super) fn search<R: Record>(
    mad: &mut Mad,
    list: impl FnOnce(&mut Found<R>) -> Outcome,
) -> Outcome<Answer> {
    let mut found = Found {
        query: Query::parse(mad),
        wants_one: mad.method() == Method::GET,
        table: Vec::new(),
    };
    list(&mut found)?;
    if found.wants_one && found.table.is_empty() {
        return Err(SaStatus::NoRecords.into());
    }
    mad.sa_header_mut()
        .set_attribute_offset((R::STRIDE / 8) as u16);
    if !found.wants_one {
        return Ok(Answer::Table(found.table));
    }
    let data = mad.data_mut();
    data.fill(0);
    data[..R::STRIDE].copy_from_slice(&found.table);
    Ok(Answer::InPlace)
}
