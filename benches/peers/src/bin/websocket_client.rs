//! The load for the chat server. It only ever connects to 127.0.0.1.
//!
//! The clients take turns to send a text, and all of them must receive it before the next is sent.

use peers::{WEBSOCKET_BUFFER_LEN, loopback};
use std::error::Error;
use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};
use tungstenite::client::client_with_config;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

const TIMEOUT: Duration = Duration::from_secs(60);

type Client = WebSocket<TcpStream>;

fn connect(server: SocketAddr) -> Result<Client, Box<dyn Error>> {
    let stream = TcpStream::connect(server)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let config = WebSocketConfig::default().read_buffer_size(WEBSOCKET_BUFFER_LEN);
    let (client, _) = client_with_config(format!("ws://{server}/chat"), stream, Some(config))?;
    client.get_ref().set_nonblocking(true)?;
    Ok(client)
}

/// Never sleeps: waking a sleeping client would be billed to the server.
fn receive(client: &mut Client, deadline: Instant) -> Result<Message, Box<dyn Error>> {
    loop {
        match client.read() {
            Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {}
            message => return Ok(message?),
        }
        if Instant::now() > deadline {
            return Err(format!("a text did not arrive within {TIMEOUT:?}").into());
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let numbers: Result<Vec<usize>, _> = std::env::args().skip(1).map(|it| it.parse()).collect();
    let Ok(&[port, count @ (1..), texts]) = numbers.as_deref() else {
        eprintln!("usage: websocket-client PORT CLIENTS TEXTS");
        std::process::exit(2)
    };
    let server = loopback(port as u64);
    let mut clients = (0..count).map(|_| connect(server)).collect::<Result<Vec<_>, _>>()?;
    for number in 0..texts {
        let (text, deadline) = (Message::text(format!("{number:64}")), Instant::now() + TIMEOUT);
        clients[number % count].send(text.clone())?;
        for client in &mut clients {
            assert_eq!(receive(client, deadline)?, text);
        }
    }
    Ok(())
}
