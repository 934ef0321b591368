//! The `fs` module's requests. JavaScript knows an open file by its index.

use crate::host::{Callback, HOST};
use crate::native::Native;
use phaseloop::Request;
use phaseloop::fs::{self, File};
use rquickjs::convert::List;
use rquickjs::function::This;
use rquickjs::{Ctx, FromJs, Function, IntoJs, Object, Result, TypedArray, Value};
use slab::Slab;
use std::cell::RefCell;
use std::error::Error;
use std::fs::{Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

/// libuv's names and words for what these calls can fail with.
const ERRORS: [(i32, &str, &str); 14] = [
    (libc::EACCES, "EACCES", "permission denied"),
    (libc::EBADF, "EBADF", "bad file descriptor"),
    (libc::EEXIST, "EEXIST", "file already exists"),
    (libc::EINVAL, "EINVAL", "invalid argument"),
    (libc::EIO, "EIO", "i/o error"),
    (libc::EISDIR, "EISDIR", "illegal operation on a directory"),
    (libc::ELOOP, "ELOOP", "too many symbolic links encountered"),
    (libc::EMFILE, "EMFILE", "too many open files"),
    (libc::ENAMETOOLONG, "ENAMETOOLONG", "name too long"),
    (libc::ENOENT, "ENOENT", "no such file or directory"),
    (libc::ENOSPC, "ENOSPC", "no space left on device"),
    (libc::ENOTDIR, "ENOTDIR", "not a directory"),
    (libc::EPERM, "EPERM", "operation not permitted"),
    (libc::EROFS, "EROFS", "read-only file system"),
];

pub type OpenFiles = RefCell<Slab<File>>;

fn files<R>(change: impl FnOnce(&mut Slab<File>) -> R) -> R {
    HOST.with(|host| change(&mut host.files.borrow_mut()))
}

pub fn define(native: &Native) -> Result<()> {
    native.function("encodeUtf8", |text: String| Bytes(text.into()))?;
    native.function("decodeUtf8", |bytes: Bytes| String::from_utf8_lossy(&bytes.0).into_owned())?;
    native.function("stat", |path: String, done| answer(fs::metadata(path), done, Stats))?;
    native.function("open", |path: String, flag: String, mode, done| {
        let request = File::open_with(path, open_options(&flag).mode(mode));
        answer(request, done, |file| files(|all| all.insert(file)));
    })?;
    native.function("fstat", |file: usize, done| {
        answer(files(|all| all[file].metadata()), done, Stats);
    })?;
    native.function("read", |file: usize, offset, length, done| {
        answer(files(|all| all[file].read_at(offset, length)), done, Bytes);
    })?;
    native.function("write", |file: usize, bytes: Bytes, done| {
        answer(files(|all| all[file].send(bytes.0)), done, drop);
    })?;
    native.function("close", |file, done| answer(files(|all| all.remove(file)).close(), done, drop))
}

/// Node's flags: `r`, `w` or `a`, then `x` to refuse a file that exists and `+` for both ways.
fn open_options(flag: &str) -> OpenOptions {
    let (has, mut options) = (|letter| flag.contains(letter), OpenOptions::new());
    options.read(has('r') || has('+')).write(has('w') || has('+')).append(has('a'));
    options.create(!has('r')).truncate(has('w')).create_new(has('x'));
    options
}

/// Calls `done(failure, value)`, where a failure is `[errno, code, words]`.
fn answer<T: Send + 'static, V>(request: Request<T>, done: Callback, convert: fn(T) -> V)
where
    V: for<'js> IntoJs<'js> + 'static,
{
    request.on_done(move |result| match result {
        Ok(value) => done.call(((), convert(value))),
        Err(error) => done.call((describe(&error),)),
    });
}

fn describe(error: &io::Error) -> List<(i32, &'static str, String)> {
    let system = error.source().and_then(|source| source.downcast_ref()).unwrap_or(error);
    let number = system.raw_os_error().unwrap_or(0);
    match ERRORS.iter().find(|(known, ..)| *known == number) {
        Some(&(_, code, words)) => List((-number, code, words.into())),
        None => List((-number, "UNKNOWN", system.to_string())),
    }
}

/// A `Uint8Array`.
struct Bytes(Vec<u8>);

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

struct Stats(Metadata);

impl<'js> IntoJs<'js> for Stats {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let (Stats(it), stats) = (self, Object::new(ctx.clone())?);
        let ms = |seconds: i64, nanos: i64| seconds as f64 * 1e3 + nanos as f64 / 1e6;
        let fields = [
            ("mode", it.mode().into()),
            ("nlink", it.nlink() as f64),
            ("uid", it.uid().into()),
            ("gid", it.gid().into()),
            ("ino", it.ino() as f64),
            ("size", it.size() as f64),
            ("atimeMs", ms(it.atime(), it.atime_nsec())),
            ("mtimeMs", ms(it.mtime(), it.mtime_nsec())),
            ("ctimeMs", ms(it.ctime(), it.ctime_nsec())),
        ];
        fields.into_iter().try_for_each(|(name, value)| stats.set(name, value))?;
        Ok(stats.into_value())
    }
}
