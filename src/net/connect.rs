//! Making a connection, for both styles.

use super::address::Target;
use super::{Options, Raw, open};
use crate::error::Context;
use crate::io::Async;
use crate::runtime::CallSite;
use crate::sys::net::is_in_progress;
use socket2::{Domain, SockAddr, Type};
use std::io;
use std::path::PathBuf;

/// Tries each address in turn, and reports the last one's error.
pub(super) async fn tcp(
    target: Target,
    options: Options,
    site: CallSite,
) -> io::Result<Async<Raw>> {
    let mut outcome = Err(io::Error::new(io::ErrorKind::InvalidInput, "no address to connect to"));
    for address in target.resolve().await? {
        let attempt =
            async { connect(options.open(address, Type::STREAM)?, address.into(), site).await };
        let attempted = attempt.await;
        outcome = attempted.or_cannot(format_args!("connect to {address}"));
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

pub(super) async fn unix(path: PathBuf, site: CallSite) -> io::Result<Async<Raw>> {
    let attempt =
        async { connect(open(Domain::UNIX, Type::STREAM)?, SockAddr::unix(&path)?, site).await };
    attempt.await.doing("connect to", &path)
}

async fn connect(socket: Raw, address: SockAddr, site: CallSite) -> io::Result<Async<Raw>> {
    match socket.connect(&address) {
        Err(error) if !is_in_progress(&error) => return Err(error),
        _ => {}
    }
    let socket = Async::named("connect", site, socket)?;
    socket.write_with(has_connected).await?;
    Ok(socket)
}

/// Being writable is not enough: a refusal looks the same, and an event may be spurious.
fn has_connected(socket: &Raw) -> io::Result<()> {
    if let Some(error) = socket.take_error()? {
        return Err(error);
    }
    match socket.peer_addr() {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => {
            Err(io::ErrorKind::WouldBlock.into())
        }
        peer => peer.map(drop),
    }
}
