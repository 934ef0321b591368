//! `examples/cluster.rs`, end to end.

use std::collections::BTreeSet;
use std::process::Command;
use support::client::{ask, complaint, get, terminate};
use support::{ServerProcess, example, wait_until};

#[test]
fn every_core_greets_and_sigterm_exits_with_0() {
    let mut server = ServerProcess::start(Command::new(example("cluster")).arg("127.0.0.1:0"));
    let (cores, mut met) = (std::thread::available_parallelism().unwrap().get(), BTreeSet::new());
    wait_until("every worker has answered", || {
        let reply = ask(server.address, get("/"));
        assert_eq!(reply.summary(), (200, "Hello, World!"));
        met.insert(reply.header("x-worker").unwrap().to_owned());
        met.len() == cores
    });
    let busy = server.address.to_string();
    assert!(complaint(Command::new(example("cluster")).arg(busy)).contains("in use"));
    terminate(&server.child);
    assert!(server.child.wait().unwrap().success());
}
