//! Bytes between Rust and JavaScript.

use crate::native::Native;
use rquickjs::function::This;
use rquickjs::{Ctx, FromJs, Function, IntoJs, Object, Result, TypedArray, Value};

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
    /// By way of hex, because rquickjs lends an array's memory only to `unsafe` code.
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let to_hex: Function = Object::from_js(ctx, value.clone())?.get("toHex")?;
        let digits: String = to_hex.call((This(value),))?;
        let bytes = hex::decode(digits).map_err(|_| rquickjs::Error::new_from_js("value", "bytes"));
        bytes.map(Bytes)
    }
}
