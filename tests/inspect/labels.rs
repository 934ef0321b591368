//! Labels, as `SlowCallbacks` and `WhyAlive` show them.

use crate::observed_by;
use phaseloop::inspect::{SlowCallbacks, WhyAlive};
use phaseloop::observe::{Activity, labelled};
use phaseloop::{set_immediate, set_timeout, spawn, spawn_blocking, time};
use support::{Log, ms, with};

fn slow_labels(main: impl FnOnce()) -> Vec<String> {
    let log = Log::default();
    let report = with!(log => move |slow: phaseloop::inspect::SlowCallback| {
        log.push(format!("{} {}", slow.name, slow.label().unwrap_or("-")));
    });
    observed_by(SlowCallbacks::new(ms(10), report)).run(main).unwrap();
    log.take()
}

#[test]
fn slow_work_is_reported_once_under_the_label_that_it_was_made_in() {
    let busy = || time::busy(ms(20));
    let reports = slow_labels(|| {
        spawn(labelled("export", async move {
            time::sleep(ms(1)).await;
            busy();
            set_immediate(busy);
        }));
        set_timeout(ms(100), busy);
    });
    assert_eq!(reports, ["labelled export", "set_immediate export", "set_timeout -"]);
}

#[test]
fn a_long_label_is_cut_between_characters() {
    let reports = slow_labels(|| Activity::new("é".repeat(500)).run(|| time::busy(ms(20))));
    assert_eq!(reports, [format!("Activity::new {}…", "é".repeat(58))]);
}

#[test]
fn a_holder_has_its_label_which_cannot_start_a_line_of_the_log() {
    let alive = WhyAlive::new();
    let mut runtime = observed_by(alive.clone());
    let main = || {
        Activity::new("one\ntwo").run(|| drop(spawn_blocking(|| ())));
        set_timeout(ms(5), || ());
    };
    runtime.enter(main).unwrap();
    let holders = alive.holders();
    assert_eq!(Vec::from_iter(holders.iter().map(|it| it.label())), [Some("one\ntwo"), None]);
    assert!(holders[0].to_string().contains(" [one\u{fffd}two] (job"), "{}", holders[0]);
}

#[cfg(feature = "http")]
#[test]
fn each_route_of_one_connection_is_blamed_under_its_own_label() {
    use phaseloop::http::{Response, Server};
    use support::client::{Client, get};

    support::bounded(|| {
        let mut client = None;
        let reports = slow_labels(|| {
            let handler = async |_| {
                time::busy(ms(20));
                Ok(Response::default())
            };
            let server = Server::listen("127.0.0.1:0", handler).unwrap();
            let connected = client.insert(Client::connect(server.local_addr().unwrap()));
            connected.send([get("/first?token=secret"), get("/second")].concat());
            connected.stream().shutdown(std::net::Shutdown::Write).unwrap();
            set_timeout(ms(100), move || server.close());
        });
        assert_eq!(reports, ["HTTP request GET /first", "HTTP request GET /second"]);
    });
}
