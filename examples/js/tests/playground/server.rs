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
    json!({"wants": wants, "code": code, "profile": "node", "date": 0, "seed": vec![0; 16]})
}

/// The output of each run in an answer, with its lines joined by spaces.
fn outputs(answer: &Value) -> Vec<String> {
    let output = |run: &Value| {
        let lines = run["lines"].as_array().unwrap().iter();
        Vec::from_iter(lines.map(|line| line["text"].as_str().unwrap())).join(" ")
    };
    answer["runs"].as_array().unwrap().iter().map(output).collect()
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
    let orders = outputs(&found);
    assert!(orders.len() == 1 + 3 && orders[1..].contains(&orders[0]), "{found}");
    for (run, order) in found["runs"].as_array().unwrap().iter().zip(orders) {
        let mut replay = job("trace", code);
        replay["schedule"] = run["schedule"].clone();
        let ran = playground.run(&replay);
        assert_eq!(outputs(&ran), [order]);
        assert!(ran["trace"].as_str().unwrap().starts_with("<!doctype html>"));
    }
    assert_eq!(playground.runs_under_way(), 0);
}

#[test]
fn no_run_of_a_search_sees_the_files_of_another() {
    let code = "const fs = require('fs');
        for (const file of ['here', `${__dirname}/beside`, `${require('os').tmpdir()}/temporary`]) {
          console.log(fs.existsSync(file));
          fs.writeFileSync(file, '');
        }
        fs.writeFileSync(__filename, '');
        setTimeout(console.error, 0, 'timer'); setImmediate(console.log, 'check');";
    let mut orders = outputs(&Playground::start().run(&job("orders", code))).split_off(1);
    orders.sort();
    assert_eq!(orders, ["false false false check timer", "false false false timer check"]);
}

#[test]
fn runs_with_one_date_and_seed_print_the_same() {
    let code = "console.log(Date.now(), Math.random(), require('crypto').randomUUID(), process.pid, process.cwd(), __filename)";
    let playground = Playground::start();
    let [first, second] = [(); 2].map(|()| outputs(&playground.run(&job("output", code))));
    assert!(first == second && first[0].ends_with(" . script.js"), "{first:?} {second:?}");
}

#[test]
fn no_message_names_a_flag() {
    let playground = Playground::start();
    let jobs = [
        ("document.title", "page", json!(""), "choose the browser profile"),
        ("new ArrayBuffer(1e9)", "page", json!(""), "256 MiB"),
        ("", "page", json!("outer"), "Nested elements cannot have “outer”"),
        ("<p>", "page", json!(".outer"), "Empty Nested elements"),
        ("", "clicks", json!([".inner"]), "Fill in Nested elements"),
    ];
    for (code, field, value, advice) in jobs {
        let mut job = job("output", code);
        job[field] = value;
        let answer = playground.run(&job).to_string();
        assert!(answer.contains(advice) && !answer.contains("--"), "{answer}");
    }
}

#[test]
#[ignore = "slow: it waits for the time limit"]
fn an_endless_script_gives_its_first_steps_and_a_message_and_the_next_run_works() {
    let playground = Playground::start();
    let scripts = [
        ("for (;;);", "at the limit of 5 s"),
        ("(function again() { process.nextTick(again) })()", "at the limit of"),
        ("for (const all = []; ; ) all.push(new Uint8Array(1 << 24))", "256 MiB"),
    ];
    for (endless, message) in scripts {
        let ran = playground.run(&job("trace", &format!("console.log('fir' + 'st'); {endless}")));
        let run = ran["runs"][0].to_string();
        assert!(run.contains(message) && !run.contains("--"), "{endless}: {run}");
        assert!(ran["trace"].as_str().unwrap().contains(r"first\n"), "{endless}");
    }
    assert_eq!(outputs(&playground.run(&job("output", "console.log(1)"))), ["1"]);
}

#[test]
fn a_flood_of_output_is_cut_and_can_still_be_compared() {
    let playground = Playground::start();
    let flood = |end: &str| {
        let code = format!("console.log('x\\n'.repeat(3000) + {end})");
        playground.run(&job("output", &code))["runs"][0].take()
    };
    let [one, two] = ["1", "2"].map(flood);
    assert!(one["lines"] == two["lines"] && one["moreLines"] == 1001);
    assert_ne!(one["moreHash"], two["moreHash"]);
    assert_eq!(flood("'x'.repeat(5e6)")["stop"].to_string().matches("over 4 MiB").count(), 1);
}

#[test]
fn bad_requests_are_refused_by_name() {
    let playground = Playground::start();
    let large = playground.post(&job("trace", &" ".repeat((256 << 10) + 1)));
    assert!(large.status == 413 && large.text().contains("256 KiB"));
    assert!(playground.post(&json!({"code": ""})).text().contains("missing field"));
    let mut unknown_profile = job("trace", "");
    unknown_profile["profile"] = "--help".into();
    assert!(playground.post(&unknown_profile).text().contains("unknown variant `--help`"));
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
    assert_eq!(outputs(&playground.run(&job("output", "console.log(1)"))), ["1"]);
}
