//! What the poll set can watch: a socket, or a notice. Windows has no descriptors, but these have the
//! names of Unix's types, so that the code above reads the same on every system.

use super::notice::Notice;
use std::io;
use std::os::windows::io::{AsRawSocket, AsSocket, BorrowedSocket, RawSocket};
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

/// Names something that someone else owns, and keeps open for as long as this is used.
#[derive(Clone)]
pub(crate) struct Descriptor(pub(super) Named);

#[derive(Clone)]
pub(super) enum Named {
    Socket(RawSocket),
    Notice(Notice),
}

impl Descriptor {
    pub fn of(io: &(impl AsFd + ?Sized)) -> Self {
        Descriptor(match io.as_fd().0 {
            Borrowed::Socket(socket) => Named::Socket(socket.as_raw_socket()),
            Borrowed::Notice(notice) => Named::Notice(notice.clone()),
        })
    }
}

/// A notice of one's own to watch. Sockets are never duplicated this way.
pub(crate) type Duplicate = Notice;

impl BorrowedFd<'_> {
    pub(in crate::sys) fn try_clone_to_owned(self) -> io::Result<Duplicate> {
        match self.0 {
            Borrowed::Notice(notice) => Ok(notice.clone()),
            Borrowed::Socket(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}
