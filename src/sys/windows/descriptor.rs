//! What the poll set can watch: a socket, or a notice. Windows has no descriptors, but these have the
//! names of Unix's types, so that the code above reads the same on every system.

use super::notice::Notice;
use std::io;
use std::os::windows::io::{AsSocket, BorrowedSocket};
use std::sync::Arc;

pub trait AsFd {
    fn as_fd(&self) -> BorrowedFd<'_>;
}

#[derive(Clone, Copy)]
pub struct BorrowedFd<'a>(pub(super) Borrowed<'a>);

#[derive(Clone, Copy)]
pub(super) enum Borrowed<'a> {
    Socket(BorrowedSocket<'a>),
    Notice(&'a Notice),
}

impl AsFd for socket2::Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        BorrowedFd(Borrowed::Socket(self.as_socket()))
    }
}

impl AsFd for std::net::UdpSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        BorrowedFd(Borrowed::Socket(self.as_socket()))
    }
}

impl AsFd for Notice {
    fn as_fd(&self) -> BorrowedFd<'_> {
        BorrowedFd(Borrowed::Notice(self))
    }
}

impl<T: AsFd> AsFd for Arc<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        T::as_fd(self)
    }
}

/// A notice of one's own to watch. Sockets are never duplicated this way.
pub(crate) type Duplicate = Notice;

impl<'a> BorrowedFd<'a> {
    pub(crate) fn socket(self) -> Option<BorrowedSocket<'a>> {
        if let Borrowed::Socket(socket) = self.0 { Some(socket) } else { None }
    }

    pub(in crate::sys) fn try_clone_to_owned(self) -> io::Result<Duplicate> {
        match self.0 {
            Borrowed::Notice(notice) => Ok(notice.clone()),
            Borrowed::Socket(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}
