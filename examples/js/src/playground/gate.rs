//! Who may use the playground. A script can do whatever its user can, so only that user may run one.
//!
//! Loopback keeps other machines out, and the secret keeps out this machine's other users. A web
//! page could still reach us through the user's own browser: its requests then carry its `Origin`,
//! or, if it has pointed its own name at 127.0.0.1, its `Host`.

use phaseloop::http::Request;
use phaseloop::http::header::{HOST, ORIGIN};
use std::net::SocketAddr;
use subtle::ConstantTimeEq;

pub struct Gate {
    address: SocketAddr,
    secret: String,
}

pub enum Refusal {
    Host,
    Origin,
    Secret,
}

impl Refusal {
    pub fn text(&self) -> &'static str {
        match self {
            Refusal::Host => "The playground answers only to its own Host.",
            Refusal::Origin => "The playground takes no request from another Origin.",
            Refusal::Secret => {
                "The secret is missing or old. Open the address that the playground printed."
            }
        }
    }
}

impl Gate {
    pub fn new(address: SocketAddr) -> Result<Self, getrandom::Error> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret)?;
        Ok(Gate { address, secret: hex::encode(secret) })
    }

    /// The address that lets a browser in.
    pub fn url(&self) -> String {
        format!("http://{}/?secret={}", self.address, self.secret)
    }

    pub fn check(&self, request: &Request) -> Result<(), Refusal> {
        let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
        let host = host.filter(|host| self.is_ours(host)).ok_or(Refusal::Host)?;
        let own_origin = format!("http://{host}");
        if request.headers().get_all(ORIGIN).iter().any(|origin| *origin != own_origin) {
            return Err(Refusal::Origin);
        }
        let mut fields = request.uri().query().unwrap_or_default().split('&');
        let given = fields.find_map(|field| field.strip_prefix("secret=")).unwrap_or_default();
        let is_right = given.as_bytes().ct_eq(self.secret.as_bytes());
        if is_right.into() { Ok(()) } else { Err(Refusal::Secret) }
    }

    fn is_ours(&self, host: &str) -> bool {
        let names = [self.address.to_string(), format!("localhost:{}", self.address.port())];
        // A browser leaves HTTP's own port out.
        names.iter().any(|name| name == host || name.strip_suffix(":80") == Some(host))
    }
}
