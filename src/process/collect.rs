//! Reading a child's output to its end, for a request that may be given up.
//!
//! The pipes are unreferenced, so only the request keeps the loop alive. If it is given up, we go on
//! reading and throw the bytes away: closing the pipe would kill the child at its next write.

use crate::io::AsyncRead;
use crate::stdio::Input;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The bytes so far, or `None` if nobody wants them, which is the default.
#[derive(Clone, Default)]
pub(super) struct Collector(Arc<Mutex<Option<Vec<u8>>>>);

impl Collector {
    pub fn keeping() -> Self {
        Collector(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// Takes what has come so far. Whatever comes later is thrown away.
    pub fn take(&self) -> Vec<u8> {
        self.bytes().take().unwrap_or_default()
    }

    pub async fn read_to_end(self, input: Option<Input>) -> io::Result<Vec<u8>> {
        let Some(mut input) = input else { return Ok(Vec::new()) };
        input.set_ref(false);
        let mut chunk = vec![0; 16 << 10];
        loop {
            let count = poll_fn(|cx| Pin::new(&mut input).poll_read(cx, &mut chunk)).await?;
            if count == 0 {
                return Ok(self.take());
            }
            if let Some(bytes) = &mut *self.bytes() {
                bytes.try_reserve(count)?;
                bytes.extend_from_slice(&chunk[..count]);
            }
        }
    }

    fn bytes(&self) -> MutexGuard<'_, Option<Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
