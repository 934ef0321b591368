//! Bytes between Rust and JavaScript.

use crate::native::Native;
use rquickjs::{Ctx, FromJs, IntoJs, Result, TypedArray, Value};

pub fn define(native: &Native) -> Result<()> {
    native.function("encodeUtf8", |text: String| Bytes(text.into()))?;
    native.function("decodeUtf8", |bytes: Bytes| String::from_utf8_lossy(&bytes.0).into_owned())
}

/// A `Uint8Array`.
pub struct Bytes(pub Vec<u8>);

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        TypedArray::new_copy(ctx.clone(), self.0).map(TypedArray::into_value)
    }
}

impl<'js> FromJs<'js> for Bytes {
    #[expect(unsafe_code, reason = "rquickjs lends an array's memory in no other way")]
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let array = TypedArray::<u8>::from_js(ctx, value)?;
        // SAFETY: no JavaScript, which could change or free the memory, runs before it is copied.
        let bytes = unsafe { array.as_bytes() }.map(<[u8]>::to_vec);
        bytes.map(Bytes).ok_or(rquickjs::Error::new_from_js("a detached array", "bytes"))
    }
}
