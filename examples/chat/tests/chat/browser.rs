//! The page in Chromium, driven by its DevTools protocol.

use crate::network::Network;
use crate::{Peer, Program, chat};
use serde_json::{Value, json};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};
use support::client::{ask, get};
use support::{ServerProcess, wait_until};

struct Page {
    devtools: Peer,
    _browser: Program,
}

impl Page {
    fn open(url: &str, profile: &Path) -> Self {
        let mut command = Command::new("chromium");
        command
            .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"])
            .args(["--disable-background-networking", "--no-proxy-server"])
            .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .args(["--remote-debugging-port=0", &format!("--user-data-dir={}", profile.display())]);
        let browser = Program(command.arg("about:blank").stderr(Stdio::null()).spawn().unwrap());
        let find_tab = || {
            let announced = std::fs::read_to_string(profile.join("DevToolsActivePort")).ok()?;
            let address =
                SocketAddr::from(([127, 0, 0, 1], announced.split_once('\n')?.0.parse().ok()?));
            let tabs: Vec<Value> =
                serde_json::from_slice(&ask(address, get("/json/list")).body).ok()?;
            let tab = tabs.iter().find(|tab| tab["type"] == "page")?;
            Some(Peer::connect(
                address,
                &format!("ws://{address}/devtools/page/{}", tab["id"].as_str()?),
            ))
        };
        let mut devtools = None;
        wait_until("Chromium has a tab", || {
            devtools = find_tab();
            devtools.is_some()
        });
        let mut page = Page { devtools: devtools.unwrap(), _browser: browser };
        page.call("Page.navigate", json!({ "url": url }));
        page
    }

    /// No events are asked for, so the next message is the answer.
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.devtools.say(&json!({ "id": 1, "method": method, "params": params }).to_string());
        serde_json::from_str(&self.devtools.hear()).unwrap()
    }

    fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({ "expression": script, "returnByValue": true });
        self.call("Runtime.evaluate", params)["result"]["result"]["value"].take()
    }

    fn send(&mut self, text: &str) {
        self.evaluate("document.querySelector('input').focus()");
        self.call("Input.insertText", json!({ "text": text }));
        self.evaluate("document.querySelector('button').click()");
    }

    fn wait_for(&mut self, condition: &str) {
        wait_until(condition, || self.evaluate(condition) == true);
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_page_sends_and_shows_markup_as_text() {
    let (server, profile) = (ServerProcess::start(&mut chat()), tempfile::tempdir().unwrap());
    let mut peer = Peer::join(&server);
    let mut page = Page::open(&format!("http://{}/", server.address), profile.path());
    page.wait_for("document.querySelector('#state').textContent == 'Connected'");

    page.send("<b>typed</b>");
    assert_eq!(peer.hear(), "<b>typed</b>");
    peer.say("<b>é</b> &amp; <img src=x>");
    page.wait_for("document.querySelector('#log').children.length == 2");
    let shown =
        page.evaluate("[...document.querySelectorAll('#log *')].map(line => line.textContent)");
    assert_eq!(shown, json!(["<b>typed</b>", "<b>é</b> &amp; <img src=x>"]));

    drop(server);
    page.wait_for("document.querySelector('button').disabled");
}

#[test]
#[ignore = "needs chromium"]
fn a_message_sent_during_a_cut_arrives_once_and_the_gap_is_marked() {
    let (server, profile) = (ServerProcess::start(&mut chat()), tempfile::tempdir().unwrap());
    let (mut peer, network) = (Peer::join(&server), Network::to(server.address));
    let mut page = Page::open(&format!("http://{}/", network.address), profile.path());
    page.wait_for("document.querySelector('#state')?.textContent == 'Connected'");

    // The server gets the first message, but its receipt is lost. It never gets the second.
    network.lose(false, true);
    page.send("heard");
    assert_eq!(peer.hear(), "heard");
    network.lose(true, true);
    page.send("cut off");
    page.wait_for("document.querySelector('#state').textContent.startsWith('Disconnected')");
    assert_eq!(page.evaluate("document.querySelector('#unsent').textContent"), "heardcut off");

    network.lose(false, false);
    assert_eq!(peer.hear(), "cut off");
    page.wait_for("document.querySelector('#unsent').children.length == 0");
    let shown = page.evaluate(
        "[...document.querySelectorAll('#log p')].map(it => it.className || it.textContent)",
    );
    assert_eq!(shown, json!(["gap", "cut off"]));
}
