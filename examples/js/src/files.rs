//! The system calls of `fs`. As in libuv, each is a blocking call, made at once or on the pool.

use crate::bytes::Bytes;
use crate::host::{Callback, HOST};
use crate::native::Native;
use crate::pool;
use crate::system_error::SystemError;
use rquickjs::convert::List;
use rquickjs::{Array, Ctx, Exception, IntoJs, Object, Result, Value};
use slab::Slab;
use std::fs::{self, File, FileType, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

/// A script's descriptors follow those of the three standard streams.
const FIRST_DESCRIPTOR: usize = 3;

type SharedFile = Arc<Mutex<File>>;

#[derive(Clone, Default)]
pub struct OpenFiles(Arc<Mutex<Slab<SharedFile>>>);

enum Reply {
    Nothing,
    Number(usize),
    Text(String),
    Bytes(Vec<u8>),
    /// Names, each with its type.
    Entries(Vec<(String, FileType)>),
    Stats(Metadata),
}

type Outcome = std::result::Result<Reply, SystemError>;
type Call = Box<dyn FnOnce() -> Outcome + Send>;

/// Both give `(failure, value)`.
pub fn define(native: &Native) -> Result<()> {
    native.function("callNow", |name: String, args: Array| {
        prepare(&name, &args).map(|call| List(split(call())))
    })?;
    native.function("callOnPool", |name: String, args: Array, is_unseen: bool, done: Callback| {
        let (mut call, done) = (prepare(&name, &args)?, move |outcome| done.call(split(outcome)));
        if is_unseen && pool::has_shortcut() {
            match call() {
                Ok(reply) => {
                    pool::take_shortcut(move || done(Ok(reply)));
                    return Ok(());
                }
                // A failure may be the last trip after all, so its moment must be varied.
                failure => call = Box::new(|| failure),
            }
        }
        pool::submit(Duration::ZERO, call, done);
        Result::Ok(())
    })
}

fn split(outcome: Outcome) -> (Option<SystemError>, Reply) {
    outcome.map_or_else(|error| (Some(error), Reply::Nothing), |reply| (None, reply))
}

fn prepare(name: &str, args: &Array) -> Result<Call> {
    fn on_path<T>(
        args: &Array,
        call: impl FnOnce(String) -> io::Result<T> + Send + 'static,
        reply: impl FnOnce(T) -> Reply + Send + 'static,
    ) -> Result<Call> {
        let path = args.get(0)?;
        Ok(Box::new(move || Ok(reply(call(path)?))))
    }
    fn nothing<T>(_: T) -> Reply {
        Reply::Nothing
    }
    let files = HOST.with(|host| host.files.clone());
    let second_path = || args.get::<String>(1);
    match name {
        "open" => {
            let options = open_options(&args.get::<String>(1)?, args.get(2)?);
            on_path(args, move |path| options.open(path), move |file| files.add(file))
        }
        "close" | "fstat" | "read" | "write" => files.prepare(name, args),
        "stat" => on_path(args, fs::metadata, Reply::Stats),
        "lstat" => on_path(args, fs::symlink_metadata, Reply::Stats),
        "access" => on_path(args, fs::metadata, nothing),
        "scandir" => on_path(args, entries, Reply::Entries),
        "mkdir" if args.get(1)? => on_path(args, fs::create_dir_all, nothing),
        "mkdir" => on_path(args, fs::create_dir, nothing),
        "rmdir" if args.get(1)? => on_path(args, fs::remove_dir_all, nothing),
        "rmdir" => on_path(args, fs::remove_dir, nothing),
        "unlink" => on_path(args, fs::remove_file, nothing),
        "realpath" => on_path(args, fs::canonicalize, |it| Reply::Text(it.display().to_string())),
        "rename" => {
            second_path().and_then(|to| on_path(args, |from| fs::rename(from, to), nothing))
        }
        "copyfile" => second_path().and_then(|to| on_path(args, |from| copy(from, to), nothing)),
        _ => Err(Exception::throw_internal(args.ctx(), &format!("no system call {name}"))),
    }
}

impl OpenFiles {
    fn add(&self, file: File) -> Reply {
        Reply::Number(FIRST_DESCRIPTOR + self.0.lock().unwrap().insert(Arc::new(file.into())))
    }

    /// A call whose first argument is a descriptor.
    fn prepare(self, name: &str, args: &Array) -> Result<Call> {
        let descriptor: usize = args.get(0)?;
        let key = descriptor.wrapping_sub(FIRST_DESCRIPTOR);
        let file = self.0.lock().unwrap().get(key).cloned().ok_or_else(SystemError::bad_descriptor);
        Ok(match name {
            "close" => Box::new(move || {
                let closed = self.0.lock().unwrap().try_remove(key);
                closed.map(|_| Reply::Nothing).ok_or_else(SystemError::bad_descriptor)
            }),
            "fstat" => Box::new(|| Ok(Reply::Stats(file?.lock().unwrap().metadata()?))),
            "read" => {
                let (length, offset) = (args.get(1)?, args.get(2)?);
                Box::new(move || match descriptor {
                    0 => Ok(read(&mut io::stdin(), length)?),
                    _ => Ok(at(&file?, offset, |file| read(file, length))?),
                })
            }
            _ => {
                let (Bytes(bytes), offset) = (args.get(1)?, args.get(2)?);
                Box::new(move || {
                    at(&file?, offset, |file| file.write_all(&bytes))?;
                    Ok(Reply::Number(bytes.len()))
                })
            }
        })
    }
}

/// Uses the file at its position, or at `offset`, which leaves the position as it was.
fn at<T>(
    file: &SharedFile,
    offset: Option<u64>,
    call: impl FnOnce(&mut File) -> io::Result<T>,
) -> io::Result<T> {
    let mut file = file.lock().unwrap();
    let Some(offset) = offset else { return call(&mut file) };
    let position = file.stream_position()?;
    file.seek(SeekFrom::Start(offset))?;
    let result = call(&mut file);
    file.seek(SeekFrom::Start(position)).and(result)
}

fn read(from: &mut impl Read, length: usize) -> io::Result<Reply> {
    let mut bytes = vec![0; length];
    let count = from.read(&mut bytes)?;
    bytes.truncate(count);
    Ok(Reply::Bytes(bytes))
}

/// std would empty a file that is copied onto itself.
fn copy(from: String, to: String) -> io::Result<()> {
    let is_same = fs::canonicalize(&to).ok() == Some(fs::canonicalize(&from)?);
    if is_same { Ok(()) } else { fs::copy(from, to).map(drop) }
}

fn entries(folder: String) -> io::Result<Vec<(String, FileType)>> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        entry.and_then(|it| Ok((it.file_name().display().to_string(), it.file_type()?)))
    };
    let mut entries = fs::read_dir(folder)?.map(describe).collect::<io::Result<Vec<_>>>()?;
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

