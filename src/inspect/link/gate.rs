//! One link under an explorer: its connections, and the real waits for its server.
//!
//! After each thing that it does to a server outside the loop, a gate blocks the loop's thread until
//! that server has said all that it will. So the server is at rest whenever the explorer chooses, and
//! real timing decides nothing.

use super::connection::{Connection, Message};
use super::route::Route;
use super::story::Direction::{self, ToClient, ToServer};
use super::story::Name;
use super::waits::{Place, Wait, Waits, hash, signature};
use crate::observe;
use rustix::event::{PollFd, PollFlags, poll};
use std::cell::RefCell;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::rc::Rc;
use std::time::{Duration, Instant};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_BUFFER: usize = 16 << 10;

/// A sender of less than this cannot have filled its socket's buffer.
const LARGE_READ: usize = 4 << 10;

/// What the gate has just done to the server.
#[derive(Clone, Copy, Hash)]
enum Stimulus {
    Connect,
    /// With the message's signature.
    Request(u64),
    /// The first piece of a message, which is unlikely to get an answer.
    Piece(u64),
    Reset,
    /// Nothing, but the server has begun a late answer.
    None,
}

pub(super) struct Gate {
    pub route: Rc<Route>,
    index: usize,
    listener: Option<TcpListener>,
    pub connections: Vec<Connection>,
    accepted: usize,
    waits: Rc<RefCell<Waits>>,
    buffer: Box<[u8]>,
    /// The latest wait, and when it began. It is to blame if the server speaks before the next.
    last_wait: Option<(Wait, Instant)>,
    /// Whether the clock has waited for the server since then.
    has_held_clock: bool,
    /// When the gate last did something to the server.
    asked_at: Instant,
    /// The server has spoken when it was taken to be at rest, or would not come to rest.
    pub was_late: bool,
}

/// Moving bytes.
impl Gate {
    pub fn new(route: Rc<Route>, listener: TcpListener, search: u64, index: usize) -> Self {
        Gate {
            waits: Waits::recall(search, index, route.server),
            route,
            index,
            listener: Some(listener),
            connections: Vec::new(),
            accepted: 0,
            buffer: vec![0; READ_BUFFER].into(),
            last_wait: None,
            has_held_clock: false,
            asked_at: Instant::now(),
            was_late: false,
        }
    }

    /// Returns the addresses of the new clients.
    pub fn accept(&mut self) -> Vec<SocketAddr> {
        let mut addresses = Vec::new();
        while let Some(Ok((client, address))) = self.listener.as_ref().map(TcpListener::accept) {
            self.accepted += 1;
            let name = Name { link: self.index, number: self.accepted };
            self.connections.push(Connection::new(name, client));
            addresses.push(address);
        }
        addresses
    }

    /// Reads and writes what it can at once. Returns whether the loop may have more to send or
    /// to read, because a socket's buffer has been in the way.
    pub fn exchange(&mut self, has_tokio: bool) -> bool {
        let mut is_unfinished = false;
        for connection in &mut self.connections {
            is_unfinished |= connection.read(ToServer, &mut self.buffer) >= LARGE_READ;
            is_unfinished |= connection.flush(ToClient) | connection.flush(ToServer);
        }
        // A server whose bytes the gate had no space for is not late with the rest.
        let was_blocked = self.connections.iter().any(|it| it.lane(ToClient).has_filled);
        let heard = self.read_server();
        let has_heard = heard > 0;
        let place = self.waits.borrow().place;
        match place {
            Place::Silent if has_heard && has_tokio => self.waits.borrow_mut().place = Place::Tokio,
            _ if has_heard && !was_blocked && (place == Place::Outside || !has_tokio) => {
                self.was_late |= self.blame_last_wait();
            }
            _ => {}
        }
        self.connections.retain(|connection| !connection.is_over());
        is_unfinished || heard >= LARGE_READ
    }

