//! An outbound HTTPS request, by hyper's client on phaseloop:
//! `cargo run -p example-https --bin https-get -- https://localhost:8443/ CERT.pem`
//!
//! It trusts the certificates in CERT.pem alone. For the public web, name the system's bundle.

use futures_rustls::TlsConnector;
use futures_rustls::client::TlsStream;
use futures_rustls::pki_types::ServerName;
use futures_rustls::rustls::{ClientConfig, RootCertStore};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::header::HOST;
use hyper::{Request, Response, Uri};
use phaseloop::http::{Body, Executor, Io};
use phaseloop::net::TcpStream;
use phaseloop::time::timeout;
use phaseloop::{Reason, spawn};
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

/// Until the response's head has come.
const PATIENCE: Duration = Duration::from_secs(30);

fn trusting(file: &str) -> Result<TlsConnector, Reason> {
    let mut roots = RootCertStore::empty();
    for certificate in example_https::certificates(file)? {
        roots.add(certificate)?;
    }
    let mut config = ClientConfig::builder_with_provider(example_https::cryptography())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

async fn connect(url: &Uri, tls: &TlsConnector) -> Result<TlsStream<TcpStream>, Reason> {
    let (Some("https"), Some(host)) = (url.scheme_str(), url.host()) else {
        return Err(Reason::msg("the URL must begin with https://"));
    };
    let host = host.trim_matches(['[', ']']);
    let stream = TcpStream::connect((host, url.port_u16().unwrap_or(443))).await?;
    Ok(tls.connect(ServerName::try_from(host.to_owned())?, stream).await?)
}

async fn get(url: &Uri, tls: &TlsConnector) -> Result<Response<Incoming>, Reason> {
    let stream = connect(url, tls).await?;
    if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
        let (mut sender, connection) = http2::handshake(Executor, Io::new(stream)).await?;
        spawn(connection);
        Ok(sender.send_request(Request::get(url).body(Body::empty())?).await?)
    } else {
        let (mut sender, connection) = http1::handshake(Io::new(stream)).await?;
        spawn(connection);
        let request = Request::get(url.path_and_query().map_or("/", |path| path.as_str()))
            .header(HOST, url.authority().map_or("", |host| host.as_str()));
        Ok(sender.send_request(request.body(Body::empty())?).await?)
    }
}

async fn print(url: &str, certificates: &str) -> Result<(), Reason> {
    let mut response = timeout(PATIENCE, get(&url.parse()?, &trusting(certificates)?)).await??;
    if !response.status().is_success() {
        return Err(Reason::msg(response.status()));
    }
    while let Some(frame) = response.frame().await {
        std::io::stdout().write_all(&frame?.into_data().unwrap_or_default())?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, certificates] = &args[..] else {
        eprintln!("usage: https-get https://HOST:PORT/PATH CERT.pem");
        return ExitCode::FAILURE;
    };
    if let Err(error) =
        phaseloop::block_on(print(url, certificates)).unwrap_or_else(|error| Err(error.into()))
    {
        eprintln!("https-get {url}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
