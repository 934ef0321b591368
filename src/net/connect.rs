//! Making a connection, for both styles.

use super::address::Target;
use super::{Options, Raw, open};
use crate::error::Context;
use crate::io::awaited::Async;
use crate::scheduler::CallSite;
use crate::sys::net::is_in_progress;
use crate::time::{Sleep, sleep};
use socket2::{Domain, SockAddr, Type};
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::task::Poll;
use std::time::Duration;

/// How long an address may stay silent before the next is tried beside it, as RFC 8305 advises.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// No event says when a Unix backlog is no longer full, so connecting is tried again after pauses that double.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// A connection, with its peer's address: the system forgets that when the connection is reset.
#[derive(Debug)]
pub(crate) struct Connected {
    pub socket: Async<Raw>,
    /// `None` for a Unix socket, and for one that was taken over.
    pub peer: Option<SocketAddr>,
    /// Whether the program may have another descriptor for it.
    pub is_shared: AtomicBool,
}

impl Connected {
    pub fn new(socket: Async<Raw>, peer: Option<SocketAddr>) -> Self {
        Connected { socket, peer, is_shared: AtomicBool::new(peer.is_none()) }
    }
}

/// Starts the addresses in turn, each when the one before has failed or been silent for too long.
/// The first to connect wins. If none does, the error is the last address's.
pub(super) async fn tcp(target: Target, options: Options, site: CallSite) -> io::Result<Connected> {
    let attempt = async |address: SocketAddr| {
        let attempted =
            async { connect(options.open(address, Type::STREAM)?, address.into(), site).await };
        attempted.await.or_cannot(format_args!("connect to {address}"))
    };
    let mut untried = target.resolve().await?.into_iter();
    let (mut attempts, mut delay) = (Vec::new(), None::<Sleep>);
    let mut last_error = None;
    poll_fn(|cx| {
        loop {
            let mut index = 0;
            while let Some((is_last, attempt)) = attempts.get_mut(index) {
                match Future::poll(Pin::as_mut(attempt), cx) {
                    Poll::Pending => index += 1,
                    Poll::Ready(Ok(connected)) => return Poll::Ready(Ok(connected)),
                    Poll::Ready(Err(error)) => {
                        if *is_last {
                            last_error = Some(error);
                        }
                        drop(attempts.remove(index));
                        delay = None;
                    }
                }
            }
            if delay.as_mut().is_some_and(|delay| Pin::new(delay).poll(cx).is_pending()) {
                return Poll::Pending;
            }
            match untried.next() {
                Some(address) => {
                    let is_last = untried.len() == 0;
                    attempts.push((is_last, Box::pin(attempt(address))));
                    delay = (!is_last).then(|| sleep(ATTEMPT_DELAY));
                }
                None if attempts.is_empty() => {
                    let none =
                        || io::Error::new(io::ErrorKind::InvalidInput, "no address to connect to");
                    return Poll::Ready(Err(last_error.take().unwrap_or_else(none)));
                }
                None => return Poll::Pending,
            }
        }
    })
    .await
}

/// Waits while the backlog is full, as a blocking connect does.
pub(crate) async fn unix(path: PathBuf, site: CallSite) -> io::Result<Connected> {
    let mut pause = FIRST_PAUSE;
    loop {
        let attempt = async {
            connect(open(Domain::UNIX, Type::STREAM)?, SockAddr::unix(&path)?, site).await
        };
        match attempt.await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => sleep(pause).await,
            outcome => return outcome.doing("connect to", &path),
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

async fn connect(socket: Raw, address: SockAddr, site: CallSite) -> io::Result<Connected> {
    match socket.connect(&address) {
        Err(error) if !is_in_progress(&error) => return Err(error),
        _ => {}
    }
    let socket = Async::connection("connect", site, socket)?;
    let peer = socket.write_with(connected_peer).await?.as_socket();
    Ok(Connected::new(socket, peer))
}

/// Being writable is not enough: a refusal looks the same, and an event may be spurious.
fn connected_peer(socket: &Raw) -> io::Result<SockAddr> {
    if let Some(error) = socket.take_error()? {
        return Err(error);
    }
    match socket.peer_addr() {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => {
            Err(io::ErrorKind::WouldBlock.into())
        }
        peer => peer,
    }
}
