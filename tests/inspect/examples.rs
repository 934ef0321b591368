//! The examples, as their users run them.

use serde_json::Value;
use std::process::Command;
use support::example;

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn trace_has_a_callback_in_every_phase() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    output_of(Command::new(example("trace")).arg(&path));
    let json: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    for phase in ["timers", "pending", "idle", "prepare", "poll", "check", "close"] {
        let events = json["traceEvents"].as_array().unwrap();
        assert!(events.iter().any(|event| event["args"]["phase"] == phase), "none in {phase}");
    }
}

#[test]
fn trace_refuses_a_missing_or_unknown_name() {
    for arguments in [&[][..], &["trace.png"]] {
        let output = Command::new(example("trace")).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(".json"), "{output:?}");
    }
}

#[test]
fn why_alive_names_the_lines_of_both_leaks() {
    let said = output_of(&mut Command::new(example("why_alive")));
    for call in ["set_interval", "Server::listen"] {
        let mut source = include_str!("../../examples/why_alive.rs").lines();
        let line = source.position(|line| line.contains(&format!("{call}("))).unwrap() + 1;
        assert!(said.contains(&format!("{call} at examples/why_alive.rs:{line}:")), "{said}");
    }
    assert_eq!(said.lines().count(), 3, "{said}");
}

#[test]
fn explore_finds_the_lost_update_and_replays_it() {
    let said = output_of(&mut Command::new(example("explore")));
    for part in ["3 outcomes", "was complete", "gives 5, not 15", "deposit of 5 writes 5"] {
        assert!(said.contains(part), "{said}");
    }
}

/// It needs sqlx, so it cannot be a doctest.
#[test]
fn the_manuals_test_of_a_service_is_one_that_the_service_runs() {
    let read = |path| std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR")));
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let page = read("docs/explorer.md").unwrap();
    let snippet = page.split("```").find_map(|it| it.strip_prefix("rust,ignore")).unwrap();
    let test = read("examples/service/tests/service/isolation.rs").unwrap();
    assert!(words(&test).contains(&words(snippet)));
}

#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
fn double_booking_shows_the_race_and_passes_the_fix() {
    let said = output_of(&mut Command::new(example("double_booking")));
    let (racy, fixed) = said.split_once("One step").unwrap();
    assert!(
        racy.contains("sold twice under") && racy.rfind("-> GET") < racy.find("-> SET"),
        "{said}"
    );
    assert!(fixed.contains("was complete") && fixed.contains("never sold twice"), "{said}");
}

#[cfg(feature = "http")]
#[test]
fn each_incident_shows_in_the_monitor_at_the_line_that_the_manual_gives() {
    use support::client::{Client, ask, get};
    use support::{ServerProcess, wait_until};

    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(example("incidents"));
    let server =
        ServerProcess::start(command.args(["127.0.0.1:0"; 2]).stderr(log.reopen().unwrap()));
    let announced = std::fs::read_to_string(&log).unwrap();
    let monitor = announced.split('/').nth(2).unwrap().parse().unwrap();
    let incidents = [
        ("/transfer", "credited.await", "/stacks"),
        ("/thumbnails", "spawn_blocking(", "/tasks"),
        #[cfg(target_os = "linux")]
        ("/report", "    sleep(", "/tasks"),
    ];
    for (path, call, route) in incidents {
        let mut source = include_str!("../../examples/incidents.rs").lines();
        let place =
            format!("incidents.rs:{}", source.position(|it| it.contains(call)).unwrap() + 1);
        assert!(include_str!("../../docs/inspect.md").contains(&place), "{place}");
        let mut client = Client::connect(server.address);
        client.send(get(path));
        wait_until(&place, || ask(monitor, get(route)).text().contains(&place));
    }
}