    /// Connects the connection at `index` to the server, or else resets it. Returns our own address.
    pub fn connect(&mut self, index: usize) -> io::Result<SocketAddr> {
        let connected = TcpStream::connect_timeout(&self.route.server, CONNECT_TIMEOUT);
        let (address, server) = connected
            .and_then(|server| Ok((server.local_addr()?, server)))
            .inspect_err(|_| drop(self.connections.remove(index)))?;
        self.connections[index].attach(server);
        self.listen(Stimulus::Connect, None);
        Ok(address)
    }

    /// Returns false if a server outside the loop has left it unanswered.
    pub fn deliver(
        &mut self,
        index: usize,
        direction: Direction,
        message: Message,
        is_whole: bool,
    ) -> bool {
        let (connection, signature) =
            (&mut self.connections[index], hash((signature(&message.bytes), message.end)));
        connection.send(direction, message);
        if direction == ToClient {
            return true;
        }
        if connection.is_over() {
            let name = connection.name;
            self.cut(name);
            return true;
        }
        connection.history = hash((connection.history, signature));
        connection.unanswered = Some(signature);
        let stimulus =
            if is_whole { Stimulus::Request(signature) } else { Stimulus::Piece(signature) };
        !self.listen(stimulus, Some(index)) || self.connections[index].unanswered.is_none()
    }

    /// Resets the connection, unless it has ended in order.
    pub fn cut(&mut self, name: Name) {
        self.connections.retain(|connection| connection.name != name);
        // That may free a lock for which another connection waits.
        self.listen(Stimulus::Reset, None);
    }

    pub fn cut_all(&mut self) {
        self.accept();
        self.connections.clear();
    }

    pub fn close(&mut self) {
        self.listener = None;
        // A query that still waits for a lock runs once the others are gone. Let it, or it would run
        // in the midst of the next run's set-up.
        let count = self.connections.len();
        self.connections.retain(|connection| connection.unanswered.is_some());
        if (1..count).contains(&self.connections.len()) {
            self.listen(Stimulus::Reset, None);
        }
        self.cut_all();
    }

    /// Returns how much has come, as `Connection::read` does.
    fn read_server(&mut self) -> usize {
        let mut total = 0;
        for connection in &mut self.connections {
            let count = connection.read(ToClient, &mut self.buffer);
            if count > 0 && connection.unanswered.take().is_some() {
                connection.history = hash(connection.history);
            }
            total += count;
        }
        total
    }
}

/// Waiting for the server.
impl Gate {
    /// Whether the server may be outside the loop. One on it cannot run while its thread waits.
    pub fn is_outside(&self) -> bool {
        self.waits.borrow().place != Place::Tokio && !observe::serves(self.route.server)
    }

    pub fn is_surely_outside(&self) -> bool {
        self.waits.borrow().place == Place::Outside && self.is_outside()
    }

    /// Reads the server until it is at rest. `asked` is the connection that has sent it a message.
    /// Returns false if the server is on the loop.
    fn listen(&mut self, stimulus: Stimulus, asked: Option<usize>) -> bool {
        if !self.is_outside() {
            return false;
        }
        if !matches!(stimulus, Stimulus::None) {
            self.asked_at = Instant::now();
        }
        let (silence, mut began) = (self.route.silence.get(), None);
        loop {
            let is_unanswered = asked.is_some_and(|it| self.connections[it].unanswered.is_some());
            let (first, least) = match stimulus {
                // Even with no answer to wait for, the server must have time to act on the message.
                Stimulus::Request(_) if is_unanswered => (self.route.long_silence(), silence / 4),
                Stimulus::Piece(_) if is_unanswered => (silence, silence / 4),
                _ => (silence, Duration::ZERO),
            };
            let wait = self.describe_wait(hash((stimulus, is_unanswered)), first, least);
            let duration = self.waits.borrow().duration(wait, &self.route);
            let now = Instant::now();
            let latency = self.wait_for_bytes(duration);
            let mut waits = self.waits.borrow_mut();
            waits.record(wait, latency);
            (self.last_wait, self.has_held_clock) = (Some((wait, now)), false);
            if latency.is_none() {
                if waits.place == Place::Unknown && first > silence {
                    waits.place = Place::Silent;
                }
                return true;
            }
            if began.get_or_insert_with(Instant::now).elapsed() > self.route.answer_timeout.get() {
                (self.was_late, self.has_held_clock) = (true, true);
                return true;
            }
        }
    }

