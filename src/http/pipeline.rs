//! Whether hyper holds pipelined requests that it has not begun.
//!
//! A closing server marks its last response with `Connection: close`, so it must know which is the
//! last. hyper does not tell what is in its buffer. But it reads only when it has no whole request
//! left, so any that wait there came with the latest read. That read is kept, and searched only when
//! the server closes.
//!
//! The answer is an estimate, and both errors are safe. After a wrong yes, the connection closes as an
//! idle one does. After a wrong no, the client has been told to send the rest again.

/// The size of hyper's reads, outside an upload.
const MAX_KEPT: usize = 8 * 1024;

const END_OF_REQUEST_LINE: &[u8] = b" HTTP/1.1\r\n";

#[derive(Default)]
pub(super) struct LatestRead(Vec<u8>);

impl LatestRead {
    #[inline]
    pub fn replace(&mut self, bytes: &[u8]) {
        self.0.clear();
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(MAX_KEPT)..]);
    }

    /// Whether it brought more requests than the `begun` that hyper has begun since.
    pub fn has_more_than(&self, begun: usize) -> bool {
        let lines = self.0.split_inclusive(|&byte| byte == b'\n');
        let mut starts = lines.map(|line| line.ends_with(END_OF_REQUEST_LINE)).peekable();
        // The first of those requests may have had its first line in an earlier read.
        let began_earlier = begun > 0 && starts.peek() != Some(&true);
        starts.filter(|&is_start| is_start).count() + usize::from(began_earlier) > begun
    }
}
