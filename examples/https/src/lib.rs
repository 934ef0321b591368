//! What the server and the client share: the cryptography, and reading PEM files.

use futures_rustls::pki_types::pem::PemObject;
use futures_rustls::pki_types::{CertificateDer, PrivateKeyDer};
use futures_rustls::rustls::crypto::{CryptoProvider, ring};
use phaseloop::Reason;
use std::sync::Arc;

/// ring builds with a C compiler alone. For post-quantum key exchange, take `aws_lc_rs` instead.
#[allow(deprecated, reason = "rustls discourages ring for its lack of post-quantum algorithms")]
pub fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// All the certificates of a file, of which there must be one at least.
pub fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>, Reason> {
    read_all(file, "certificate")
}

/// The first private key of a file.
pub fn private_key(file: &str) -> Result<PrivateKeyDer<'static>, Reason> {
    Ok(read_all(file, "private key")?.remove(0))
}

fn read_all<T: PemObject>(file: &str, what: &str) -> Result<Vec<T>, Reason> {
    let read = || {
        let text = std::fs::read_to_string(file)?;
        let items = T::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
        let items = items.collect::<Result<Vec<_>, _>>()?;
        if items.is_empty() { Err(Reason::msg(format!("no {what} found"))) } else { Ok(items) }
    };
    read().map_err(|error| Reason::msg(format!("{file}: {error}")))
}
