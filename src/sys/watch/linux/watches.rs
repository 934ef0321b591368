//! The kernel's watches, counted.
//!
//! inotify has one watch for each inode, however often it is added. A folder can be both on the way
//! to the watched path and inside the watched tree, so its watch must stay until its last use ends.

use super::inotify::{Inotify, Scope, WatchId};
use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::path::Path;
use std::sync::Arc;

pub(super) struct Watches {
    pub inotify: Arc<Inotify>,
    uses: BTreeMap<WatchId, usize>,
}

impl Watches {
    pub fn new() -> io::Result<Self> {
        Ok(Watches { inotify: Arc::new(Inotify::new()?), uses: BTreeMap::new() })
    }

    /// Each success must be matched by one `release`.
    pub fn acquire(&mut self, path: &Path, scope: Scope) -> io::Result<WatchId> {
        let watch = self.inotify.add(path, scope)?;
        *self.uses.entry(watch).or_default() += 1;
        Ok(watch)
    }

    pub fn release(&mut self, watch: WatchId) {
        if let Entry::Occupied(mut uses) = self.uses.entry(watch) {
            *uses.get_mut() -= 1;
            if *uses.get() == 0 {
                uses.remove();
                self.inotify.remove(watch);
            }
        }
    }
}
