//! Who is let in, and what becomes of a run.

use crate::{Playground, command};
use serde_json::{Value, json};
use support::client::{Client, Reply, ask, complaint};
use support::wait_until;

impl Playground {
    fn request(&self, job: &Value) -> String {
        let (Playground { address, secret, .. }, body) = (self, job.to_string());
        let head = format!(
            "POST /run?secret={secret} HTTP/1.1\r\nHost: {address}\r\nOrigin: http://{address}"
        );
        format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    }

    fn post(&self, job: &Value) -> Reply {
        ask(self.address, self.request(job))
    }

    fn run(&self, job: &Value) -> Value {
        let reply = self.post(job);
        assert_eq!(reply.status, 200, "{}", reply.text());
        serde_json::from_slice(&reply.body).unwrap()
    }
}

fn job(wants: &str, code: &str) -> Value {
    json!({"wants": wants, "code": code, "profile": "node"})
}

#[test]
fn it_listens_on_loopback_only() {
    assert!(complaint(command().args(["--serve", "0.0.0.0:0"])).contains("loopback only"));
}

#[test]
fn a_request_needs_the_secret_and_our_host_and_origin() {
    let (playground, folder) = (Playground::start(), tempfile::tempdir().unwrap());
    let Playground { address, secret, .. } = &playground;
    assert_ne!(*secret, Playground::start().secret);
    let witness = folder.path().join("ran");
    let code = format!("require('fs').writeFile({}, '', () => {{}})", json!(witness));
    let good = playground.request(&job("output", &code));

    let (host, origin) = (format!("Host: {address}"), format!("Origin: http://{address}"));
    let changes = [
        (secret, "".into()),
        (secret, secret[1..].into()),
        (secret, "0".repeat(secret.len())),
        (&host, format!("Host: other.example:{}", address.port())),
        (&host, "Host: 127.0.0.1".into()),
        (&origin, "Origin: http://other.example".into()),
        (&origin, "Origin: http://127.0.0.1:1".into()),
        (&origin, "Origin: null".into()),
    ];
    for (right, wrong) in &changes {
        for request in [good.clone(), good.replace("POST /run", "GET /")] {
            let reply = ask(*address, request.replacen(*right, wrong, 1));
            assert!(reply.status == 403 && !reply.text().contains(secret), "{wrong}");
        }
    }
    assert!(!witness.exists());
    assert_eq!(ask(*address, good.replace("127.0.0.1", "localhost")).status, 200);
    assert!(witness.exists());
}

#[test]
fn each_order_replays_as_a_trace() {
    let (playground, code) = (Playground::start(), include_str!("../../puzzles/crossed.js"));
    let found = playground.run(&job("orders", code));
    let orders = Vec::from_iter(found["out"].as_str().unwrap().lines());
    assert_eq!(orders.len(), 3, "{found}");
    for (schedule, order) in orders.iter().map(|line| line.split_once('\t').unwrap()) {
        let mut replay = job("trace", code);
        replay["schedule"] = schedule.into();
        let ran = playground.run(&replay);
        assert_eq!(ran["out"].as_str().unwrap().trim_end().replace('\n', " "), order);
        assert!(ran["trace"].as_str().unwrap().starts_with("<!doctype html>"));
    }
    assert_eq!(playground.runs_under_way(), 0);
}

#[test]
fn an_endless_script_gives_its_first_steps_and_a_message_and_the_next_run_works() {
    let playground = Playground::start();
    let scripts = [
        ("for (;;);", "at the limit of 5 s"),
        ("(function again() { process.nextTick(again) })()", "at the limit of"),
        ("for (const all = []; ; ) all.push(new Uint8Array(1 << 24))", "256 MiB"),
    ];
    for (endless, message) in scripts {
        let ran = playground.run(&job("trace", &format!("console.log('fir' + 'st'); {endless}")));
        assert!(ran["errors"].as_str().unwrap().contains(message), "{endless}: {}", ran["errors"]);
        assert!(ran["trace"].as_str().unwrap().contains(r"first\n"), "{endless}");
    }
    assert_eq!(playground.run(&job("output", "console.log(1)"))["out"], "1\n");
}

#[test]
fn a_flood_of_output_keeps_its_start_and_its_end() {
    let flood = "console.log('start'); process.stdout.write('x'.repeat(5e6)); console.log('end')";
    let ran = Playground::start().run(&job("output", flood));
    let out = ran["out"].as_str().unwrap();
    assert!(
        out.starts_with("start\n") && out.ends_with("xend\n") && out.contains("bytes are left out")
    );
    assert!(out.len() < 200_000);
}

#[test]
fn bad_requests_are_refused_by_name() {
    let playground = Playground::start();
    let large = playground.post(&job("trace", &" ".repeat((256 << 10) + 1)));
    assert!(large.status == 413 && large.text().contains("256 KiB"));
    assert!(playground.post(&json!({"code": ""})).text().contains("missing field"));
    let mut option_as_value = job("trace", "");
    option_as_value["profile"] = "--help".into();
    let ran = playground.run(&option_as_value);
    assert!(
        ran["errors"].as_str().unwrap().contains("invalid value '--help'")
            && ran["trace"].is_null()
    );
}

#[test]
fn runs_are_limited_in_number_and_end_with_their_clients() {
    let playground = Playground::start();
    // It waits for a client that never comes, and so takes no CPU.
    let waiting =
        playground.request(&job("output", "require('net').createServer().listen(0, '127.0.0.1')"));
    let mut clients = Vec::new();
    for count in 1..=6 {
        clients.push(Client::connect(playground.address));
        clients[count - 1].send(&waiting);
        wait_until("the run is under way", || playground.runs_under_way() == count);
    }
    assert_eq!(playground.post(&job("output", "")).status, 503);
    // Left to the time limit, the oldest run would be the first to end.
    clients.truncate(1);
    wait_until("the others have ended", || playground.runs_under_way() <= 1);
    assert_eq!(playground.runs_under_way(), 1);
    assert_eq!(playground.run(&job("output", "console.log(1)"))["out"], "1\n");
}
