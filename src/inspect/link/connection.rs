//! One connection under an explorer: its two sockets, and the messages that wait between them.
//!
//! The sockets belong to no loop, so bytes move only when the network says so.

use super::story::{Direction, Name, Preview};
use socket2::SockRef;
use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::rc::Rc;
use std::time::Duration;

/// While this much waits in one direction, no more is read, and so the sender has to wait.
const MAX_BUFFERED: usize = 16 << 20;

/// How a side has stopped sending.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum End {
    Close,
    Reset,
}

#[derive(Default)]
pub(super) struct Message {
    pub bytes: Vec<u8>,
    /// What follows the bytes.
    pub end: Option<End>,
    /// Its place in the order of arrival, among the messages of all connections.
    pub rank: u64,
}

impl Message {
    pub fn is_empty(&self) -> bool {
        self.size() == 0
    }

    fn size(&self) -> usize {
        self.bytes.len() + usize::from(self.end.is_some())
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.bytes.is_empty() { "" } else { " " };
        match self.end {
            None => Preview(&self.bytes).fmt(f),
            Some(End::Close) => write!(f, "{}{gap}(end)", Preview(&self.bytes)),
            Some(End::Reset) => write!(f, "{}{gap}(reset)", Preview(&self.bytes)),
        }
    }
}

/// One direction. Bytes go from `arriving` through `queue` to `leaving`.
#[derive(Default)]
pub(super) struct Lane {
    /// What has been read since the last message was sealed.
    pub arriving: Message,
    pub queue: VecDeque<Message>,
    /// What has been let through, but which the receiver's kernel has yet to take.
    leaving: VecDeque<u8>,
    end_after_leaving: Option<End>,
    /// Its first message waits for a timer.
    pub is_delayed: Rc<Cell<bool>>,
    /// Its buffer has been full.
    pub has_filled: bool,
    has_read_end: bool,
    has_sent_end: bool,
    /// A write to the sender has failed. The system then reports its reset as a plain end.
    is_sender_gone: bool,
}

impl Lane {
    /// The message that could go now.
    pub fn ready(&self) -> Option<&Message> {
        self.queue.front().filter(|_| !self.is_delayed.get() && !self.is_writing())
    }

    pub fn is_reading(&self) -> bool {
        let messages = self.queue.iter().chain([&self.arriving]);
        !self.has_read_end && messages.map(|it| it.bytes.len()).sum::<usize>() < MAX_BUFFERED
    }

    pub fn is_writing(&self) -> bool {
        !self.leaving.is_empty()
    }
}

pub(super) struct Connection {
    pub name: Name,
    client: TcpStream,
    /// `None` until the link has connected to the server.
    pub server: Option<TcpStream>,
    lanes: [Lane; 2],
    is_reset: bool,
    /// The signature of the message that the server has not answered, if there is one.
    pub unanswered: Option<u64>,
    /// A hash of the signatures of all that it has sent to the server, and of which were answered.
    pub history: u64,
}

impl Connection {
    pub fn new(name: Name, client: TcpStream) -> Self {
        prepare(&client);
        let lanes = Default::default();
        Connection {
            name,
            client,
            server: None,
            lanes,
            is_reset: false,
            unanswered: None,
            history: 0,
        }
    }

    pub fn attach(&mut self, server: TcpStream) {
        prepare(&server);
        self.server = Some(server);
    }

    pub fn lane(&self, direction: Direction) -> &Lane {
        &self.lanes[direction as usize]
    }

    pub fn lane_mut(&mut self, direction: Direction) -> &mut Lane {
        &mut self.lanes[direction as usize]
    }

    /// Whether it only remains to drop it.
    pub fn is_over(&self) -> bool {
        self.is_reset || self.lanes.iter().all(|lane| lane.has_sent_end)
    }

    /// Takes in what has arrived. Returns how many bytes that was, with the end as one more.
    pub fn read(&mut self, direction: Direction, buffer: &mut [u8]) -> usize {
        let sender = match direction {
            Direction::ToServer => Some(&self.client),
            Direction::ToClient => self.server.as_ref(),
        };
        let Some(mut sender) = sender else { return 0 };
        let lane = &mut self.lanes[direction as usize];
        let before = lane.arriving.size();
        while lane.is_reading() {
            match sender.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok(0) if !lane.is_sender_gone => lane.arriving.end = Some(End::Close),
                Ok(0) | Err(_) => lane.arriving.end = Some(End::Reset),
                Ok(count) => lane.arriving.bytes.extend_from_slice(&buffer[..count]),
            }
            lane.has_read_end = lane.arriving.end.is_some();
            acknowledge(sender);
        }
        lane.has_filled |= !lane.has_read_end && !lane.is_reading();
        lane.arriving.size() - before
    }

    /// Starts to deliver `message`.
    pub fn send(&mut self, direction: Direction, message: Message) {
        let lane = self.lane_mut(direction);
        (lane.leaving, lane.end_after_leaving) = (message.bytes.into(), message.end);
        self.flush(direction);
    }

    /// Writes as much as the receiver takes. Returns whether that was anything.
    pub fn flush(&mut self, direction: Direction) -> bool {
        let [to_server, to_client] = &mut self.lanes;
        let (receiver, lane, opposite) = match direction {
            Direction::ToServer => (self.server.as_ref(), to_server, to_client),
            Direction::ToClient => (Some(&self.client), to_client, to_server),
        };
        let Some(mut receiver) = receiver else { return false };
        let before = lane.leaving.len();
        while lane.is_writing() {
            match receiver.write(lane.leaving.as_slices().0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(count) => drop(lane.leaving.drain(..count)),
                Err(_) => {
                    lane.leaving.clear();
                    opposite.is_sender_gone = true;
                    // With the receiver's end read already, nothing else would tell the sender.
                    self.is_reset |= opposite.has_sent_end;
                }
            }
        }
        if let Some(end) = lane.end_after_leaving.take_if(|_| lane.leaving.is_empty()) {
            lane.has_sent_end = true;
            match end {
                // If this fails, the receiver is gone, and a read will say so.
                End::Close => drop(receiver.shutdown(Shutdown::Write)),
                End::Reset => self.is_reset = true,
            }
        }
        lane.leaving.len() < before
    }
}

impl Drop for Connection {
    /// Resets both sockets, unless both sides have ended in order. A reset also frees the ports at
    /// once, where a close would hold them for a minute.
    fn drop(&mut self) {
        if self.is_reset || !self.is_over() {
            for socket in self.server.iter().chain([&self.client]) {
                let _ = SockRef::from(socket).set_linger(Some(Duration::ZERO));
            }
        }
    }
}

/// These calls fail only if the connection has, which its first read will say.
fn prepare(socket: &TcpStream) {
    let _ = socket.set_nonblocking(true);
    let _ = socket.set_nodelay(true);
}

/// Until its bytes are acknowledged, the sender holds back its next small write (Nagle's algorithm),
/// which would cut a message in two. Only Linux can be told not to delay that.
fn acknowledge(_socket: &TcpStream) {
    #[cfg(target_os = "linux")]
    let _ = SockRef::from(_socket).set_tcp_quickack(true);
}
