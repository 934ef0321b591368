//! Downloads by curl and Node, slow enough to be under way at a SIGTERM.

use crate::ServerProcess;
use crate::client::terminate;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

const NODE_CLIENT: &str = "
    const [url, ca] = [new URL(process.argv[1]), process.argv[2]];
    const session = require('http2').connect(url.origin, {
        ca: ca && require('fs').readFileSync(ca),
        settings: { initialWindowSize: 4 << 20 },
    });
    session.on('connect', () => session.setLocalWindowSize(4 << 20));
    session.request({ ':path': url.pathname }).on('end', () => session.close()).pipe(process.stdout);
";

pub fn curl(version: &str, url: &str, certificate: Option<&Path>) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["-sS", "--fail", "--noproxy", "*", version, url]);
    if let Some(certificate) = certificate {
        curl.arg("--cacert").arg(certificate);
    }
    curl
}

pub fn node_http2(url: &str, certificate: Option<&Path>) -> Command {
    let mut node = Command::new("node");
    node.args(["-e", NODE_CLIENT, url]).args(certificate);
    node
}

/// Sends SIGTERM once the download has begun, and takes the rest so slowly that the server's kernel
/// holds megabytes of it when the server has written the last byte.
pub fn download_across_sigterm(mut server: ServerProcess, mut client: Command) -> Vec<u8> {
    let mut client = client.stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut body) = (client.stdout.take().unwrap(), Vec::new());
    let mut read_some = || output.by_ref().take(256 << 10).read_to_end(&mut body).unwrap() > 0;
    assert!(read_some());
    terminate(&server.child);
    while read_some() {
        std::thread::sleep(crate::ms(10));
    }
    assert!(client.wait().unwrap().success() && server.child.wait().unwrap().success());
    body
}
