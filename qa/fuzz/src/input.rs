//! Taking a fuzzer's bytes apart, in a way that seeds are easy to write for.

/// Past its end it gives zeros, so that every input means something.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        let (mut array, bytes) = ([0; N], self.take(N));
        array[..bytes.len()].copy_from_slice(bytes);
        array
    }

    pub fn byte(&mut self) -> u8 {
        self.array::<1>()[0]
    }

    /// The bytes up to the next `separator`, which is dropped.
    pub fn until(&mut self, separator: &[u8]) -> &'a [u8] {
        let mut windows = self.0.windows(separator.len());
        let end = windows.position(|window| window == separator);
        let bytes = self.take(end.unwrap_or(usize::MAX));
        self.take(separator.len());
        bytes
    }

    fn take(&mut self, most: usize) -> &'a [u8] {
        let (bytes, rest) = self.0.split_at(most.min(self.0.len()));
        self.0 = rest;
        bytes
    }
}
