//! Reading into hyper's buffer without zeroing it first, and without a copy.
#![allow(unsafe_code)]

use hyper::rt::ReadBufCursor;
use tokio::io::ReadBuf;

/// Lends the room in `cursor` to `read`, and keeps what that fills.
#[inline]
pub(super) fn fill<R>(
    mut cursor: ReadBufCursor<'_>,
    read: impl FnOnce(&mut ReadBuf<'_>) -> R,
) -> R {
    // SAFETY: `ReadBuf`'s safe methods never write uninitialised bytes.
    let room = unsafe { cursor.as_mut() };
    let start = room.as_ptr().cast::<u8>();
    let mut buf = ReadBuf::uninit(room);
    let result = read(&mut buf);
    assert_eq!(buf.filled().as_ptr(), start, "a reader has swapped its buffer");
    let count = buf.filled().len();
    // SAFETY: `buf` still starts at the cursor, and its filled bytes are initialised.
    unsafe { cursor.advance(count) };
    result
}
