//! A request's body.

use super::limits::Limits;
use crate::time::{Sleep, sleep};
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame, SizeHint};
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::str::Utf8Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

/// A request's body. The client is held back until it is read.
///
/// Collect it with [`bytes`](Incoming::bytes) or [`text`](Incoming::text), stream it with
/// [`chunk`](Incoming::chunk), or make it a response's [`Body`](super::Body) with `into`.
///
/// ```no_run
/// use phaseloop::http::{Response, Server};
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |request| {
///     let name = request.into_body().text().await?;
///     Ok(Response::new(format!("Hello, {name}!").into()))
/// })?;
/// # Ok(()) }).unwrap();
/// ```
pub struct Incoming {
    /// Kept here because an extension of the request would cost three allocations.
    peer: SocketAddr,
    /// `None` once there is nothing to read, which for most requests is from the start.
    upload: Option<Box<Upload>>,
}

struct Upload {
    body: hyper::body::Incoming,
    /// Read from `body` already.
    peeked: Option<Box<Polled>>,
    max_size: usize,
    patience: Duration,
    /// Runs while the reader waits for the client.
    stall: Option<Sleep>,
    uploads: Uploads,
}

pub(super) type Polled = Option<hyper::Result<Frame<Bytes>>>;

/// What a connection knows of its request bodies, each of which holds a clone until it ends.
#[derive(Clone, Default)]
pub(super) struct Uploads {
    abandoned: Arc<AtomicBool>,
}

impl Uploads {
    pub fn any_open(&self) -> bool {
        Arc::strong_count(&self.abandoned) > 1
    }

    /// Whether the latest request's body was dropped before its end.
    pub fn last_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}

impl Incoming {
    #[inline]
    pub(super) fn new(
        body: hyper::body::Incoming,
        peeked: Option<Box<Polled>>,
        peer: SocketAddr,
        limits: &Limits,
        uploads: &Uploads,
    ) -> Self {
        uploads.abandoned.store(false, Relaxed);
        let upload = (peeked.is_some() || !body.is_end_stream()).then(|| {
            Box::new(Upload {
                body,
                peeked,
                max_size: limits.max_body_size,
                patience: limits.idle_timeout,
                stall: None,
                uploads: uploads.clone(),
            })
        });
        Incoming { peer, upload }
    }

    /// The next piece of the body, or `None` at its end. No limit on size applies.
    ///
    /// # Errors
    /// If the client stalls, or the body breaks off.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        while let Some(frame) = poll_fn(|cx| Pin::new(&mut *self).poll_frame(cx)).await {
            if let Ok(data) = frame?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// The whole body.
    ///
    /// # Errors
    /// As [`chunk`](Incoming::chunk), and as soon as the body is known to be larger than
    /// [`max_body_size`](super::Builder::max_body_size).
    pub async fn bytes(mut self) -> Result<Bytes, BodyError> {
        let limit = self.upload.as_ref().map_or(0, |upload| upload.max_size);
        let mut whole = Vec::new();
        while self.size_hint().lower().saturating_add(whole.len() as u64) <= limit as u64 {
            match self.chunk().await? {
                Some(chunk) => whole.extend_from_slice(&chunk),
                None => return Ok(whole.into()),
            }
        }
        Err(BodyError::TooLarge(limit))
    }

    /// The whole body, as text.
    ///
    /// # Errors
    /// As [`bytes`](Incoming::bytes), and if it is not UTF-8.
    pub async fn text(self) -> Result<String, BodyError> {
        let bytes = self.bytes().await?.into();
        String::from_utf8(bytes).map_err(|error| BodyError::NotUtf8(error.utf8_error()))
    }

    pub(super) fn peer_addr(&self) -> SocketAddr {
        self.peer
    }
}

impl Upload {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let peeked = self.peeked.take().map(|polled| Poll::Ready(*polled));
        if let Poll::Ready(polled) =
            peeked.unwrap_or_else(|| Pin::new(&mut self.body).poll_frame(cx))
        {
            self.stall = None;
            let broken = |error| BodyError::Broken(io::Error::other(error));
            return Poll::Ready(polled.map(|frame| frame.map_err(broken)));
        }
        ready!(Pin::new(self.stall.get_or_insert_with(|| sleep(self.patience))).poll(cx));
        Poll::Ready(Some(Err(BodyError::Stalled(self.patience))))
    }
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let Some(upload) = &mut self.upload else { return Poll::Ready(None) };
        let frame = ready!(upload.poll(cx));
        if frame.as_ref().is_none_or(|frame| frame.is_ok() && upload.body.is_end_stream()) {
            self.upload = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.upload.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match &self.upload {
            None => SizeHint::with_exact(0),
            Some(upload) if upload.peeked.is_some() => SizeHint::new(),
            Some(upload) => upload.body.size_hint(),
        }
    }
}

impl Drop for Incoming {
    #[inline]
    fn drop(&mut self) {
        if let Some(upload) = &self.upload {
            upload.uploads.abandoned.store(true, Relaxed);
        }
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming").field("size", &self.size_hint().exact()).finish_non_exhaustive()
    }
}

/// Why a request's body could not be read.
///
/// The fault is the client's, so a handler that passes it on with `?` answers with its
/// [`status`](BodyError::status) and its message, in place of a 500.
#[derive(Debug)]
#[non_exhaustive]
pub enum BodyError {
    /// It has more than this many bytes: 413.
    TooLarge(usize),
    /// Nothing arrived for this long: 408.
    Stalled(Duration),
    /// It was asked for as text, and is none: 400.
    NotUtf8(Utf8Error),
    /// Its framing is wrong, or the connection ended first: 400.
    Broken(io::Error),
}

impl BodyError {
    /// The status to answer with.
    pub fn status(&self) -> StatusCode {
        match self {
            BodyError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            BodyError::Stalled(_) => StatusCode::REQUEST_TIMEOUT,
            BodyError::NotUtf8(_) | BodyError::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

impl fmt::Display for BodyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request's body ")?;
        match self {
            BodyError::TooLarge(limit) => write!(f, "is over the limit of {limit} bytes"),
            BodyError::Stalled(time) => write!(f, "stopped arriving for {time:?}"),
            BodyError::NotUtf8(error) => write!(f, "is not UTF-8: {error}"),
            BodyError::Broken(error) => write!(f, "is malformed or incomplete: {error}"),
        }
    }
}

impl std::error::Error for BodyError {}
