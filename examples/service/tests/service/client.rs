//! A blocking client that sends exactly the bytes it is given.

use crate::TIMEOUT;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

pub struct Client(pub BufReader<TcpStream>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|line| {
            let (key, value) = line.split_once(':')?;
            key.eq_ignore_ascii_case(name).then(|| value.trim())
        })
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn summary(&self) -> (u16, &str) {
        (self.status, self.text())
    }
}

pub fn get(path: &str) -> Vec<u8> {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").into()
}

pub fn post(path: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head =
        format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

/// One exchange on a connection of its own.
pub fn ask(address: SocketAddr, request: impl AsRef<[u8]>) -> Reply {
    Client::connect(address).send(request).reply()
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.set_write_timeout(Some(TIMEOUT)).unwrap();
        Client(BufReader::new(stream))
    }

    pub fn stream(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.stream().write_all(bytes.as_ref()).unwrap();
        self
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.0.read_line(&mut line).unwrap(), 0, "the connection has ended");
        line.trim_end().to_owned()
    }

    pub fn take(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub fn head(&mut self) -> Reply {
        let status = self.line()["HTTP/1.1 ".len()..][..3].parse().unwrap();
        let headers = std::iter::repeat_with(|| self.line()).take_while(|line| !line.is_empty());
        Reply { status, headers: headers.collect(), body: Vec::new() }
    }

    /// The next piece of a chunked body. The last is empty.
    pub fn chunk(&mut self) -> Vec<u8> {
        let size = usize::from_str_radix(&self.line(), 16).unwrap();
        let chunk = self.take(size);
        assert_eq!(self.line(), "");
        chunk
    }

    pub fn reply(&mut self) -> Reply {
        let head = self.head();
        let body = match head.header("content-length") {
            Some(length) => self.take(length.parse().unwrap()),
            None => std::iter::repeat_with(|| self.chunk())
                .take_while(|chunk| !chunk.is_empty())
                .flatten()
                .collect(),
        };
        Reply { body, ..head }
    }
}
