//! What a link does unasked, and what a test can do to it. An explorer must change none of it.

use super::*;
use phaseloop::Error;
use std::net::Shutdown;
use support::{bounded, noise};

/// Runs `test` on the virtual clock with no explorer, under one, and on the real clock if it says so.
fn each_driver(is_real_too: bool, test: impl AsyncFn() + Send + 'static) {
    bounded(move || {
        if is_real_too {
            run(Runtime::builder(), test());
        }
        run(virtually(), test());
        Explorer::new().replay(&Default::default(), |builder| run(builder, test()));
    });
}

#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
fn more_than_its_buffers_passes_whole_both_ways_and_each_end_is_passed_on() {
    each_driver(true, async || {
        let sent = noise(20 << 20);
        for server in [echo_outside(), echo_on_loop(&Log::default())] {
            let client = connect(&Link::to(server).unwrap()).await;
            let (writer, bytes) = (client.clone(), sent.clone());
            spawn(async move {
                writer.write_all(&bytes).await.and_then(|()| writer.shutdown(Shutdown::Write))
            });
            let (received, end) = read_to_end(&client).await;
            assert!(end.is_ok() && received == sent, "{} bytes, {end:?}", received.len());
        }
    });
}

#[test]
#[cfg_attr(wine, ignore = "Wine can report a reset as a plain end")]
fn a_hold_loses_nothing_a_cut_resets_both_ends_and_a_close_refuses() {
    each_driver(true, async || {
        let log = Log::default();
        let link = Link::to(echo_on_loop(&log)).unwrap();
        let client = connect(&link).await;
        link.hold();
        assert!(time::timeout(ms(30), ask(&client, "held")).await.is_err());
        assert_eq!(log.take(), [""; 0]);
        link.release();
        assert_eq!(client.read_chunk().await.unwrap().unwrap(), b"held");

        link.cut();
        assert!(client.read_chunk().await.is_err());
        let next = connect(&link).await;
        assert_eq!(ask(&next, "again").await.unwrap(), "again");
        assert_eq!(log.take(), ["held", "reset", "again"]);

        link.close();
        assert!(next.read_chunk().await.is_err());
        assert!(TcpStream::connect(link.local_addr()).await.is_err());
    });
}

#[test]
#[cfg_attr(wine, ignore = "Wine can report a reset as a plain end")]
fn a_client_is_reset_if_the_server_refuses_it_or_resets_it() {
    each_driver(true, async || {
        let rude = outside(|mut client| {
            read_byte(&mut client)?;
            socket2::SockRef::from(&client).set_linger(Some(Duration::ZERO))
        });
        let closed = Link::to(rude).unwrap();
        closed.close();
        time::sleep(ms(1)).await;
        for server in [rude, closed.local_addr()] {
            let address = Link::to(server).unwrap().local_addr();
            let asked = async { ask(&TcpStream::connect(address).await?, "?").await };
            assert_ne!(asked.await.unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
        }
    });
}

#[test]
fn the_clock_waits_for_a_slow_greeting_answer_and_second_piece() {
    each_driver(false, async || {
        let link = Link::to(outside(|mut client| {
            for piece in [&b"hello"[..], b"", b"ans", b"wer"] {
                if piece.is_empty() {
                    read_byte(&mut client)?;
                }
                thread::sleep(ms(40));
                client.write_all(piece)?;
            }
            Ok(())
        }))
        .unwrap();
        // So that a busy machine cannot make the server too slow.
        link.set_answer_timeout(MINUTE);
        link.set_silence(ms(500));
        let talk = async {
            let client = connect(&link).await;
            assert_eq!(client.read_chunk().await.unwrap().unwrap(), b"hello");
            client.write_all(b"?").await.unwrap();
            read_to_end(&client).await.0
        };
        assert_eq!(time::timeout(ms(5), talk).await.unwrap(), b"answer");
        assert_eq!(time::elapsed(), Duration::ZERO);
    });
}

#[test]
fn the_clock_moves_on_past_a_server_that_is_mute_or_never_stops() {
    each_driver(false, async || {
        let mute = outside(|mut client| io::copy(&mut client, &mut io::sink()).map(drop));
        let chatty = outside(|mut client| {
            loop {
                client.write_all(b".")?;
                thread::sleep(ms(2));
            }
        });
        for server in [mute, chatty] {
            let link = Link::to(server).unwrap();
            link.set_answer_timeout(ms(100));
            let client = connect(&link).await;
            client.write_all(b"?").await.unwrap();
            assert!(time::timeout(MINUTE, read_to_end(&client)).await.is_err());
        }
    });
}

#[test]
fn a_server_on_the_loop_is_not_waited_for() {
    each_driver(false, async || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Link::to(listener.local_addr().unwrap()).unwrap();
        link.set_answer_timeout(Duration::MAX);
        let client = connect(&link).await;
        assert!(time::timeout(MINUTE, ask(&client, "?")).await.is_err());
    });
}

#[test]
fn it_works_while_the_clock_is_frozen() {
    each_driver(false, async || {
        let client = connect(&Link::to(echo_outside()).unwrap()).await;
        let asked = time::timeout(ms(1), time::frozen(ask(&client, "?"))).await;
        assert_eq!(asked.unwrap().unwrap(), "?");
    });
}

#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
fn hundreds_of_clients_connect_at_once() {
    each_driver(true, async || {
        let link = Link::to(echo_on_loop(&Log::default())).unwrap();
        let talk = |n: usize| {
            let link = link.clone();
            spawn(async move { ask(&connect(&link).await, &n.to_string()).await })
        };
        for (n, client) in Vec::from_iter((0..140).map(talk)).into_iter().enumerate() {
            assert_eq!(client.await.unwrap().unwrap(), n.to_string());
        }
    });
}

#[test]
fn it_keeps_no_loop_alive_and_ends_with_the_runtime() {
    let program = |builder: Builder| {
        let (mut runtime, mut link) = (builder.build().unwrap(), None);
        runtime.run(|| link = Link::to(echo_outside()).ok()).unwrap();
        let link = link.unwrap();
        let mut client = std::net::TcpStream::connect(link.local_addr()).unwrap();
        drop(runtime);
        assert!(read_byte(&mut client).is_err());
        link.cut();
        link.close();
    };
    bounded(move || {
        program(Runtime::builder());
        program(virtually());
        Explorer::new().replay(&Default::default(), program);
    });
}

#[test]
fn a_run_in_which_nothing_more_can_happen_is_an_error_that_names_the_link() {
    let program = |builder: Builder| {
        let stuck = builder.frozen_timeout(ms(50)).build().unwrap().block_on(async {
            let link = Link::to(echo_on_loop(&Log::default())).unwrap();
            link.hold();
            ask(&connect(&link).await, "?").await
        });
        let error = stuck.unwrap_err();
        assert!(matches!(error, Error::Deadlock(_)) && error.to_string().contains("by_hand.rs"));
    };
    bounded(move || {
        program(virtually());
        Explorer::new().replay(&Default::default(), program);
    });
}
