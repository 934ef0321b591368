//! The explorer and its links, with tokio's sockets and timers.

use super::*;
use futures::FutureExt;
use phaseloop::inspect::{Explorer, Gap, Link};
use phaseloop::{Builder, Error, spawn_blocking};
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};

const MINUTE: Duration = Duration::from_secs(60);

fn run<T>(builder: Builder, program: impl Future<Output = T>) -> T {
    builder.tokio().build().unwrap().block_on(program).unwrap()
}

#[track_caller]
fn outcomes<T: Ord + Clone + std::fmt::Debug>(program: impl Fn(Builder) -> T) -> Vec<T> {
    let found = Explorer::new().assume_links_only().explore(&program);
    assert!(found.is_complete(), "{found}");
    for (outcome, schedule) in found.outcomes() {
        assert_eq!(
            &Explorer::new().replay(&schedule.to_string().parse().unwrap(), &program),
            outcome
        );
    }
    found.outcomes().keys().cloned().collect()
}

/// tokio's tasks answer each byte with how many they have had, a second later.
async fn counter() -> SocketAddr {
    let (listener, count) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let count = count.clone();
            tokio::spawn(async move {
                while client.read_u8().await.is_ok() {
                    let answer = count.fetch_add(1, SeqCst) as u8 + 1;
                    tokio::time::sleep(ms(1000)).await;
                    let _ = client.write_u8(answer).await;
                }
            });
        }
    });
    address
}

async fn ask(address: SocketAddr) -> std::io::Result<u8> {
    let mut server = TcpStream::connect(address).await?;
    server.write_u8(0).await?;
    tokio::time::timeout(ms(5000), server.read_u8()).await?
}

#[test]
fn tokio_is_a_gap_that_names_its_remedy_unless_the_test_vouches_for_it() {
    let program = |builder| run(builder, async { tokio::time::sleep(MINUTE).await });
    let found = Explorer::new().explore(program);
    assert_eq!(Vec::from_iter(found.gaps()), [Gap::Tokio]);
    assert!(found.to_string().contains("`assume_links_only`"), "{found}");

    let found = Explorer::new().assume_links_only().explore(program);
    let ending = "that tokio's only way out is a link and that no `select!` picks at random; \
                  the search was complete";
    assert!(found.to_string().ends_with(ending), "{found}");
}

#[test]
fn a_job_or_a_timer_of_ours_races_a_timer_of_tokios() {
    fn race<F: Future>(ours: fn() -> F) -> Vec<String> {
        outcomes(|builder| {
            let log = Log::default();
            let theirs = async { log.push(tokio::time::sleep(ms(1)).map(|()| "tokio").await) };
            let ours = async { log.push(ours().map(|_| "ours").await) };
            run(builder, futures::future::join(theirs, ours));
            log.take().join(" ")
        })
    }
    assert_eq!(race(|| spawn_blocking(|| ()).into_future()), ["ours tokio", "tokio ours"]);
    assert_eq!(race(|| time::sleep(ms(1))), ["ours tokio", "tokio ours"]);
}

#[test]
fn client_and_server_may_both_be_tokios() {
    let with = |vary: fn(&Link)| {
        outcomes(|builder| {
            run(builder, async {
                let link = Link::to(counter().await).unwrap();
                link.set_answer_timeout(ms(100));
                vary(&link);
                let clients = [(); 2].map(|()| tokio::spawn(ask(link.local_addr())));
                let mut answers = String::new();
                for client in clients {
                    answers += &client.await.unwrap().map_or("!".into(), |it| it.to_string());
                }
                answers
            })
        })
    };
    assert_eq!(with(|_| ()), ["12"]);
    assert_eq!(with(Link::reorder), ["12", "21"]);
    assert_eq!(with(|link| link.may_delay(1, MINUTE)), ["!1", "!2", "1!", "12"]);
}

#[test]
fn small_writes_in_a_row_are_one_message() {
    let reads = outcomes(|builder| {
        run(builder, async {
            let mut server =
                TcpStream::connect(Link::to(echo_server()).unwrap().local_addr()).await.unwrap();
            let mut reads = Vec::new();
            for _ in 0..40 {
                for piece in [b"a", b"b", b"c"] {
                    server.write_all(piece).await.unwrap();
                }
                reads.push(time::timeout(MINUTE, server.read(&mut [0; 8])).await.unwrap().unwrap());
            }
            reads
        })
    });
    assert!(reads == [[3; 40]] || !cfg!(target_os = "linux"), "{reads:?}");
}

#[test]
fn a_held_link_is_an_error_with_no_timer_and_an_endless_run_with_one() {
    let program = |builder: Builder, ticks: bool| {
        builder.tokio().frozen_timeout(ms(50)).build().unwrap().block_on(async {
            let link = Link::to(echo_server()).unwrap();
            link.hold();
            if ticks {
                tokio::spawn(async {
                    loop {
                        tokio::time::sleep(ms(1)).await;
                    }
                });
            }
            TcpStream::connect(link.local_addr()).await.unwrap().read_u8().await.is_ok()
        })
    };
    bounded(move || {
        let is_stuck = |builder| matches!(program(builder, false), Err(Error::Deadlock(_)));
        assert!(is_stuck(Runtime::builder().clock(Clock::Virtual)));
        assert_eq!(outcomes(is_stuck), [true]);
        let explorer = Explorer::new().assume_links_only().time_limit(ms(1));
        let found = explorer.explore(|builder| program(builder, true).is_ok());
        assert!(found.outcomes().is_empty() && !found.is_complete(), "{found}");
    });
}
