//! The data of a GetTable response: records at a fixed distance.

use super::{Record, SaHeader};

/// A table whose length and record size do not fit each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{length} bytes at a stride of {stride} are not a table of {record_size}-byte records")]
pub struct TableError {
    length: usize,
    stride: usize,
    record_size: usize,
}

/// The records in `data`, the whole of a response with this `header`.
///
/// Records may be longer than ours, as a later specification may make them.
///
/// # Errors
/// If the stride is zero or shorter than a record, or the last record is cut.
pub fn parse_table<R: Record>(header: &SaHeader, data: &[u8]) -> Result<Vec<R>, TableError> {
    let stride = usize::from(header.attribute_offset()) * 8;
    let error = TableError {
        length: data.len(),
        stride,
        record_size: size_of::<R>(),
    };
    if stride == 0 && !data.is_empty() {
        return Err(error);
    }
    let mut records = Vec::with_capacity(data.len() / R::STRIDE);
    for chunk in data.chunks(stride.max(1)) {
        records.push(R::read_from_prefix(chunk).map_err(|_| error)?.0);
    }
    Ok(records)
}

/// Adds `record` to the data of a table whose stride is [`Record::STRIDE`].
#[inline]
pub fn append_record<R: Record>(table: &mut Vec<u8>, record: &R) {
    table.extend_from_slice(record.as_bytes());
    table.extend_from_slice(&[0; 8][..R::STRIDE - size_of::<R>()]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LinkRecord;

    fn parse(attribute_offset: u16, data: &[u8]) -> Result<Vec<u16>, TableError> {
        let mut header = SaHeader::default();
        header.set_attribute_offset(attribute_offset);
        let links = parse_table::<LinkRecord>(&header, data)?;
        Ok(links.iter().map(|link| link.to_lid().0).collect())
    }

    const TWO_LINKS: [u8; 16] = [0, 1, 1, 1, 0, 5, 0, 0, 0, 1, 2, 1, 0, 6, 0, 0];

    #[test]
    fn records_are_found_by_the_stride() {
        assert_eq!(parse(1, &TWO_LINKS), Ok(vec![5, 6]));
        assert_eq!(parse(1, &TWO_LINKS[..14]), Ok(vec![5, 6]));
        assert_eq!(parse(2, &TWO_LINKS), Ok(vec![5]));
        assert_eq!(parse(0, &[]), Ok(vec![]));
    }

    #[test]
    fn a_cut_record_or_a_missing_stride_is_an_error() {
        assert!(parse(1, &TWO_LINKS[..13]).is_err());
        assert!(parse(0, &TWO_LINKS).is_err());
    }
}
