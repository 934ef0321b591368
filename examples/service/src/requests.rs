//! What every request gets: an id in the log, and a time limit.

use phaseloop::http::{Request, Response, StatusCode};
use phaseloop::{Reason, set_timeout, time};
use std::time::Duration;
use tracing::{Instrument, info, info_span, warn};

const SLOW: Duration = Duration::from_secs(1);
/// Until the response begins. An event stream or a WebSocket may then last for as long as it likes.
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// Runs `handler` in a span, which phaseloop carries into the request's timers, tasks and pool jobs.
pub async fn supervise(
    request: Request,
    handler: impl AsyncFn(Request) -> Result<Response, Reason>,
) -> Result<Response, Reason> {
    let id = format!("{:016x}", fastrand::u64(..));
    let span = info_span!("request", %id, method = %request.method(), path = request.uri().path());
    let answer = async {
        let warning = set_timeout(SLOW, || warn!("still running after {SLOW:?}"));
        // A guard, since this future is dropped if the client leaves.
        let _warning = scopeguard::guard(warning, |timer| timer.clear());

        let mut response = match time::timeout(TIME_LIMIT, handler(request)).await {
            Ok(response) => response?,
            Err(_) => Response::builder()
                .status(StatusCode::SERVICE_UNAVAILABLE)
                .body("the request took too long\n".into())?,
        };
        response.headers_mut().insert("x-request-id", id.parse()?);
        info!(status = response.status().as_u16(), "answered");
        Ok(response)
    };
    answer.instrument(span).await
}
