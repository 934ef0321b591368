//! The monitor's answers. Whatever grows with a loop's size is done on a pool, so that one slow
//! answer holds up no other.

use super::loops::{Loop, Loops};
use super::profile::{self, Profiler};
use super::query::{Query, Refusal};
use super::recordings::{Format, MAX_RECORDINGS, Recording, Recordings, unix_millis};
use super::symbols::Symbols;
use super::{guard, json, prometheus, stacks};
use crate::http::header::{self, HeaderValue};
use crate::http::{Body, Request, Response, StatusCode};
use crate::{ThreadPool, spawn_blocking, time};
use serde_json::json;
use std::cell::Cell;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const DEFAULT_TRACE_MS: u32 = 500;
const MAX_TRACE_MS: u32 = 10_000;
const DEFAULT_PROFILE_MS: u32 = 5000;
const MAX_PROFILE_MS: u32 = 60_000;

/// A sampler's buffer is emptied at each event, and this often on a loop that has none.
const FILING_INTERVAL: Duration = Duration::from_millis(100);

const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

const TRACE: Format = ("trace", "html", HTML);
const FLAME_GRAPH: Format = ("profile", "svg", "image/svg+xml");
const FOLDED: Format = ("profile", "txt", TEXT);

const SAVE_LINK: &str =
    concat!("<script type=\"module\">", include_str!("page/save.js"), "</script>");

/// Every page carries its script and style inline, and loads nothing from elsewhere.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'";

pub(super) struct Routes {
    loops: Arc<Loops>,
    symbols: Arc<Symbols>,
    is_on_loopback: bool,
    started: SystemTime,
    recordings: Recordings,
    is_tracing: Cell<bool>,
    is_profiling: Cell<bool>,
    /// One thread, so that requests for stacks take turns and their cost to a loop does not add up.
    stack_pool: ThreadPool,
}

impl Routes {
    pub fn new(loops: Arc<Loops>, symbols: Arc<Symbols>, address: IpAddr) -> Self {
        Routes {
            loops,
            symbols,
            is_on_loopback: guard::is_loopback(address),
            started: SystemTime::now(),
            recordings: Recordings::default(),
            is_tracing: Cell::new(false),
            is_profiling: Cell::new(false),
            stack_pool: ThreadPool::new(1),
        }
    }

    pub async fn answer(&self, request: Request) -> Response {
        self.route(&request).await.unwrap_or_else(|Refusal(status, advice)| {
            let mut response = respond(TEXT, advice + "\n");
            *response.status_mut() = status;
            if status == StatusCode::METHOD_NOT_ALLOWED {
                response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            }
            response
        })
    }

    async fn route(&self, request: &Request) -> Result<Response, Refusal> {
        guard::admit(request, self.is_on_loopback)?;
        let query = |allowed| Query::parse(request.uri().query(), allowed);
        match request.uri().path() {
            "/" => Ok(respond(HTML, page())),
            "/metrics" => {
                let loops = self.loops.all();
                Ok(respond(METRICS, on_pool(move || prometheus::metrics(&loops)).await?))
            }
            "/tasks" => self.tasks(query(&["history"])?).await,
            "/stacks" => self.stacks(query(&["loop", "limit"])?).await,
            "/trace" => Ok(deliver(self.trace(query(&["ms", "loop"])?).await?, request)),
            "/profile" => {
                Ok(deliver(self.profile(query(&["ms", "loop", "format"])?).await?, request))
            }
            path => self.recording(path),
        }
    }

    async fn tasks(&self, query: Query) -> Result<Response, Refusal> {
        let (loops, has_history) = (self.loops.all(), query.has("history"));
        let process = json!({ "id": std::process::id(), "started": unix_millis(self.started) });
        let mut answer = json!({ "process": process, "recordings": self.recordings.list() });
        let describe = move || {
            answer["loops"] =
                loops.iter().map(|one| json::describe_loop(one, has_history)).collect();
            format!("{answer:#}\n")
        };
        Ok(respond(JSON, on_pool(describe).await?))
    }

    async fn stacks(&self, query: Query) -> Result<Response, Refusal> {
        let (loops, symbols) = (self.chosen_loops(&query)?, self.symbols.clone());
        let limit = query.number("limit", 0..=u32::MAX)?.map_or(usize::MAX, |it| it as usize);
        // This future is dropped when its client leaves, and the job then stops asking.
        let waiting_client = Arc::new(());
        let client = Arc::downgrade(&waiting_client);
        let job = move || stacks::stacks(&loops, &symbols, limit, || client.strong_count() > 0);
        Ok(respond(JSON, self.stack_pool.spawn(job).cancel_on_drop().await?))
    }

    async fn trace(&self, query: Query) -> Result<Recording, Refusal> {
        let ms = query.number("ms", 1..=MAX_TRACE_MS)?.unwrap_or(DEFAULT_TRACE_MS);
        let traced = self.chosen_loops(&query)?.into_iter().next().ok_or_else(no_such_loop)?;
        let tape = {
            let _only =
                OnlyOne::start(&self.is_tracing, "trace", || drop(traced.state().take_tape()))?;
            traced.state().start_tape();
            time::sleep(Duration::from_millis(ms.into())).await;
            traced.state().take_tape().expect("only this request takes the tape")
        };
        let page = on_pool(|| tape.replay().to_html() + SAVE_LINK).await?;
        Ok(self.recordings.add(
            TRACE,
            format!("Trace of loop {}, {ms} ms", traced.number),
            page.into(),
        ))
    }

