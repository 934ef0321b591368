//! The server's two uses of `unsafe`, behind safe functions.
#![allow(unsafe_code)]

use super::incoming::Incoming;
use hyper::rt::ReadBufCursor;
use std::any::TypeId;
use tokio::io::ReadBuf;

/// Lends the room in hyper's buffer to `read`, without zeroing it, and keeps what that fills.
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

/// `body` as an [`Incoming`], if it is one. Unlike `Any`, this does not need `B` to be `'static`.
pub(super) fn as_incoming<B>(body: &B) -> Option<&Incoming> {
    let is_incoming = typeid::of::<B>() == TypeId::of::<Incoming>();
    // SAFETY: equal ids mean that the types differ in lifetimes at most, and `Incoming` has none.
    is_incoming.then(|| unsafe { &*std::ptr::from_ref(body).cast() })
}