/// Node's flags: `r`, `w` or `a`, then `x` to refuse a file that exists and `+` for both ways.
fn open_options(flag: &str, #[cfg_attr(not(unix), expect(unused))] mode: u32) -> OpenOptions {
    let (has, mut options) = (|letter| flag.contains(letter), OpenOptions::new());
    options.read(has('r') || has('+')).write(has('w') || has('+')).append(has('a'));
    options.create(!has('r')).truncate(has('w')).create_new(has('x'));
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    options
}

/// The bits of a Unix mode that give the type.
fn type_bits(kind: FileType) -> u32 {
    let types =
        [(kind.is_file(), 0o100000), (kind.is_dir(), 0o040000), (kind.is_symlink(), 0o120000)];
    types.into_iter().find_map(|(is_it, bits)| is_it.then_some(bits)).unwrap_or(0)
}

fn stats<'js>(ctx: &Ctx<'js>, it: &Metadata) -> Result<Object<'js>> {
    let ms = |time: io::Result<SystemTime>| {
        let since_epoch = time.ok().and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
        since_epoch.unwrap_or_default().as_secs_f64() * 1e3
    };
    let permissions = if it.permissions().readonly() { 0o444 } else { 0o666 };
    let stats = Object::new(ctx.clone())?;
    stats.set("mode", type_bits(it.file_type()) | permissions)?;
    stats.set("size", it.len() as f64)?;
    stats.set("atimeMs", ms(it.accessed()))?;
    stats.set("mtimeMs", ms(it.modified()))?;
    stats.set("ctimeMs", ms(it.modified()))?;
    stats.set("birthtimeMs", ms(it.created()))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        stats.set("mode", it.mode())?;
        stats.set("ctimeMs", it.ctime() as f64 * 1e3 + it.ctime_nsec() as f64 / 1e6)?;
        stats.set("nlink", it.nlink() as f64)?;
        stats.set("uid", it.uid())?;
        stats.set("gid", it.gid())?;
        stats.set("ino", it.ino() as f64)?;
    }
    Ok(stats)
}

impl<'js> IntoJs<'js> for Reply {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self {
            Reply::Nothing => ().into_js(ctx),
            Reply::Number(number) => number.into_js(ctx),
            Reply::Text(text) => text.into_js(ctx),
            Reply::Bytes(bytes) => Bytes(bytes).into_js(ctx),
            Reply::Entries(entries) => {
                let pairs = entries.into_iter().map(|(name, kind)| List((name, type_bits(kind))));
                Vec::from_iter(pairs).into_js(ctx)
            }
            Reply::Stats(metadata) => stats(ctx, &metadata).map(Object::into_value),
        }
    }
}
