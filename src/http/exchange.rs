//! One request and its response: calling the handler, and containing its failures.

use super::activity::Activity;
use super::body::NextFrame;
use super::roster::Roster;
use super::{Body, BodyError, Handler, Incoming, Request, Response};
use crate::{Reason, yield_now};
use hyper::body::{Body as HttpBody, Bytes, SizeHint};
use hyper::header::{CONNECTION, CONTENT_TYPE, EXPECT, HeaderValue};
use hyper::{StatusCode, Version};
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};

/// The client at the other end of a connection, as its exchanges see it.
pub(super) struct Client {
    pub address: SocketAddr,
    pub activity: Rc<Activity>,
    pub roster: Rc<Roster>,
}

/// Answers one request.
#[inline]
pub(super) fn answer<H: Handler>(
    client: &Rc<Client>,
    handler: &Rc<H>,
    request: hyper::Request<hyper::body::Incoming>,
) -> impl Future<Output = Result<hyper::Response<Outgoing>, Infallible>> + use<H> {
    let Client { address, activity, roster } = &**client;
    activity.head_arrived();
    let mut exchange = Exchange { client: client.clone(), working: false };
    exchange.set_working(true);
    let (handler, version) = (handler.clone(), request.version());
    let mut request =
        request.map(|body| Incoming::new(body, *address, &roster.limits, &activity.uploads));
    async move {
        if expects_continue(&request) {
            send_continue(&mut request).await;
        }
        let mut handling = pin!(async { handler(request).await });
        let result = poll_fn(|cx| {
            catch(|| handling.as_mut().poll(cx)).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
        });
        let mut response = result.await.unwrap_or_else(|error| exchange.client.refusal(&error));
        if exchange.client.roster.is_closing() {
            announce_close(&mut response, version);
        }
        exchange.set_working(false);
        Ok(response.map(|body| Outgoing { body, exchange }))
    }
}

#[inline]
fn expects_continue(request: &Request) -> bool {
    !request.body().is_end_stream()
        && request.version() == Version::HTTP_11
        && request.headers().contains_key(EXPECT)
}

/// hyper sends `100 Continue` only if it sees the body wanted before there is a response, and a
/// handler that streams the body back responds first. So, as in Node, it is always sent.
async fn send_continue(request: &mut Request) {
    poll_fn(|cx| {
        request.body_mut().ask_for(cx);
        Poll::Ready(())
    })
    .await;
    yield_now().await;
}

fn announce_close(response: &mut Response, version: Version) {
    if version == Version::HTTP_11 && response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
}

#[inline]
fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Reason> {
    catch_unwind(AssertUnwindSafe(f)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Reason::msg(format_args!("a handler panicked: {text}"))
    })
}

impl Client {
    /// The response in place of a failed handler's. What failed in the server is kept from the client.
    #[cold]
    fn refusal(&self, error: &Reason) -> Response {
        self.report_unless_to_blame(error);
        let (status, text) = match error.downcast_ref::<BodyError>() {
            Some(error) => (error.status(), format!("{error}\n")),
            None => (StatusCode::INTERNAL_SERVER_ERROR, "Internal Server Error\n".to_owned()),
        };
        let mut response = Response::new(text.into());
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        response
    }

    fn report_unless_to_blame(&self, error: &Reason) {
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
    exchange: Exchange,
}

impl HttpBody for Outgoing {
    type Data = Bytes;
    type Error = Reason;

    #[inline]
    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        let polled = catch(|| Pin::new(&mut self.body).poll_frame(cx));
        let polled = polled.unwrap_or_else(|panic| Poll::Ready(Some(Err(panic))));
        self.exchange.set_working(polled.is_pending());
        if let Poll::Ready(Some(Err(error))) = &polled {
            self.exchange.client.report_unless_to_blame(error);
        }
        polled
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
