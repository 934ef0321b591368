//! The system's errors, under libuv's names.

use rquickjs::convert::List;
use rquickjs::{Ctx, IntoJs, Result, Value};
use std::io::{self, ErrorKind as Kind};
use std::iter::successors;

/// Each with its number, the kind that stands for it where the numbers are others, and libuv's words.
const KNOWN: [(&str, i32, Option<Kind>, &str); 22] = [
    ("EACCES", libc::EACCES, Some(Kind::PermissionDenied), "permission denied"),
    ("EADDRINUSE", libc::EADDRINUSE, Some(Kind::AddrInUse), "address already in use"),
    ("EADDRNOTAVAIL", libc::EADDRNOTAVAIL, Some(Kind::AddrNotAvailable), "address not available"),
    ("EBADF", libc::EBADF, None, "bad file descriptor"),
    ("ECANCELED", libc::ECANCELED, None, "operation canceled"),
    ("ECONNREFUSED", libc::ECONNREFUSED, Some(Kind::ConnectionRefused), "connection refused"),
    ("ECONNRESET", libc::ECONNRESET, Some(Kind::ConnectionReset), "connection reset by peer"),
    ("EEXIST", libc::EEXIST, Some(Kind::AlreadyExists), "file already exists"),
    ("EINVAL", libc::EINVAL, Some(Kind::InvalidInput), "invalid argument"),
    ("EIO", libc::EIO, None, "i/o error"),
    ("EISDIR", libc::EISDIR, Some(Kind::IsADirectory), "illegal operation on a directory"),
    ("ELOOP", libc::ELOOP, None, "too many symbolic links encountered"),
    ("EMFILE", libc::EMFILE, None, "too many open files"),
    ("ENAMETOOLONG", libc::ENAMETOOLONG, Some(Kind::InvalidFilename), "name too long"),
    ("ENOENT", libc::ENOENT, Some(Kind::NotFound), "no such file or directory"),
    ("ENOSPC", libc::ENOSPC, Some(Kind::StorageFull), "no space left on device"),
    ("ENOTDIR", libc::ENOTDIR, Some(Kind::NotADirectory), "not a directory"),
    ("ENOTEMPTY", libc::ENOTEMPTY, Some(Kind::DirectoryNotEmpty), "directory not empty"),
    ("EPERM", libc::EPERM, None, "operation not permitted"),
    ("EPIPE", libc::EPIPE, Some(Kind::BrokenPipe), "broken pipe"),
    ("EROFS", libc::EROFS, Some(Kind::ReadOnlyFilesystem), "read-only file system"),
    ("ETIMEDOUT", libc::ETIMEDOUT, Some(Kind::TimedOut), "connection timed out"),
];

/// In JavaScript it is `[errno, code, words]`.
pub struct SystemError(i32, &'static str, String);

impl SystemError {
    pub fn bad_descriptor() -> Self {
        Self::numbered(libc::EBADF).expect("it is in the table")
    }

    fn numbered(number: i32) -> Option<Self> {
        let &(code, _, _, words) = KNOWN.iter().find(|known| known.1 == number)?;
        Some(SystemError(-number, code, words.into()))
    }
}

impl From<&io::Error> for SystemError {
    fn from(error: &io::Error) -> Self {
        // The crate wraps the system's error in one that says what was being done.
        let mut causes = successors(Some(error as &dyn std::error::Error), |it| it.source());
        let number = causes.find_map(|it| it.downcast_ref::<io::Error>()?.raw_os_error());
        let by_kind = || Some(KNOWN.iter().find(|known| known.2 == Some(error.kind()))?.1);
        let known = number.filter(|_| cfg!(unix)).or_else(by_kind).and_then(Self::numbered);
        known.unwrap_or_else(|| SystemError(-number.unwrap_or(0), "UNKNOWN", error.to_string()))
    }
}

impl From<io::Error> for SystemError {
    fn from(error: io::Error) -> Self {
        Self::from(&error)
    }
}

impl<'js> IntoJs<'js> for SystemError {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        List((self.0, self.1, self.2)).into_js(ctx)
    }
}
