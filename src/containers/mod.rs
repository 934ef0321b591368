//! The general-purpose containers that the loop is built from. None of them knows of a loop.
//!
//! Their tuning is kept here, so that the code which uses them shows only its own idea. Each can
//! [`Trim`] itself, which is how memory comes back after a burst.

mod borrow;
mod callback;
mod elastic_slab;
mod keyed_slab;
mod queue;
mod radix_heap;
mod table;
mod trim;
mod wait_list;

pub(crate) use borrow::briefly;
pub(crate) use callback::Callback;
pub(crate) use elastic_slab::{ElasticSlab, NIL};
pub(crate) use keyed_slab::KeyedSlab;
pub(crate) use queue::Queue;
pub(crate) use radix_heap::{Banded, RadixHeap};
pub(crate) use table::{Key, Table};
pub(crate) use trim::{Trim, Trimmer};
pub(crate) use wait_list::{WaitId, WaitList};
