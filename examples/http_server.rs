//! An HTTP server: `cargo run --features http --example http_server -- 127.0.0.1:3000 [DIR]`
//!
//! `GET /` greets, `POST /echo` streams the body back, `GET /events` counts the seconds as server-sent
//! events, and `GET /files/NAME` streams a file of DIR. SIGTERM or Ctrl-C lets the requests under way
//! finish.

use futures_lite::future::or;
use futures_lite::stream;
use percent_encoding::percent_decode_str;
use phaseloop::http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use phaseloop::http::{self, Body, Method, Request, Response, Server, StatusCode};
use phaseloop::signal::{self, Signal};
use phaseloop::{Reason, fs, time};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

const TEXT: HeaderValue = HeaderValue::from_static("text/plain");
const BINARY: HeaderValue = HeaderValue::from_static("application/octet-stream");
const EVENTS: HeaderValue = HeaderValue::from_static("text/event-stream");

async fn route(request: Request, folder: Option<&Path>) -> Result<Response, Reason> {
    let reads = matches!(*request.method(), Method::GET | Method::HEAD);
    match request.uri().path() {
        "/" if reads => Ok(typed(TEXT, "Hello, World!")),
        "/echo" if request.method() == Method::POST => Ok(typed(BINARY, request.into_body())),
        "/events" if reads => Ok(typed(EVENTS, count_seconds(&request))),
        path => match (folder, path.strip_prefix("/files/")) {
            // Boxed, so that the other routes do not carry its state around.
            (Some(folder), Some(name)) if reads => Box::pin(send_file(folder, name)).await,
            _ => Ok(not_found()),
        },
    }
}

/// It ends when its client leaves or the server closes, so it neither lingers nor holds up a shutdown.
fn count_seconds(request: &Request) -> Body {
    let end = Box::pin(or(http::disconnected(request), http::closing(request)));
    Body::from_stream(stream::unfold((0, end), async |(count, mut end)| {
        let has_ended = count > 0 && time::timeout(Duration::from_secs(1), &mut end).await.is_ok();
        let event = Ok::<_, Reason>(format!("data: {count}\n\n"));
        (!has_ended).then_some((event, (count + 1, end)))
    }))
}

async fn send_file(folder: &Path, name: &str) -> Result<Response, Reason> {
    let Some(path) = find_file(folder, name).await else { return Ok(not_found()) };
    let file = fs::File::open(path).await?;
    let length = file.metadata().await?.len();
    let mut response = typed(BINARY, Body::from_reader(file));
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    Ok(response)
}

/// The check is on the real path, so neither `..` nor a link leads out of `folder`.
async fn find_file(folder: &Path, name: &str) -> Option<PathBuf> {
    #[cfg(unix)]
    let name: std::ffi::OsString =
        std::os::unix::ffi::OsStringExt::from_vec(percent_decode_str(name).collect());
    #[cfg(not(unix))]
    let name = percent_decode_str(name).decode_utf8().ok()?.into_owned();
    // On Windows a path can name another machine, and merely resolving it would connect there.
    if let Some(Component::Prefix(_)) = Path::new(&name).components().next() {
        return None;
    }
    let path = fs::canonicalize(folder.join(name)).await.ok()?;
    (path.starts_with(folder) && fs::metadata(&path).await.ok()?.is_file()).then_some(path)
}

fn typed(content_type: HeaderValue, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

fn not_found() -> Response {
    let mut response = typed(TEXT, "Not Found\n");
    *response.status_mut() = StatusCode::NOT_FOUND;
    response
}

/// It is needed until the process ends, so it is simply never freed.
fn real_folder(name: &String) -> Result<&'static Path, Reason> {
    let real = std::fs::read_dir(name).and_then(|_| std::fs::canonicalize(name));
    Ok(Box::leak(real.map_err(|error| Reason::msg(format!("{name}: {error}")))?.into()))
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let ([address] | [address, _]) = &args[..] else {
        eprintln!("usage: http_server 127.0.0.1:PORT [DIR]");
        return ExitCode::FAILURE;
    };
    let served = phaseloop::try_run(|| {
        let folder = args.get(1).map(real_folder).transpose()?;
        let server = Server::listen(address, move |request| route(request, folder))?;
        for stop in [Signal::TERM, Signal::INT] {
            let server = server.clone();
            signal::once(stop, move || server.close())?;
        }
        println!("listening on {}", server.local_addr()?);
        Ok(())
    });
    if let Err(error) = served {
        eprintln!("http_server {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
