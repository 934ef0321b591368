//! The monitor's answers, and whom it refuses.

use super::loops::{Loop, Loops};
use super::tape::Tape;
use super::{json, prometheus};
use crate::http::header::{self, HeaderValue};
use crate::http::hyper::http::uri::Authority;
use crate::http::{Body, Method, Request, Response, StatusCode};
use crate::{Reason, spawn_blocking, time};
use std::cell::Cell;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

const DEFAULT_TRACE_MS: u64 = 500;
const MAX_TRACE_MS: u64 = 10_000;

const HTML: &str = "text/html; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Both pages carry their script and style inline, and load nothing from elsewhere.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'";

pub(super) struct Routes {
    loops: Arc<Loops>,
    is_on_loopback: bool,
    is_tracing: Cell<bool>,
}

impl Routes {
    pub fn new(loops: Arc<Loops>, address: IpAddr) -> Self {
        Routes { loops, is_on_loopback: is_loopback(address), is_tracing: Cell::new(false) }
    }

    pub async fn answer(&self, request: Request) -> Result<Response, Reason> {
        if let Some(refusal) = self.refusal(&request) {
            return Ok(refusal);
        }
        Ok(match request.uri().path() {
            "/" => respond(HTML, page()),
            "/metrics" => respond(METRICS, prometheus::metrics(&self.loops.all())),
            "/tasks" => respond("application/json", json::tasks(&self.loops.all())),
            "/trace" => self.trace(request.uri().query().unwrap_or_default()).await?,
            _ => refuse(StatusCode::NOT_FOUND, "the routes are /, /metrics, /tasks and /trace"),
        })
    }

    fn refusal(&self, request: &Request) -> Option<Response> {
        // A site can point its own name at 127.0.0.1, and a browser then lets it read the answers.
        if self.is_on_loopback && !is_for_loopback(request) {
            let advice = "the Host must be localhost or a loopback address";
            return Some(refuse(StatusCode::FORBIDDEN, advice));
        }
        // Without that trick a site can read nothing, but it could still start traces.
        let site = request.headers().get("sec-fetch-site");
        let is_from_elsewhere = site.is_some_and(|site| site != "same-origin" && site != "none");
        if is_from_elsewhere && request.uri().path() == "/trace" {
            return Some(refuse(StatusCode::FORBIDDEN, "another site may not start a trace"));
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut refusal = refuse(StatusCode::METHOD_NOT_ALLOWED, "the monitor only reads");
            refusal.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return Some(refusal);
        }
        None
    }

    async fn trace(&self, query: &str) -> Result<Response, Reason> {
        let (length, number) = match parse_trace_query(query) {
            Ok(parsed) => parsed,
            Err(advice) => return Ok(refuse(StatusCode::BAD_REQUEST, &advice)),
        };
        let is_wanted = |one: &Arc<Loop>| number.is_none_or(|number| number == one.number);
        let Some(traced) = self.loops.all().into_iter().find(is_wanted) else {
            return Ok(refuse(StatusCode::NOT_FOUND, "there is no such loop: /tasks lists them"));
        };
        let Some(taping) = Taping::start(&self.is_tracing, traced) else {
            return Ok(refuse(StatusCode::CONFLICT, "another trace is under way"));
        };
        time::sleep(length).await;
        let tape = taping.stop().ok_or_else(|| Reason::msg("the tape is gone"))?;
        Ok(respond(HTML, spawn_blocking(|| tape.replay().to_html()).await?))
    }
}

/// The one trace that may be under way. Dropping it ends that, as when its connection is reset.
struct Taping<'a> {
    is_tracing: &'a Cell<bool>,
    traced: Arc<Loop>,
}

impl<'a> Taping<'a> {
    fn start(is_tracing: &'a Cell<bool>, traced: Arc<Loop>) -> Option<Self> {
        (!is_tracing.replace(true)).then(|| {
            traced.state().start_tape();
            Taping { is_tracing, traced }
        })
    }

    fn stop(&self) -> Option<Tape> {
        self.traced.state().take_tape()
    }
}

impl Drop for Taping<'_> {
    fn drop(&mut self) {
        self.stop();
        self.is_tracing.set(false);
    }
}

/// The trace's length, and its loop if the query names one.
fn parse_trace_query(query: &str) -> Result<(Duration, Option<usize>), String> {
    let (mut ms, mut number) = (DEFAULT_TRACE_MS, None);
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "ms" => {
                let parsed = value.parse().ok().filter(|ms| (1..=MAX_TRACE_MS).contains(ms));
                ms = parsed.ok_or(format!("ms must be a whole number from 1 to {MAX_TRACE_MS}"))?;
            }
            "loop" => {
                number = Some(value.parse().map_err(|_| "loop must be a loop's number")?);
            }
            _ => return Err("the parameters are ms and loop, as in /trace?ms=500&loop=0".into()),
        }
    }
    Ok((Duration::from_millis(ms), number))
}

pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Any port will do, because a tunnel may have another than ours.
fn is_for_loopback(request: &Request) -> bool {
    let header = || Authority::try_from(request.headers().get(header::HOST)?.as_bytes()).ok();
    request.uri().authority().cloned().or_else(header).is_some_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    })
}

fn page() -> String {
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        script = concat!(include_str!("page/charts.js"), include_str!("page/page.js")),
    )
}

fn respond(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    ];
    response.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

fn refuse(status: StatusCode, advice: &str) -> Response {
    let mut response = respond("text/plain; charset=utf-8", format!("{advice}\n"));
    *response.status_mut() = status;
    response
}
