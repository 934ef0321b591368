//! Whom the monitor refuses. It has no password, so it must not be usable from a web site.

use super::query::Refusal;
use crate::http::hyper::http::uri::Authority;
use crate::http::{Method, Request, StatusCode, header};
use std::net::IpAddr;

/// The routes that make a loop do something.
const ACTIVE_ROUTES: [&str; 3] = ["/trace", "/profile", "/stacks"];

pub(super) fn admit(request: &Request, is_on_loopback: bool) -> Result<(), Refusal> {
    let refuse = |status, advice: &str| Err(Refusal(status, advice.into()));
    // A site can point its own name at 127.0.0.1, and a browser then lets it read the answers.
    if is_on_loopback && !is_for_loopback(request) {
        return refuse(StatusCode::FORBIDDEN, "the Host must be localhost or a loopback address");
    }
    // Without that trick a site can read nothing, but it could still keep a loop busy.
    let site = request.headers().get("sec-fetch-site");
    let is_from_elsewhere = site.is_some_and(|site| site != "same-origin" && site != "none");
    if is_from_elsewhere && ACTIVE_ROUTES.contains(&request.uri().path()) {
        return refuse(
            StatusCode::FORBIDDEN,
            "another site may not ask for a trace, a profile or stacks",
        );
    }
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, "the monitor only reads");
    }
    Ok(())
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
