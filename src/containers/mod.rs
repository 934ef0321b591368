//! The general-purpose containers that the loop is built from. None of them knows of a loop.
//!
//! Their tuning is kept here, so that the code which uses them shows only its own idea. Each can
//! [`Trim`] itself, which is how memory comes back after a burst.

mod callback;
mod elastic_slab;
mod keyed_slab;
mod radix_heap;
mod table;
mod trim;
mod wait_list;

pub(crate) use callback::Callback;
pub(crate) use elastic_slab::{ElasticSlab, NIL};
pub(crate) use keyed_slab::KeyedSlab;
pub(crate) use radix_heap::{Banded, RadixHeap};
pub(crate) use table::{Key, Table};
pub(crate) use trim::{Trim, Visit};
pub(crate) use wait_list::{WaitId, WaitList};
