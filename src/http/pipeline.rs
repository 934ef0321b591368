//! Whether hyper holds pipelined requests that it has not begun.
//!
//! A closing server marks its last response with `Connection: close`, so it must know which is the
//! last. hyper does not tell what is in its buffer. But it reads only when it has no whole request
//! left, so any that wait there came with the latest read. That read is kept, and searched only when
//! the server closes.
//!
//! The answer is an estimate, and both errors are safe. After a wrong yes, the connection closes as an
//! idle one does. After a wrong no, the client has been told to send the rest again.

/// A larger read is part of an upload, and a copy of each would be dear.
const MAX_KEPT: usize = 8 * 1024;

#[derive(Default)]
pub(super) struct LatestRead {
    bytes: Vec<u8>,
    /// It was too large to keep, so it may hold anything.
    is_unknown: bool,
    /// Set once the server is closing, so that a client which goes on uploading is told to stop.
    pub keeps_any_size: bool,
}

impl LatestRead {
    #[inline]
    pub fn replace(&mut self, bytes: &[u8]) {
        self.bytes.clear();
        self.is_unknown = bytes.len() > MAX_KEPT && !self.keeps_any_size;
        if !self.is_unknown {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Whether it brought more requests than the `begun` that hyper has begun since.
    pub fn has_more_than(&self, begun: usize) -> bool {
        let lines = self.bytes.split_inclusive(|&byte| byte == b'\n');
        let mut starts = lines.map(is_request_line).peekable();
        // The first of those requests may have had its first line in an earlier read.
        let began_earlier = begun > 0 && starts.peek() != Some(&true);
        let count = starts.filter(|&is_start| is_start).count() + usize::from(began_earlier);
        self.is_unknown || count > begun
    }
}

fn is_request_line(line: &[u8]) -> bool {
    line.ends_with(b" HTTP/1.1\r\n") || line.ends_with(b" HTTP/1.0\r\n")
}