    /// The clock is about to move, so this gives the server its last chance. Returns whether it spoke.
    /// `has_gone_on` says whether any message has moved since the gate last waited.
    pub fn hold_clock(&mut self, has_gone_on: bool) -> bool {
        if std::mem::replace(&mut self.has_held_clock, true) || !self.is_outside() {
            return false;
        }
        let Some((last, _)) = self.last_wait.filter(|_| !self.connections.is_empty()) else {
            return false;
        };
        let (silence, timeout) = (self.route.silence.get(), self.route.answer_timeout.get());
        let is_owed = self.connections.iter().any(|it| it.unanswered.is_some());
        let awaits_greeting = self.connections.iter().any(|it| it.history == 0);
        let wait = match () {
            () if is_owed => self.describe_wait(0, timeout, silence),
            () if awaits_greeting => {
                self.describe_wait(1, self.route.long_silence(), Duration::ZERO)
            }
            () => self.describe_wait(last.key, silence * 10, Duration::ZERO),
        };
        let duration = self.waits.borrow().duration(wait, &self.route).min(timeout);
        if self.wait_for_bytes(duration).is_none() {
            self.waits.borrow_mut().record(wait, None);
            return false;
        }
        self.was_late |= self.blame_last_wait() && has_gone_on;
        // The rest of this answer may still be on its way.
        self.listen(Stimulus::None, None);
        // A server that keeps talking must not hold the clock for ever.
        self.has_held_clock |= self.asked_at.elapsed() > timeout;
        true
    }

    /// Returns false if the server is on the loop, and so was never waited for.
    fn blame_last_wait(&mut self) -> bool {
        let blamed = self.last_wait.take().filter(|_| self.is_outside());
        blamed.inspect(|(wait, began)| self.waits.borrow_mut().correct(*wait, began.elapsed()));
        self.is_outside()
    }

    fn describe_wait(&self, cause: u64, first: Duration, least: Duration) -> Wait {
        // A sum does not depend on which connection of a pool has which part.
        let sum = |part: &dyn Fn(&Connection) -> Option<u64>| {
            self.connections.iter().filter_map(part).fold(0, u64::wrapping_add)
        };
        let heard = sum(&|it| {
            let heard = &it.lane(ToClient).arriving;
            (!heard.is_empty()).then(|| hash((heard.bytes.len(), heard.end)))
        });
        let key = hash((cause, heard, sum(&|it| it.unanswered)));
        Wait { key, context: hash((key, sum(&|it| Some(it.history)))), first, least }
    }

    /// Returns after how long the server spoke, if it did. The time counts from its last read of ours.
    fn wait_for_bytes(&mut self, duration: Duration) -> Option<Duration> {
        let mut began = Instant::now();
        loop {
            // Taken before the read, so that a thread which lost its core does not miss the bytes.
            let left = duration.saturating_sub(began.elapsed());
            if self.connections.iter_mut().fold(false, |any, it| it.flush(ToServer) | any) {
                began = Instant::now();
                continue;
            }
            if self.read_server() > 0 {
                self.waits.borrow_mut().place = Place::Outside;
                return Some(began.elapsed());
            }
            let mut sockets = Vec::from_iter(self.connections.iter().filter_map(|connection| {
                let mut flags = PollFlags::empty();
                flags.set(PollFlags::IN, connection.lane(ToClient).is_reading());
                flags.set(PollFlags::OUT, connection.lane(ToServer).is_writing());
                Some(PollFd::new(connection.server.as_ref()?, flags)).filter(|_| !flags.is_empty())
            }));
            if left.is_zero() || sockets.is_empty() {
                return None;
            }
            // After a signal or any other error, the loop tries again.
            let _ = poll(&mut sockets, left.try_into().ok().as_ref());
        }
    }
}
