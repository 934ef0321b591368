//! A proxy that can lose bytes in silence, as a cut network does.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

pub struct Network {
    pub address: SocketAddr,
    /// Whether it loses what goes to the server, and what comes from it.
    loses: [Arc<AtomicBool>; 2],
}

impl Network {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let network =
            Network { address: listener.local_addr().unwrap(), loses: Default::default() };
        let [up, down] = network.loses.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(server) else { continue };
                carry(client.try_clone().unwrap(), server.try_clone().unwrap(), up.clone());
                carry(server, client, down.clone());
            }
        });
        network
    }

    pub fn lose(&self, to_server: bool, from_server: bool) {
        self.loses[0].store(to_server, SeqCst);
        self.loses[1].store(from_server, SeqCst);
    }
}

/// A connection that has lost bytes in one direction never carries any more in it.
fn carry(mut from: TcpStream, mut to: TcpStream, loses: Arc<AtomicBool>) {
    thread::spawn(move || {
        let (mut bytes, mut is_cut) = ([0; 4096], false);
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            is_cut |= loses.load(SeqCst);
            if !is_cut && to.write_all(&bytes[..count]).is_err() {
                return;
            }
        }
    });
}
