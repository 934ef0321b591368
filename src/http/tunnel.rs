//! `CONNECT` over HTTP/2, which `upgrade` hands to the application as a stream of bytes.
//!
//! That stream's type is hyper's `Upgraded`, and only hyper can make one. So hyper is given one end of
//! a socket pair to upgrade, and the HTTP/2 stream is copied to and from the other end.

use super::adapters::Io;
use super::body::Body;
use super::message::{Request, Response};
use crate::net::UnixStream;
use crate::spawn;
use h2::RecvStream;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use std::cell::Cell;
use std::future::ready;
use std::io;
use std::net::Shutdown;

pub(super) struct Tunnel {
    from_client: RecvStream,
    to_application: UnixStream,
}

impl Tunnel {
    /// Also returns the extension in which `upgrade` looks for the application's end.
    pub async fn new(from_client: RecvStream) -> io::Result<(Self, Option<OnUpgrade>)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.write_all(b"CONNECT tunnel:0 HTTP/1.1\r\n\r\n").await?;
        let upgrade = Cell::new(None);
        let accept = service_fn(|request: Request<hyper::body::Incoming>| {
            upgrade.set(Some(hyper::upgrade::on(request)));
            ready(io::Result::Ok(Response::new(Body::empty())))
        });
        let upgrading = http1::Builder::new().serve_connection(Io::new(theirs), accept);
        upgrading.with_upgrades().await.map_err(io::Error::other)?;
        let _hypers_answer = ours.read_chunk().await?;
        Ok((Tunnel { from_client, to_application: ours }, upgrade.take()))
    }

    /// Starts to copy what the client sends, and returns what the application sends.
    pub fn open(self) -> Body {
        let Tunnel { mut from_client, to_application } = self;
        let from_application = Body::from_reader(to_application.clone());
        spawn(async move {
            while let Some(Ok(data)) = from_client.data().await {
                to_application.write_all(&data).await?;
                let _ = from_client.flow_control().release_capacity(data.len());
            }
            to_application.shutdown(Shutdown::Write)
        });
        from_application
    }
}
