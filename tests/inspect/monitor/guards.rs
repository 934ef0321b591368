//! What the monitor refuses, and that it stays out of the program's way.

use super::*;
use std::io::ErrorKind;
use std::net::TcpListener;
use support::client::post;

#[test]
fn an_address_beyond_loopback_is_refused_unless_the_program_allows_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let everywhere = SocketAddr::from(([0, 0, 0, 0], taken.local_addr().unwrap().port()));
    let error = Monitor::listen(everywhere).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(error.to_string().contains("allow_remote"), "{error}");

    // Linux refuses the port because it is taken, so the test gets past the guard and opens nothing.
    if cfg!(target_os = "linux") {
        let error = Monitor::builder().allow_remote(true).listen(everywhere).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
    }
}

#[test]
fn a_stall_limit_of_zero_is_an_error() {
    let error = Monitor::builder().stall_limit(Duration::ZERO).listen("127.0.0.1:0").unwrap_err();
    assert!(error.to_string().contains("stall_limit"), "{error}");
}

#[test]
fn a_foreign_host_is_refused_on_every_route() {
    let watched = Watched::new();
    let status = |target: &str, host: &str| {
        ask(watched.address(), format!("GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n")).status
    };
    for path in ["/", "/metrics", "/tasks", "/stacks", "/trace?ms=1"] {
        for host in ["localhost", "LOCALHOST:1", "127.0.0.1:9229", "[::1]:9229"] {
            assert_eq!(status(path, host), 200, "{path} for {host}");
        }
        for host in ["site.example", "localhost.example", "127.0.0.1.example:80", ""] {
            assert_eq!(status(path, host), 403, "{path} for {host}");
        }
    }
    assert_eq!(status("http://site.example/tasks", "localhost"), 403);
}

#[test]
fn it_only_reads_and_no_other_site_can_give_a_loop_work() {
    let watched = Watched::new();
    let refused = ask(watched.address(), post("/tasks", ""));
    assert_eq!((refused.status, refused.header("allow")), (405, Some("GET, HEAD")));
    assert_eq!(watched.get("/other").status, 404);
    for path in ["/trace?ms=1", "/profile?ms=1", "/stacks"] {
        let head =
            format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nSec-Fetch-Site: cross-site\r\n\r\n");
        assert_eq!(ask(watched.address(), head).status, 403);
    }
}

#[test]
fn a_label_stays_text_in_the_json() {
    let (watched, label) = (Watched::new(), "\"}], \\ </script>\n\0é");
    watched.on_loop(move || drop(spawn(phaseloop::observe::labelled(label, pending::<()>()))));
    watched.once("it is listed", |it| rows(&it["waiting"], "label", label).len() == 1);
    let reply = watched.get("/tasks");
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
}

#[test]
fn clients_that_stall_hold_up_neither_the_loop_nor_other_clients() {
    let watched = Watched::new();
    let (mut silent, mut deaf) =
        (Client::connect(watched.address()), Client::connect(watched.address()));
    silent.send("GET /tasks HT");
    // The answers are more than the sockets' buffers hold.
    deaf.send([get("/"), get("/tasks")].concat().repeat(600));
    assert_eq!(deaf.head().status, 200);

    let turns = |it: Value| number(&it["totals"]["turns"]);
    let before = turns(watched.once("it sleeps", |it| it["state"] == "asleep"));
    thread::sleep(ms(200));
    assert_eq!(turns(watched.loops().remove(0)), before, "the loop was woken");
    assert_eq!(watched.request("/").reply().status, 200);
}

#[test]
fn it_keeps_no_loop_alive_and_ends_with_its_last_clone_or_observer() {
    bounded(|| {
        let monitor = quiet_monitor();
        let mut client = Client::connect(monitor.local_addr().unwrap());
        let mut runtime = Runtime::builder().observer(monitor.observer()).build().unwrap();
        drop(monitor);
        runtime.run(|| drop(set_immediate(|| ()))).unwrap();
        assert!(client.send(get("/tasks")).reply().text().contains(r#""state": "stopped""#));
        drop(runtime);
        assert_eq!(client.rest(), b"");
    });
}
