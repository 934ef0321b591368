//! A link with no explorer: a task for each connection copies its bytes as they come.

use super::route::Route;
use super::story::{Direction, Name, Preview, report};
use crate::net::{TcpListener, TcpStream};
use crate::observe::{self, Jump};
use crate::{JoinHandle, spawn};
use event_listener::Event;
use foldhash::HashMap;
use socket2::SockRef;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::net::Shutdown;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::task::Poll;
use std::time::{Duration, Instant};

pub(super) struct Relay {
    route: Rc<Route>,
    /// Its task owns it, so that it closes with the runtime.
    listener: Weak<TcpListener>,
    acceptor: RefCell<Option<JoinHandle<()>>>,
    /// By number.
    connections: RefCell<HashMap<usize, Entry>>,
    accepted: Cell<usize>,
    released: Event,
    /// How often the clock has been let go after the server spoke.
    quiet_spells: Cell<u32>,
    has_heard: Cell<bool>,
    /// The longest pause that the server has made in the midst of an answer.
    longest_pause: Cell<Duration>,
}

struct Entry {
    task: JoinHandle<()>,
    /// When the server was last sent something, and when it has last spoken since.
    asked_at: Instant,
    heard_at: Option<Instant>,
    /// Until when the virtual clock waits for the server.
    due: Instant,
}

/// A socket that is reset when it is dropped, unless its connection has ended in order.
struct End {
    stream: TcpStream,
    is_finished: Cell<bool>,
}

impl End {
    fn new(stream: TcpStream) -> Self {
        stream.set_ref(false);
        // This fails only if the connection has, which its first read will say.
        let _ = stream.set_nodelay(true);
        End { stream, is_finished: Cell::new(false) }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        if !self.is_finished.get() {
            let _ = SockRef::from(&self.stream).set_linger(Some(Duration::ZERO));
        }
    }
}

impl Relay {
    #[track_caller]
    pub fn start(route: Rc<Route>, listener: std::net::TcpListener) -> io::Result<Rc<Self>> {
        let listener = Rc::new(TcpListener::from_std(listener)?);
        listener.set_ref(false);
        let relay = Rc::new(Relay {
            route,
            listener: Rc::downgrade(&listener),
            acceptor: RefCell::default(),
            connections: RefCell::default(),
            accepted: Cell::new(0),
            released: Event::new(),
            quiet_spells: Cell::new(0),
            has_heard: Cell::new(false),
            longest_pause: Cell::default(),
        });
        let (accepting, watching) = (relay.clone(), relay.clone());
        let acceptor = spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                accepting.add(End::new(client));
            }
        });
        acceptor.set_ref(false);
        relay.acceptor.replace(Some(acceptor));
        observe::before_jump(move || watching.hold_clock());
        Ok(relay)
    }

    pub fn release(&self) {
        self.released.notify(usize::MAX);
    }

    pub fn cut(&self) {
        // The client takes these for connections already.
        while let Some(Ok((client, _))) = self.listener.upgrade().map(|it| it.try_accept()) {
            drop(End::new(client));
        }
        self.connections.take().into_values().for_each(|entry| entry.task.abort());
    }

    pub fn close(&self) {
        self.cut();
        self.acceptor.take().inspect(|acceptor| acceptor.abort());
    }

    fn hold_clock(&self) -> Jump {
        let due = self.connections.borrow().values().map(|entry| entry.due).max();
        match due.and_then(|due| due.checked_duration_since(Instant::now())) {
            Some(left) if !observe::serves(self.route.server) => Jump::Postpone(left),
            _ => {
                let spells = self.quiet_spells.get();
                self.quiet_spells.set(spells.saturating_add(self.has_heard.take().into()));
                Jump::Allow
            }
        }
    }

    fn add(self: &Rc<Self>, client: End) {
        self.accepted.set(self.accepted.get() + 1);
        let (relay, number) = (self.clone(), self.accepted.get());
        let task = spawn(async move {
            // Dropping the sockets has told both peers of the error.
            let _ = relay.serve(number, client).await;
            relay.connections.borrow_mut().remove(&number);
        });
        task.set_ref(false);
        // The server may be one that speaks first.
        let asked_at = Instant::now();
        let due = asked_at + self.route.long_silence().min(self.route.answer_timeout.get());
        self.connections.borrow_mut().insert(number, Entry { task, asked_at, heard_at: None, due });
    }

    async fn serve(&self, number: usize, client: End) -> io::Result<()> {
        let server = End::new(TcpStream::connect(self.route.server).await?);
        let is_broken = Cell::new(false);
        let copy = async |from: &End, to: &End, direction| {
            loop {
                let chunk = from.stream.read_chunk().await?;
                if direction == Direction::ToClient {
                    self.note_answer(number);
                }
                while self.route.is_held.get() {
                    self.released.listen().await;
                }
                if direction == Direction::ToServer {
                    self.note_request(number);
                }
                let name = Name { link: 0, number };
                let Some(bytes) = chunk else {
                    report(&self.route, format_args!("{name} {direction} (end)"));
                    // After a failed write, the system reports the reset as a plain end.
                    let reset = || Err(io::ErrorKind::ConnectionReset.into());
                    return if is_broken.get() {
                        reset()
                    } else {
                        to.stream.shutdown(Shutdown::Write)
                    };
                };
                report(&self.route, format_args!("{name} {direction} {}", Preview(&bytes)));
                // What the receiver said before it left must still be delivered.
                if to.stream.write_all(&bytes).await.is_err() {
                    is_broken.set(true);
                    return Ok(());
                }
            }
        };
        let (up, down) = (Direction::ToServer, Direction::ToClient);
        try_join(copy(&client, &server, up), copy(&server, &client, down)).await?;
        [&client, &server].into_iter().for_each(|end| end.is_finished.set(!is_broken.get()));
        Ok(())
    }

    fn note_request(&self, number: usize) {
        if let Some(entry) = self.connections.borrow_mut().get_mut(&number) {
            (entry.asked_at, entry.heard_at) = (Instant::now(), None);
            entry.due = entry.asked_at + self.route.answer_timeout.get();
        }
    }

    /// More of the answer may follow. The wait for that shrinks as the server proves to be prompt.
    fn note_answer(&self, number: usize) {
        let (now, silence) = (Instant::now(), self.route.silence.get());
        let mut connections = self.connections.borrow_mut();
        let Some(entry) = connections.get_mut(&number) else { return };
        if let Some(earlier) = entry.heard_at.replace(now).filter(|_| now < entry.due) {
            self.longest_pause.set(self.longest_pause.get().max(now - earlier));
        }
        self.has_heard.set(true);
        let on_trial = silence * 10 / 2_u32.saturating_pow(self.quiet_spells.get());
        let wait = on_trial.max(silence).max(self.longest_pause.get() * 2);
        // A server that never stops talking must not hold the clock for ever.
        entry.due = (now + wait).min(entry.asked_at + self.route.answer_timeout.get());
    }
}

/// Awaits both, or the first error.
async fn try_join<F: Future<Output = io::Result<()>>>(one: F, other: F) -> io::Result<()> {
    let (one, other) = (pin!(one), pin!(other));
    let mut futures = [Some(one), Some(other)];
    poll_fn(|cx| {
        for slot in &mut futures {
            if let Some(future) = slot
                && future.as_mut().poll(cx)?.is_ready()
            {
                *slot = None;
            }
        }
        if futures.iter().all(Option::is_none) { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
    .await
}
