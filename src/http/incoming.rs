//! A request's body.

use super::client::Client;
use super::limits::Limits;
use super::uploads::{OpenUpload, Uploads};
use crate::time::sleep;
use crate::yield_now;
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame, SizeHint};
use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::str::Utf8Error;
use std::sync::Arc;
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
    client: Arc<Client>,
    /// `None` once there is nothing to read, which for most requests is from the start.
    upload: Option<Box<Upload>>,
}

struct Upload {
    source: Source,
    /// Read from `source` already.
    peeked: Option<Box<NextFrame>>,
    max_size: usize,
    idle_timeout: Duration,
    /// Runs while the reader waits for the client.
    stall: Option<Pin<Box<dyn Future<Output = ()> + Send + Sync>>>,
    /// Declared after `source`, so that the protocol knows of a drop before the connection does.
    entry: OpenUpload,
}

/// A body as its protocol gives it.
pub(super) enum Source {
    /// What follows a `CONNECT` over HTTP/2 is no body.
    Empty,
    Http1(hyper::body::Incoming),
    Http2 {
        stream: h2::RecvStream,
        /// What is still to come of the `Content-Length`, if there was one.
        remaining: Option<u64>,
    },
}

impl From<hyper::body::Incoming> for Source {
    #[inline]
    fn from(body: hyper::body::Incoming) -> Self {
        Source::Http1(body)
    }
}

type NextFrame = Option<Result<Frame<Bytes>, BodyError>>;

impl Incoming {
    #[inline]
    pub(super) fn new(
        source: Source,
        client: Arc<Client>,
        limits: &Limits,
        uploads: &Arc<Uploads>,
    ) -> Self {
        let upload = (!source.is_end_stream()).then(|| {
            Box::new(Upload {
                source,
                peeked: None,
                max_size: limits.max_body_size,
                idle_timeout: limits.idle_timeout,
                stall: None,
                entry: uploads.open(),
            })
        });
        Incoming { client, upload }
    }

    /// Shows the protocol that the body is wanted. Returns whether it has yet to come.
    pub(super) fn ask_for_body(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(upload) = &mut self.upload else { return false };
        if let Poll::Ready(frame) = upload.source.poll_frame(cx) {
            upload.peeked = Some(Box::new(frame));
        }
        upload.peeked.is_none()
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

    pub(super) fn client(&self) -> &Arc<Client> {
        &self.client
    }
}

impl Source {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        match self {
            Source::Empty => Poll::Ready(None),
            Source::Http1(body) => Pin::new(body).poll_frame(cx).map_err(broken),
            Source::Http2 { stream, remaining } => {
                let Some(data) = ready!(stream.poll_data(cx)).transpose().map_err(broken)? else {
                    let trailers = ready!(stream.poll_trailers(cx)).map_err(broken)?;
                    return Poll::Ready(trailers.map(|trailers| Ok(Frame::trailers(trailers))));
                };
                // The client may send as much again. If this fails, so will the next read.
                let _ = stream.flow_control().release_capacity(data.len());
                *remaining = remaining.map(|bytes| bytes.saturating_sub(data.len() as u64));
                Poll::Ready(Some(Ok(Frame::data(data))))
            }
        }
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        match self {
            Source::Empty => true,
            Source::Http1(body) => body.is_end_stream(),
            Source::Http2 { stream, .. } => stream.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Source::Empty => SizeHint::with_exact(0),
            Source::Http1(body) => body.size_hint(),
            Source::Http2 { remaining, .. } => {
                remaining.map(SizeHint::with_exact).unwrap_or_default()
            }
        }
    }
}

fn broken(error: impl Error + Send + Sync + 'static) -> BodyError {
    BodyError::Broken(io::Error::other(error))
}

impl Upload {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let peeked = self.peeked.take().map(|frame| Poll::Ready(*frame));
        if let Poll::Ready(frame) = peeked.unwrap_or_else(|| self.source.poll_frame(cx)) {
            self.stall = None;
            self.entry.note_progress();
            return Poll::Ready(frame);
        }
        let limit = self.idle_timeout;
        ready!(self.stall.get_or_insert_with(|| Box::pin(stall(limit))).as_mut().poll(cx));
        self.stall = None;
        Poll::Ready(Some(Err(BodyError::Stalled(limit))))
    }
}

/// Waits for `limit`, and then lets the loop read what came in time while it was busy.
async fn stall(limit: Duration) {
    sleep(limit).await;
    yield_now().await;
    sleep(limit / 16).await;
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let Some(upload) = &mut self.upload else { return Poll::Ready(None) };
        let frame = ready!(upload.poll_frame(cx));
        if frame.as_ref().is_none_or(|frame| frame.is_ok() && upload.source.is_end_stream()) {
            upload.entry.note_end();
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
            Some(upload) => upload.source.size_hint(),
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

impl Error for BodyError {}
