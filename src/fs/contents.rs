//! Reading and writing whole files.

use crate::error::Context;
use crate::pool::Lane;
use crate::request::Request;
use crate::runtime::current;
use crate::sys;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

/// Reads a whole file.
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> Request<Vec<u8>> {
    let path = path.as_ref().to_owned();
    Request::on_pool("fs::read", None, move || read_file(&path))
}

/// Reads a whole file, which must be UTF-8: else the error is `InvalidData`.
#[track_caller]
pub fn read_to_string(path: impl AsRef<Path>) -> Request<String> {
    let path = path.as_ref().to_owned();
    Request::on_pool("fs::read_to_string", None, move || {
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, error);
        let text = String::from_utf8(read_file(&path)?);
        text.map_err(|error| invalid(error.utf8_error())).doing("read", &path)
    })
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path).doing("open", path)?;
    read_all(&file).doing("read", path)
}

/// We ask for one byte more than the file's size. If just the size comes back, that was the end, and
/// no second read need say so. The size is only a hint: a FIFO or a file in `/proc` has none.
fn read_all(file: &File) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    let (size, mut bytes) = (metadata.len() as usize, Vec::new());
    if metadata.is_file() && size > 0 {
        bytes.try_reserve_exact(size + 1)?;
        if sys::fd::read_more(file.as_fd(), &mut bytes)? == size {
            return Ok(bytes);
        }
    }
    // Through `take`, because a `File` would ask for its size again.
    file.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Creates a file or empties it, and writes `contents`.
///
/// One loop's calls of `write` and [`append`] with the same path take effect in order.
#[track_caller]
pub fn write(path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) -> Request<()> {
    put("fs::write", File::options().write(true).truncate(true), path.as_ref(), contents.into())
}

/// Adds `contents` to the end of a file, which is created if it is missing.
///
/// One loop's calls of [`write()`] and `append` with the same path take effect in order.
#[track_caller]
pub fn append(path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) -> Request<()> {
    put("fs::append", File::options().append(true), path.as_ref(), contents.into())
}

#[track_caller]
fn put(name: &'static str, how: &mut OpenOptions, path: &Path, contents: Vec<u8>) -> Request<()> {
    let lane = current::get().local(WriteLanes::default).of(path);
    let (how, path) = (how.create(true).clone(), path.to_owned());
    Request::on_pool(name, Some(&lane), move || {
        let mut file = how.open(&path).doing("open", &path)?;
        file.write_all(&contents).doing("write", &path)?;
        sys::fd::close(file.into()).doing("close", &path)
    })
}

/// A lane for each path that is being written. A lane lives while it has work.
#[derive(Default)]
struct WriteLanes(RefCell<HashMap<PathBuf, Weak<Lane>>>);

impl WriteLanes {
    fn of(&self, path: &Path) -> Arc<Lane> {
        let mut lanes = self.0.borrow_mut();
        lanes.get(path).and_then(Weak::upgrade).unwrap_or_else(|| {
            if lanes.len() == lanes.capacity() {
                lanes.retain(|_, lane| lane.strong_count() > 0);
                // Room for as many again, so that sweeps stay rare.
                let busy = lanes.len();
                lanes.reserve(busy);
            }
            let lane = Lane::new(1);
            lanes.insert(path.to_owned(), Arc::downgrade(&lane));
            lane
        })
    }
}