    async fn profile(&self, query: Query) -> Result<Recording, Refusal> {
        let ms = query.number("ms", 1..=MAX_PROFILE_MS)?.unwrap_or(DEFAULT_PROFILE_MS);
        let is_folded = query.choice("format", &["svg", "folded"])? == "folded";
        let loops = self.chosen_loops(&query)?;
        let title = match &loops[..] {
            [] => return Err(no_such_loop()),
            [one] => format!("CPU profile of loop {}, {ms} ms", one.number),
            all => format!("CPU profile of {} loops, {ms} ms", all.len()),
        };
        let samples = self.sample(&loops, Duration::from_millis(ms.into())).await?;
        let (symbols, is_idle) = (self.symbols.clone(), samples.is_empty());
        let folded = on_pool(move || profile::folded(&samples, &symbols)).await?;
        let (format, body) = match (is_folded, title.clone()) {
            (true, _) => (FOLDED, folded.into()),
            (false, title) if is_idle => (
                FOLDED,
                format!("{title}: no sample, since hardly any CPU time was used.\n").into(),
            ),
            (false, title) => {
                (FLAME_GRAPH, on_pool(move || profile::flame_graph(&folded, title)).await??.into())
            }
        };
        Ok(self.recordings.add(format, title, body))
    }

    async fn sample(
        &self,
        loops: &[Arc<Loop>],
        length: Duration,
    ) -> Result<Vec<profile::Sample>, Refusal> {
        let stop = || {
            let profilers = loops.iter().filter_map(|one| one.state().take_profiler());
            Vec::from_iter(profilers.flat_map(Profiler::stop))
        };
        let _only = OnlyOne::start(&self.is_profiling, "profile", || drop(stop()))?;
        for one in loops {
            let profiler = Profiler::start(&one.thread)?;
            one.state().start_profiler(profiler);
        }
        let end = time::elapsed() + length;
        while let Some(left) = end.checked_sub(time::elapsed()) {
            time::sleep(left.min(FILING_INTERVAL)).await;
            loops.iter().for_each(|one| one.state().file_samples());
        }
        Ok(stop())
    }

    fn recording(&self, path: &str) -> Result<Response, Refusal> {
        let missing = |advice| Refusal(StatusCode::NOT_FOUND, advice);
        let routes = "the routes are /, /metrics, /tasks, /stacks, /profile and /trace";
        let name = path.strip_prefix("/recordings/").ok_or_else(|| missing(routes.into()))?;
        let gone = || {
            missing(format!("it is gone: a process keeps its latest {MAX_RECORDINGS} recordings"))
        };
        let Recording { content_type, body, .. } = self.recordings.get(name).ok_or_else(gone)?;
        Ok(respond(content_type, body))
    }

    /// The one that the query names, or else all.
    fn chosen_loops(&self, query: &Query) -> Result<Vec<Arc<Loop>>, Refusal> {
        let Some(number) = query.number("loop", 0..=u32::MAX)? else { return Ok(self.loops.all()) };
        let chosen = self.loops.all().into_iter().find(|one| one.number == number as usize);
        Ok(vec![chosen.ok_or_else(no_such_loop)?])
    }
}

/// The one recording of its sort that may be under way. Dropping this stops it, as when its client leaves.
struct OnlyOne<'a, F: Fn()> {
    is_under_way: &'a Cell<bool>,
    stop: F,
}

impl<'a, F: Fn()> OnlyOne<'a, F> {
    fn start(is_under_way: &'a Cell<bool>, sort: &str, stop: F) -> Result<Self, Refusal> {
        if is_under_way.replace(true) {
            return Err(Refusal(StatusCode::CONFLICT, format!("another {sort} is under way")));
        }
        Ok(OnlyOne { is_under_way, stop })
    }
}

impl<F: Fn()> Drop for OnlyOne<'_, F> {
    fn drop(&mut self) {
        (self.stop)();
        self.is_under_way.set(false);
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            io::ErrorKind::Unsupported => StatusCode::NOT_IMPLEMENTED,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Refusal(status, error.to_string())
    }
}

fn no_such_loop() -> Refusal {
    Refusal(StatusCode::NOT_FOUND, "there is no such loop: /tasks lists them".into())
}

async fn on_pool<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    spawn_blocking(job).cancel_on_drop().await
}

/// A browser is sent on to the recording's own address, so that a reload does not record again.
fn deliver(Recording { name, content_type, body, .. }: Recording, request: &Request) -> Response {
    let address = HeaderValue::try_from(format!("recordings/{name}")).expect("a name is ASCII");
    let accepted = request.headers().get(header::ACCEPT).and_then(|it| it.to_str().ok());
    if accepted.is_some_and(|accepted| accepted.contains("text/html")) {
        let mut response = respond(TEXT, "");
        *response.status_mut() = StatusCode::SEE_OTHER;
        response.headers_mut().insert(header::LOCATION, address);
        return response;
    }
    let mut response = respond(content_type, body);
    response.headers_mut().insert(header::CONTENT_LOCATION, address);
    response
}

fn page() -> String {
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        script = concat!(
            include_str!("page/dom.js"),
            include_str!("page/charts.js"),
            include_str!("page/findings.js"),
            include_str!("page/lists.js"),
            include_str!("page/page.js"),
        ),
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
