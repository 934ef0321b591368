//! The chat server, end to end.

mod alone;
mod browser;
mod network;
mod redis;

use async_tungstenite::tungstenite::{self, Message, WebSocket};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command};
use support::client::{Client, ask, get};
use support::{ServerProcess, wait_until};

fn chat() -> Command {
    chat_at("127.0.0.1:0")
}

fn chat_at(address: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_example-chat"));
    command.arg(address);
    command
}

fn wait_for_members(server: &ServerProcess, count: usize) {
    let members = || ask(server.address, get("/members"));
    wait_until("the count of members is right", || members().text() == count.to_string());
}

struct Peer(WebSocket<TcpStream>);

impl Peer {
    fn join(server: &ServerProcess) -> Self {
        Self::connect(server.address, &format!("ws://{}/ws", server.address))
    }

    /// Joins as the page does.
    fn resume(server: &ServerProcess) -> Self {
        Self::connect(server.address, &format!("ws://{}/ws?resume", server.address))
    }

    fn connect(address: SocketAddr, url: &str) -> Self {
        Peer(tungstenite::client(url, Client::connect(address).0.into_inner()).unwrap().0)
    }

    fn say(&mut self, text: &str) {
        self.0.send(Message::text(text)).unwrap();
    }

    /// The next message that is no heartbeat.
    fn next(&mut self) -> Message {
        let mut messages = std::iter::repeat_with(|| self.0.read().unwrap());
        messages.find(|message| *message != Message::binary("alive")).unwrap()
    }

    fn hear(&mut self) -> String {
        match self.next() {
            Message::Text(text) => text.to_string(),
            other => panic!("expected text, and got {other:?}"),
        }
    }
}

/// Has every peer say 1,000 messages at once. All must hear each once, in one and the same order.
fn check_burst(peers: Vec<Peer>) {
    let count = peers.len();
    let talk = move |(name, mut peer): (usize, Peer)| {
        std::thread::spawn(move || {
            (0..1000).for_each(|number| peer.say(&format!("{name}:{number}")));
            ((0..1000 * count).map(|_| peer.hear()).collect::<Vec<_>>(), peer)
        })
    };
    let threads: Vec<_> = peers.into_iter().enumerate().map(talk).collect();
    let (heard, mut peers): (Vec<_>, Vec<_>) =
        threads.into_iter().map(|thread| thread.join().unwrap()).unzip();
    assert!(heard.iter().all(|lines| *lines == heard[0]));
    for name in 0..count {
        let own = heard[0].iter().filter_map(|line| line.strip_prefix(&format!("{name}:")));
        assert!(own.map(|number| number.parse::<usize>().unwrap()).eq(0..1000));
    }
    peers[0].say("the end");
    peers.iter_mut().for_each(|peer| assert_eq!(peer.hear(), "the end"));
}

/// Another program, which is killed when this is dropped.
struct Program(Child);

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
