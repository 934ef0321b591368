//! A response, and its body.

use super::request::Incoming;
use crate::Reason;
use crate::context::Snapshot;
use crate::io::AsyncRead;
use bytes::Buf;
use futures_core::Stream;
use hyper::body::{Body as HttpBody, Bytes, Frame, SizeHint};
use pin_project_lite::pin_project;
use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

const READ_SIZE: usize = 64 * 1024;

pub(super) type NextFrame = Poll<Option<Result<Frame<Bytes>, Reason>>>;

/// What a handler answers with.
///
/// ```
/// use phaseloop::http::{Request, Response, StatusCode};
///
/// async fn not_found(_: Request) -> Result<Response, phaseloop::Reason> {
///     Ok(Response::builder().status(StatusCode::NOT_FOUND).body("Not Found".into())?)
/// }
/// ```
pub type Response<B = Body> = hyper::Response<B>;

/// A response's body: text or bytes by `into`, or a stream, which need not be `Send`.
///
/// A stream is polled only as fast as the client reads, and is dropped when the client has gone. If
/// it fails, the response breaks off in a way that the client can tell from an end. It is polled and
/// dropped in the [context](crate::context) in which the `Body` was made.
///
/// ```
/// use futures_lite::stream::{self, StreamExt};
/// use phaseloop::http::{Body, Response};
///
/// let whole: Response = Response::new("all at once".into());
/// let lines = stream::iter(1..=3).map(|n| std::io::Result::Ok(format!("line {n}\n")));
/// let streamed = Response::new(Body::from_stream(lines));
/// ```
pub struct Body(Source);

enum Source {
    Whole(Bytes),
    Streamed(Streamed),
}

struct Streamed {
    /// `None` only during the drop.
    body: Option<Pin<Box<dyn HttpBody<Data = Bytes, Error = Reason>>>>,
    context: Snapshot,
}

impl Drop for Streamed {
    fn drop(&mut self) {
        self.context.run(|| self.body = None);
    }
}

impl Body {
    /// No bytes.
    pub fn empty() -> Self {
        Bytes::new().into()
    }

    /// Any body of the `http-body` crate, with its length and its trailers.
    #[inline]
    pub fn new(body: impl HttpBody<Error: Into<Box<dyn Error + Send + Sync>>> + 'static) -> Self {
        Self::streamed(Foreign { body })
    }

    /// Sends each item of `stream` as it comes.
    pub fn from_stream<T, E>(stream: impl Stream<Item = Result<T, E>> + 'static) -> Self
    where
        T: Into<Bytes>,
        E: Into<Reason>,
    {
        let mut stream = Box::pin(stream);
        Self::from_fn(move |cx| stream.as_mut().poll_next(cx).map_ok(T::into).map_err(E::into))
    }

    /// Sends all that `reader` gives, such as a file. Without a `Content-Length` header, it is
    /// sent in chunks.
    pub fn from_reader(reader: impl AsyncRead + 'static) -> Self {
        let (mut reader, mut buffer) = (Box::pin(reader), vec![0; READ_SIZE]);
        Self::from_fn(move |cx| {
            let count = ready!(reader.as_mut().poll_read(cx, &mut buffer))?;
            Poll::Ready((count > 0).then(|| Ok(Bytes::copy_from_slice(&buffer[..count]))))
        })
    }

    fn from_fn(next: impl FnMut(&mut Context<'_>) -> NextChunk + Unpin + 'static) -> Self {
        Self::streamed(Chunks(next))
    }

    #[inline]
    fn streamed(body: impl HttpBody<Data = Bytes, Error = Reason> + 'static) -> Self {
        let body = Some(Box::pin(body) as _);
        Body(Source::Streamed(Streamed { body, context: Snapshot::capture() }))
    }
}

impl Default for Body {
    fn default() -> Self {
        Self::empty()
    }
}

macro_rules! from_whole {
    ($($whole:ty),+) => {$(
        impl From<$whole> for Body {
            fn from(whole: $whole) -> Self {
                Body(Source::Whole(whole.into()))
            }
        }
    )+};
}

from_whole!(Bytes, String, Vec<u8>, &'static str, &'static [u8]);

impl From<Incoming> for Body {
    fn from(incoming: Incoming) -> Self {
        Self::new(incoming)
    }
}

impl HttpBody for Body {
    type Data = Bytes;
    type Error = Reason;

    #[inline]
    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        match &mut self.0 {
            Source::Whole(bytes) if !bytes.is_empty() => {
                Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes)))))
            }
            Source::Streamed(Streamed { body: Some(body), context }) => {
                context.run(|| body.as_mut().poll_frame(cx))
            }
            _ => Poll::Ready(None),
        }
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        match &self.0 {
            Source::Whole(bytes) => bytes.is_empty(),
            Source::Streamed(it) => it.body.as_ref().is_none_or(|body| body.is_end_stream()),
        }
    }

    #[inline]
    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Source::Streamed(it) => it.body.as_ref().map(|it| it.size_hint()).unwrap_or_default(),
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").field("size", &self.size_hint().exact()).finish_non_exhaustive()
    }
}

type NextChunk = Poll<Option<Result<Bytes, Reason>>>;

struct Chunks<F>(F);

impl<F: FnMut(&mut Context<'_>) -> NextChunk + Unpin> HttpBody for Chunks<F> {
    type Data = Bytes;
    type Error = Reason;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        (self.0)(cx).map_ok(Frame::data)
    }
}

pin_project! {
    /// Another crate's body, with our types for data and errors.
    struct Foreign<B> {
        #[pin]
        body: B,
    }
}

impl<B: HttpBody<Error: Into<Box<dyn Error + Send + Sync>>>> HttpBody for Foreign<B> {
    type Data = Bytes;
    type Error = Reason;

    #[inline]
    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        // Data that is `Bytes` already is not copied.
        let to_bytes = |mut data: B::Data| data.copy_to_bytes(data.remaining());
        let polled = self.project().body.poll_frame(cx);
        polled.map_ok(|frame| frame.map_data(to_bytes)).map_err(|e| Reason::from_boxed(e.into()))
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    #[inline]
    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
