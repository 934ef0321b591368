//! What stands in for the guest without the feature `tokio`. No value of it can exist.

use super::until::Until;
use crate::phase::poll::Reactor;
use crate::scheduler::Sweep;
use crate::task::Tasks;
use std::io;
use std::rc::Rc;

pub(in crate::runtime) enum Guest {}

impl Guest {
    pub fn start(_: &Rc<Reactor>, _: &Rc<Tasks>) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn enter(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn run<F: Future>(&self, _: F) -> F::Output {
        match *self {}
    }

    pub async fn wait(&self, _: Until) -> io::Result<()> {
        match *self {}
    }

    pub fn shut_down(&self, _: &mut Sweep) {
        match *self {}
    }
}
