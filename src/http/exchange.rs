//! One request and its response: calling the handler, and containing its failures.

use super::activity::Activity;
use super::body::NextFrame;
use super::incoming::Polled;
use super::roster::Roster;
use super::{Body, BodyError, Handler, Incoming, Response};
use crate::{Reason, yield_now};
use hyper::body::{Body as HttpBody, Bytes, Frame, SizeHint};
use hyper::header::{CONNECTION, CONTENT_TYPE, EXPECT, HeaderValue};
use hyper::service::{HttpService, service_fn};
use hyper::{StatusCode, Version};
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

/// hyper copies each piece of a body into its buffer, so a large one is handed over in parts.
const MAX_PIECE: usize = 64 * 1024;

/// The client at the other end of a connection, as its exchanges see it.
pub(super) struct Client {
    pub address: SocketAddr,
    pub activity: Rc<Activity>,
    pub roster: Rc<Roster>,
}

/// The handler, as hyper calls it for one connection.
pub(super) fn service(
    client: Rc<Client>,
    handler: Rc<impl Handler>,
) -> impl HttpService<hyper::body::Incoming, ResBody = Outgoing, Error = Infallible, Future: 'static>
{
    service_fn(move |request| answer(&client, &handler, request))
}

#[inline(always)]
fn answer<H: Handler>(
    client: &Rc<Client>,
    handler: &Rc<H>,
    mut request: hyper::Request<hyper::body::Incoming>,
) -> Answer<impl Future<Output = Result<Response, Reason>> + use<H>> {
    client.activity.head_arrived();
    let mut exchange = Exchange { client: client.clone(), working: false };
    exchange.set_working(true);
    let (client, handler, version) = (client.clone(), handler.clone(), request.version());
    let handling = async move {
        let peeked =
            if expects_continue(&request) { send_continue(request.body_mut()).await } else { None };
        let Client { address, activity, roster } = &*client;
        let adopt = |body| Incoming::new(body, peeked, *address, &roster.limits, &activity.uploads);
        handler(request.map(adopt)).await
    };
    Answer { handling, version, exchange: Some(exchange) }
}

pin_project_lite::pin_project! {
    /// Not an `async` block, since each layer of those copies the request and the response again.
    struct Answer<F> {
        #[pin]
        handling: F,
        version: Version,
        exchange: Option<Exchange>,
    }
}

impl<F: Future<Output = Result<Response, Reason>>> Future for Answer<F> {
    type Output = Result<hyper::Response<Outgoing>, Infallible>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let polled = catch(|| this.handling.poll(cx));
        let result = ready!(polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))));
        let mut exchange = this.exchange.take().expect("a future is ready only once");
        let mut response = result.unwrap_or_else(|error| exchange.client.refusal(&error));
        if exchange.client.roster.is_closing() {
            announce_close(&mut response, *this.version);
        }
        exchange.set_working(false);
        Poll::Ready(Ok(response.map(|body| Outgoing { body, rest: None, exchange })))
    }
}

#[inline]
fn expects_continue(request: &hyper::Request<impl HttpBody>) -> bool {
    !request.body().is_end_stream()
        && request.version() == Version::HTTP_11
        && request.headers().contains_key(EXPECT)
}

/// hyper sends `100 Continue` only if it sees the body wanted before there is a response, and a
/// handler that streams the body back responds first. So, as in Node, it is always sent.
///
/// Returns what the asking has read, if anything.
async fn send_continue(body: &mut hyper::body::Incoming) -> Option<Box<Polled>> {
    let asked = poll_fn(|cx| Poll::Ready(Pin::new(&mut *body).poll_frame(cx))).await;
    if let Poll::Ready(polled) = asked {
        return Some(Box::new(polled));
    }
    yield_now().await;
    None
}

fn announce_close(response: &mut Response, version: Version) {
    if version == Version::HTTP_11 && response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
}

#[inline(always)]
fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Reason> {
    catch_unwind(AssertUnwindSafe(f)).map_err(|panic| {
        Reason::msg(format_args!("a handler panicked: {}", Reason::from_panic(panic)))
    })
}

impl Client {
    /// The response in place of a failed handler's. What failed in the server is kept from the client.
    #[cold]
    fn refusal(&self, error: &Reason) -> Response {
        self.report_unless_clients_fault(error);
        let (status, text) = match error.downcast_ref::<BodyError>() {
            Some(error) => (error.status(), format!("{error}\n")),
            None => (StatusCode::INTERNAL_SERVER_ERROR, "Internal Server Error\n".to_owned()),
        };
        let mut response = Response::new(text.into());
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        response
    }

    fn report_unless_clients_fault(&self, error: &Reason) {
        if error.downcast_ref::<BodyError>().is_none() {
            self.roster.report(error);
        }
    }
}

/// Tells the connection when the client is waiting for us, since no timeout runs then.
struct Exchange {
    client: Rc<Client>,
    working: bool,
}

impl Exchange {
    #[inline]
    fn set_working(&mut self, working: bool) {
        match (std::mem::replace(&mut self.working, working), working) {
            (false, true) => self.client.activity.work_began(),
            (true, false) => self.client.activity.work_ended(),
            _ => {}
        }
    }
}

impl Drop for Exchange {
    #[inline]
    fn drop(&mut self) {
        self.set_working(false);
    }
}

/// A response's body on its way out.
pub(super) struct Outgoing {
    body: Body,
    /// What is left of a piece over `MAX_PIECE`.
    rest: Option<Box<Bytes>>,
    exchange: Exchange,
}

impl HttpBody for Outgoing {
    type Data = Bytes;
    type Error = Reason;

    #[inline(always)]
    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        let mut frame = match self.rest.take() {
            Some(rest) => Frame::data(*rest),
            None => {
                let polled = catch(|| Pin::new(&mut self.body).poll_frame(cx));
                self.exchange.set_working(matches!(polled, Ok(Poll::Pending)));
                match polled {
                    Ok(Poll::Ready(Some(Ok(frame)))) => frame,
                    Ok(Poll::Ready(None)) => return Poll::Ready(None),
                    Ok(Poll::Pending) => return Poll::Pending,
                    Ok(Poll::Ready(Some(Err(error)))) | Err(error) => {
                        self.exchange.client.report_unless_clients_fault(&error);
                        return Poll::Ready(Some(Err(error)));
                    }
                }
            }
        };
        if let Some(data) = frame.data_mut().filter(|data| data.len() > MAX_PIECE) {
            self.rest = Some(Box::new(data.split_off(MAX_PIECE)));
        }
        Poll::Ready(Some(Ok(frame)))
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        self.rest.is_none() && self.body.is_end_stream()
    }

    /// hyper asks only before the first piece, when there is no rest.
    #[inline]
    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
