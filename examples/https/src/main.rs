//! An HTTPS server: `cargo run -p example-https -- 127.0.0.1:8443 [CERT.pem KEY.pem]`
//!
//! Without the two files, it makes a certificate for this machine and says where to find it.
//! `GET /download` sends 30 MB, and all else greets. `src/bin/https-get.rs` is a client for it.

use example_https::{certificates, private_key};
use futures_rustls::TlsAcceptor;
use futures_rustls::pki_types::{CertificateDer, PrivateKeyDer};
use futures_rustls::rustls::ServerConfig;
use phaseloop::Reason;
use phaseloop::http::header::HeaderValue;
use phaseloop::http::{Bytes, Request, Response, Server};
use phaseloop::net::TcpListener;
use phaseloop::signal::{self, Signal};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use tempfile::NamedTempFile;

/// For the handshake and the first request's head together.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

struct Identity {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

/// The file is for clients to trust. The key never leaves memory.
fn self_signed() -> Result<(Identity, NamedTempFile), Reason> {
    let made = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()])?;
    let file = NamedTempFile::with_suffix(".pem")?;
    std::fs::write(&file, made.cert.pem())?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    Ok((Identity { chain: vec![made.cert.into()], key }, file))
}

/// The name that the client asked for in its handshake, if any.
#[derive(Clone)]
struct ServerName(Option<HeaderValue>);

async fn route(request: Request, download: Bytes) -> Result<Response, Reason> {
    let mut response = Response::new(match request.uri().path() {
        "/download" => download.into(),
        _ => format!("Hello over {:?}!\n", request.version()).into(),
    });
    if let Some(ServerName(Some(name))) = request.extensions().get() {
        response.headers_mut().insert("x-server-name", name.clone());
    }
    Ok(response)
}

fn listen(address: &str, Identity { chain, key }: Identity) -> Result<Server, Reason> {
    let mut config = ServerConfig::builder_with_provider(example_https::cryptography())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let tls = TlsAcceptor::from(Arc::new(config));
    let handshake = async move |stream| {
        let stream = tls.accept(stream).await?;
        let name = stream.get_ref().1.server_name().and_then(|name| name.parse().ok());
        Ok((stream, ServerName(name)))
    };
    let download = Bytes::from(vec![0; 30_000_000]);
    let handler = move |request| route(request, download.clone());
    let builder = Server::builder().header_timeout(HEADER_TIMEOUT);
    Ok(builder.serve_with_extension(TcpListener::bind(address)?, handshake, handler)?)
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let ([address] | [address, _, _]) = &args[..] else {
        eprintln!("usage: example-https 127.0.0.1:PORT [CERT.pem KEY.pem]");
        return ExitCode::FAILURE;
    };
    let mut made = None;
    let served = phaseloop::try_run(|| {
        let server = if let [_, chain, key] = &args[..] {
            listen(address, Identity { chain: certificates(chain)?, key: private_key(key)? })?
        } else {
            let (identity, file) = self_signed()?;
            let server = listen(address, identity)?;
            eprintln!("the certificate to trust is {}", made.insert(file).path().display());
            server
        };
        for stop in [Signal::TERM, Signal::INT] {
            let server = server.clone();
            signal::once(stop, move || server.close())?;
        }
        println!("listening on {}", server.local_addr()?);
        Ok(())
    });
    if let Err(error) = served {
        eprintln!("example-https {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
