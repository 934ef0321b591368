//! Servers outside the loop whose real timing could change a run.

use super::*;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use support::with;

/// Two clients each ask once, and read a line. Returns the order in which they had it.
fn two_lines(builder: Builder, server: SocketAddr) -> String {
    run(builder, async {
        let (link, log) = (Link::to(server).unwrap(), Log::default());
        link.reorder();
        let mut clients = Vec::new();
        for (name, stream) in [("a", connect(&link).await), ("b", connect(&link).await)] {
            let log = log.clone();
            clients.push(spawn(async move {
                let mut line = ask(&stream, name).await.unwrap();
                while !line.ends_with('\n') {
                    line += &ask(&stream, "").await.unwrap();
                }
                log.push(line.trim());
                stream
            }));
        }
        let mut streams = Vec::new();
        for client in clients {
            streams.push(client.await.unwrap());
        }
        log.take().join(" ")
    })
}

/// Answers each byte with itself and a line's end, after the two pauses that `pauses` gives for the
/// number of the request.
fn lines(pauses: fn(u64) -> [u64; 2]) -> SocketAddr {
    let requests = Arc::new(AtomicU64::new(0));
    outside(move |mut client| {
        loop {
            let pieces = [read_byte(&mut client)?, b'\n'];
            for (piece, pause) in pieces.into_iter().zip(pauses(requests.fetch_add(1, SeqCst))) {
                thread::sleep(ms(pause));
                client.write_all(&[piece])?;
            }
        }
    })
}

#[test]
#[cfg_attr(unix, ignore = "slow: its server takes real time")]
fn a_server_that_is_uneven_or_answers_in_pieces_changes_no_search() {
    let pauses: [fn(u64) -> [u64; 2]; 3] = [|n| [n * 17 % 45, 0], |n| [0, n % 3], |_| [0, 40]];
    for server in pauses.map(lines) {
        let found = Explorer::new().explore(|builder| two_lines(builder, server));
        assert!(found.is_complete(), "{found}");
        assert_eq!(Vec::from_iter(found.outcomes().keys()), ["a b", "b a"]);
    }
}

#[test]
fn an_answer_that_comes_after_the_limit_is_a_gap() {
    let found = Explorer::new().explore(|builder| {
        // It answers only once the clock has moved, so it is late however slowly the loop runs.
        let may_answer = Arc::new(Barrier::new(2));
        let server = outside(with!(may_answer => move |mut client| {
            let byte = read_byte(&mut client)?;
            may_answer.wait();
            client.write_all(&[byte])
        }));
        run(builder, async {
            let link = Link::to(server).unwrap();
            link.set_answer_timeout(ms(1));
            link.set_silence(ms(1));
            let client = connect(&link).await;
            assert!(time::timeout(MINUTE, ask(&client, "?")).await.is_err());
            may_answer.wait();
            client.read_chunk().await.is_ok()
        })
    });
    assert_eq!((gaps(&found), found.outcomes().len()), (vec![Gap::ServerTiming], 1), "{found}");
    assert!(found.to_string().contains("a real server's timing"), "{found}");
}

#[test]
fn a_server_whose_state_differs_between_runs_is_a_gap() {
    let requests = Arc::new(AtomicU64::new(0));
    let server = outside(move |mut client| {
        loop {
            let is_first = read_byte(&mut client)? == b'1';
            let count = requests.fetch_add(is_first.into(), SeqCst);
            client.write_all(count.to_string().as_bytes())?;
        }
    });
    let found = Explorer::new().explore(|builder| {
        run(builder, async {
            let link = Link::to(server).unwrap();
            let client = connect(&link).await;
            let count = ask(&client, "1").await.unwrap().parse().unwrap();
            link.reorder();
            for _ in 0..count {
                ask(&client, "2").await.unwrap();
            }
            link.may_cut(1);
            ask(&client, "2").await.is_ok()
        })
    });
    assert_eq!(gaps(&found), [Gap::Unrepeatable, Gap::ServerTiming], "{found}");
}
