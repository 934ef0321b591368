//! Everything that differs between operating systems, with a folder for each, as in mio.
//!
//! Each folder offers the same modules, so the rest of the crate names no system. They hold the
//! calls that neither `std`, mio nor socket2 offer, behind safe functions.
#![allow(unsafe_code)]

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub(crate) use unix::*;

mod direction;
pub(crate) use direction::Direction;
