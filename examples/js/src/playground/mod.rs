//! `--serve`: a page to type scripts into. `docs/playground.md` is the manual.
//!
//! The server only hands out the page and runs this same program as a child for each request, so a
//! script that never ends, or crashes the engine, cannot take the playground with it.

mod child;
mod gate;
mod job;

use crate::Failure;
use gate::{Gate, Refusal};
use include_dir::{Dir, include_dir};
use job::Job;
pub use job::perform;
use phaseloop::http::header::{self, HeaderValue};
use phaseloop::http::{Body, Method, Request, Response, Server, StatusCode};
use phaseloop::net::TcpListener;
use phaseloop::signal::{self, Signal};
use phaseloop::{Reason, stop};
use serde_json::json;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::SocketAddr;

static PUZZLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/puzzles");

const MOST_CODE_BYTES: usize = 256 << 10;

/// Comparing the profiles takes three at once.
const MOST_RUNS_AT_ONCE: usize = 6;

/// One module, in files that each use only those before them.
const SCRIPT: &str = concat!(
    include_str!("page/form.js"),
    include_str!("page/drafts.js"),
    include_str!("page/editor.js"),
    include_str!("page/outputs.js"),
    include_str!("page/runs.js"),
    include_str!("page/main.js"),
);

const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";

/// The viewer's frame inherits this policy, and its code is inline too.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
    img-src data:; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

struct Playground {
    gate: Gate,
    page: String,
    runs: Cell<usize>,
}

/// Serves until Ctrl-C.
pub fn serve(address: SocketAddr) -> Result<u8, Failure> {
    if !address.ip().is_loopback() {
        let why =
            "scripts can read and write your files, so the playground listens on loopback only";
        return Err(
            format!("cannot serve on {address}: {why}. Try 127.0.0.1:{}", address.port()).into()
        );
    }
    phaseloop::try_run(|| {
        let listener = TcpListener::bind(address)?;
        let gate =
            Gate::new(listener.local_addr()?).map_err(|error| Reason::msg(error.to_string()))?;
        let url = gate.url();
        let playground = Playground { gate, page: page(), runs: Cell::new(0) };
        // JSON may take six bytes for one of the code.
        let builder = Server::builder().max_body_size(8 * MOST_CODE_BYTES);
        builder.serve(listener, async move |request| playground.answer(request).await)?;
        // The loop's end drops each run that is under way, which kills its child.
        for signal in [Signal::INT, Signal::TERM] {
            signal::once(signal, stop)?;
        }
        Ok(writeln!(io::stdout(), "The playground is at {url}")?)
    })?;
    Ok(0)
}

fn page() -> String {
    let puzzles =
        PUZZLES.files().map(|file| (file.path().display().to_string(), file.contents_utf8()));
    // JSON has `<` only in strings. With none left, no text can end the script element.
    let puzzles = json!(BTreeMap::from_iter(puzzles)).to_string().replace('<', "\\u003c");
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        script = SCRIPT,
        puzzles = puzzles,
    )
}

impl Playground {
    async fn answer(&self, request: Request) -> Result<Response, Reason> {
        let route = (request.method(), request.uri().path());
        Ok(match (self.gate.check(&request), route) {
            (Err(Refusal::Secret), (&Method::GET, "/")) => {
                reply(StatusCode::FORBIDDEN, HTML, include_str!("page/locked.html"))
            }
            (Err(refusal), _) => reply(StatusCode::FORBIDDEN, TEXT, refusal.text()),
            (Ok(()), (&Method::GET, "/")) => reply(StatusCode::OK, HTML, self.page.clone()),
            (Ok(()), (&Method::POST, "/run")) => self.run(request).await,
            (Ok(()), _) => reply(StatusCode::NOT_FOUND, TEXT, "Not Found"),
        })
    }

    async fn run(&self, request: Request) -> Response {
        let too_large = || {
            let text = format!("A script may have {} KiB at most.", MOST_CODE_BYTES >> 10);
            reply(StatusCode::PAYLOAD_TOO_LARGE, TEXT, text)
        };
        let Ok(body) = request.into_body().bytes().await else { return too_large() };
        let job: Job = match serde_json::from_slice(&body) {
            Ok(job) => job,
            Err(error) => {
                return reply(StatusCode::BAD_REQUEST, TEXT, format!("Bad request: {error}"));
            }
        };
        if job.code.len() > MOST_CODE_BYTES {
            return too_large();
        }
        let Some(_permit) = Permit::take(&self.runs) else {
            let text = format!("{MOST_RUNS_AT_ONCE} runs are under way. Try again in a moment.");
            return reply(StatusCode::SERVICE_UNAVAILABLE, TEXT, text);
        };
        match child::run(job).await {
            Ok(answer) => reply(StatusCode::OK, "application/json", answer),
            Err(error) => {
                reply(StatusCode::INTERNAL_SERVER_ERROR, TEXT, format!("The run failed: {error}"))
            }
        }
    }
}

/// Counts one run until it is dropped.
struct Permit<'a>(&'a Cell<usize>);

impl<'a> Permit<'a> {
    fn take(runs: &'a Cell<usize>) -> Option<Self> {
        (runs.get() < MOST_RUNS_AT_ONCE).then(|| {
            runs.update(|count| count + 1);
            Permit(runs)
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, text)| (name, HeaderValue::from_static(text))));
    response
}
