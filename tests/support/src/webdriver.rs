//! Just enough WebDriver to press keys in headless Chromium or Firefox.

use crate::PATIENCE;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// WebDriver's codes for keys that print nothing.
pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e006}';
pub const SHIFT: char = '\u{e008}';
pub const CONTROL: char = '\u{e009}';
pub const ESCAPE: char = '\u{e00c}';
pub const END: char = '\u{e010}';
pub const HOME: char = '\u{e011}';
pub const LEFT: char = '\u{e012}';
pub const RIGHT: char = '\u{e014}';
pub const DOWN: char = '\u{e015}';

pub struct Browser {
    driver: Child,
    port: u16,
    session: String,
    /// For pages and downloads.
    pub folder: TempDir,
}

impl Browser {
    pub fn showing(html: &str) -> Self {
        let browser = Browser::start();
        browser.show(html);
        browser
    }

    /// Starts Chromium.
    pub fn start() -> Self {
        let browser = Browser::driven_by("chromedriver", &[], "successfully on port ");
        // Chromium's sandbox does not start in a container, and the page is our own.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--window-size=1280,900",
            // So that a key never meets the scrolling of the one before it.
            "--disable-smooth-scrolling",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let prefs = json!({"download.default_directory": browser.folder.path()});
        browser.with_session(json!({"goog:chromeOptions": {"args": args, "prefs": prefs}}))
    }

    /// Starts Firefox, for which `devtools` and `resize` do not work.
    pub fn firefox() -> Self {
        let browser = Browser::driven_by("geckodriver", &["--websocket-port=0"], "on 127.0.0.1:");
        // It is to reach nothing but our page. geckodriver turns off updates and telemetry itself.
        let prefs = json!({
            "network.dns.disabled": true,
            "network.trr.mode": 5,
            "network.proxy.type": 0,
            "network.captive-portal-service.enabled": false,
            "network.connectivity-service.enabled": false,
            "dom.push.connection.enabled": false,
        });
        browser.with_session(json!({"moz:firefoxOptions": {"args": ["-headless"], "prefs": prefs}}))
    }

    /// The driver prints its port after `announcement`.
    fn driven_by(program: &str, args: &[&str], announcement: &str) -> Self {
        let mut command = Command::new(program);
        let driver =
            command.arg("--port=0").args(args).stdout(Stdio::piped()).spawn().expect(program);
        let folder = tempfile::tempdir().unwrap();
        let mut browser = Browser { driver, port: 0, session: "/session".into(), folder };
        let mut said = BufReader::new(browser.driver.stdout.as_mut().unwrap()).lines();
        let port =
            |line: String| line.split_once(announcement)?.1.trim_end_matches('.').parse().ok();
        browser.port = said.find_map(|line| port(line.unwrap())).expect("a port");
        browser
    }

    fn with_session(mut self, wanted: Value) -> Self {
        let session = self.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        self.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        self
    }

    pub fn show(&self, html: &str) {
        let page = self.folder.path().join("page.html");
        std::fs::write(&page, html).unwrap();
        self.open(&format!("file://{}", page.display()));
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// Waits for a second tab, and goes on in it.
    pub fn switch_to_new_tab(&self) {
        let get = |path| self.request("GET", path, "").unwrap()["value"].take();
        let (current, mut other) = (get("/window"), None);
        crate::wait_until("a tab opens", || {
            let tabs = get("/window/handles");
            other = tabs.as_array().unwrap().iter().find(|tab| **tab != current).cloned();
            other.is_some()
        });
        self.post("/window", json!({"handle": other}));
    }

    /// Calls Chromium's DevTools protocol.
    pub fn devtools(&self, method: &str, params: Value) {
        self.post("/goog/cdp/execute", json!({"cmd": method, "params": params}));
    }

    /// Sets the size of the page itself, which may be smaller than any window.
    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Whether an element shows whole: in the window, and in the panel that scrolls it.
    pub fn is_in_view(&self, selector: &str) -> bool {
        let script = format!(
            "[document.querySelector({})].every((it) => {{
                const box = it.getBoundingClientRect();
                return [box.top + 2, box.bottom - 2].every((y) => it.contains(document.elementFromPoint(box.left + 2, y)));
            }})",
            json!(selector)
        );
        self.evaluate(&script) == true
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each element that `selector` matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.evaluate(&format!("{all}.map((it) => it.textContent)")))
            .unwrap()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join(" ")
    }

    /// Clicks the middle of an element.
    pub fn click(&self, selector: &str) {
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/click"), json!({}));
    }

    pub fn press(&self, key: char) {
        self.chord(&[key]);
    }

    /// Presses keys together, such as `CONTROL` and `'z'`.
    pub fn chord(&self, keys: &[char]) {
        let downs = keys.iter().map(|key| ("keyDown", *key));
        self.strokes(downs.chain(keys.iter().rev().map(|key| ("keyUp", *key))));
    }

    /// Presses a key for each character.
    pub fn type_text(&self, text: &str) {
        self.strokes(text.chars().flat_map(|key| [("keyDown", key), ("keyUp", key)]));
    }

    fn strokes(&self, strokes: impl Iterator<Item = (&'static str, char)>) {
        let actions =
            Vec::from_iter(strokes.map(|(action, key)| json!({"type": action, "value": key})));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}),
        );
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        let mut reply = self.request("POST", path, &body.to_string()).unwrap();
        assert!(reply["value"].get("error").is_none(), "{path}: {reply}");
        reply["value"].take()
    }

    fn request(&self, method: &str, path: &str, body: &str) -> std::io::Result<Value> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let head =
            format!("{method} {}{path} HTTP/1.1\r\nHost: 127.0.0.1:{}", self.session, self.port);
        stream.write_all(
            format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )?;
        let mut reply = BufReader::new(stream);
        reply.by_ref().lines().map_while(Result::ok).find(String::is_empty);
        // The connection stays open, so read one value and no more.
        let value = serde_json::Deserializer::from_reader(reply).into_iter().next();
        Ok(value.ok_or(std::io::ErrorKind::UnexpectedEof)??)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.request("DELETE", "", "");
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
