//! Node-style sockets that a server has accepted. Every peer is a plain thread.

use super::*;

#[test]
fn echo_survives_backpressure_and_a_half_close() {
    each_profile(|mut runtime, log| {
        let echo = with!(log => move |socket: Socket| {
            socket.on_data(|socket, bytes: &[u8]| if !socket.write(bytes) { socket.pause() });
            socket.on_drain(|socket| socket.resume());
            socket.on_end(|socket| socket.end());
            log_close(&socket, &log);
        });
        let stream = StdStream::connect(runtime.enter(|| serve_one(echo)).unwrap()).unwrap();
        let client = thread::spawn(move || {
            let sent: Vec<u8> = (0..251).collect::<Vec<u8>>().repeat(64 << 10);
            thread::scope(|s| {
                s.spawn(|| {
                    (&stream).write_all(&sent).unwrap();
                    stream.shutdown(Shutdown::Write).unwrap();
                });
                thread::sleep(ms(100)); // Lets the buffers fill.
                read_all(&stream) == sent
            })
        });
        runtime.run(|| ()).unwrap();
        assert!(client.join().unwrap(), "the echo differs");
        assert_eq!(log.take(), ["close"]);
    })
}

#[test]
fn a_socket_stays_writable_after_the_peer_ends_and_end_flushes() {
    const LEN: usize = 16 << 20;
    each_profile(|mut runtime, log| {
        let reply_late = with!(log => move |socket: Socket| {
            log_close(&socket, &log);
            socket.on_data(|_, _| ());
            socket.set_half_open(true);
            socket.on_end(move |socket| {
                set_timeout(ms(10), with!(socket, log => move || {
                    log.push(socket.write(vec![1; LEN]));
                    socket.end();
                }));
            });
        });
        let stream = StdStream::connect(runtime.enter(|| serve_one(reply_late)).unwrap()).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        // Nobody reads until the write has been made, so it has to report backpressure.
        while runtime.turn(Wait::Block).unwrap() {
            if let [accepted] = &log.take()[..] {
                assert_eq!(accepted, "false");
                break;
            }
        }
        let client = thread::spawn(move || read_all(&stream).len());
        runtime.run(|| ()).unwrap();
        assert_eq!(client.join().unwrap(), LEN);
        assert_eq!(log.take(), ["close"]);
    })
}

#[test]
fn the_close_callback_runs_after_immediates_and_before_timers() {
    each_profile(|mut runtime, log| {
        let destroy = with!(log => move |socket: Socket| {
            log_close(&socket, &log);
            socket.on_data(move |socket, _| {
                socket.destroy();
                socket.destroy();
                set_timeout(ms(0), log.says("timeout"));
                set_immediate(with!(log => move || {
                    log.push("immediate");
                    set_immediate(log.says("next turn"));
                }));
                phaseloop::time::busy(ms(5));
            });
        });
        let mut stream = StdStream::connect(runtime.enter(|| serve_one(destroy)).unwrap()).unwrap();
        stream.write_all(b"x").unwrap();
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["immediate", "close", "timeout", "next turn"]);
    })
}

#[test]
fn a_reset_reaches_on_close_as_an_error() {
    each_profile(|mut runtime, log| {
        let greet = with!(log => move |socket: Socket| {
            log_close(&socket, &log);
            socket.on_data(|_, _| ());
            socket.write("never read");
        });
        let stream = StdStream::connect(runtime.enter(|| serve_one(greet)).unwrap()).unwrap();
        // Closing with unread data resets the connection.
        let client = thread::spawn(move || stream.peek(&mut [0]).unwrap());
        runtime.run(|| ()).unwrap();
        client.join().unwrap();
        assert_eq!(log.take(), ["error"]);
    })
}

#[test]
fn without_on_end_a_socket_ends_itself_and_frees_listeners_that_hold_it() {
    each_profile(|mut runtime, _| {
        let token = Rc::new(());
        let cyclic = with!(token => move |socket: Socket| {
            let own = (socket.clone(), token);
            socket.on_data(move |_, bytes| {
                let (socket, _token) = &own;
                socket.write(bytes);
            });
        });
        let mut stream = StdStream::connect(runtime.enter(|| serve_one(cyclic)).unwrap()).unwrap();
        stream.write_all(b"hello").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        runtime.run(|| ()).unwrap();
        assert_eq!(read_all(&stream), b"hello");
        assert_eq!(Rc::strong_count(&token), 1);
    })
}

#[test]
fn a_socket_that_is_always_ready_does_not_starve_a_timer() {
    each_profile(|mut runtime, log| {
        let slow_reader = with!(log => move |socket: Socket| {
            log_close(&socket, &log);
            socket.on_data(|_, _| thread::sleep(ms(2))); // The writer always gets ahead.
            set_timeout(ms(50), move || socket.destroy());
        });
        let mut stream =
            StdStream::connect(runtime.enter(|| serve_one(slow_reader)).unwrap()).unwrap();
        let client = thread::spawn(move || while stream.write_all(&[0; 65536]).is_ok() {});
        runtime.run(|| ()).unwrap();
        client.join().unwrap();
        assert_eq!(log.take(), ["close"]);
    })
}

#[test]
fn dropping_the_runtime_closes_sockets_even_if_handles_remain() {
    each_profile(|mut runtime, _| {
        let kept = Rc::new(RefCell::new(None::<Socket>));
        let keep = with!(kept => move |socket: Socket| *kept.borrow_mut() = Some(socket));
        let server = runtime.enter(|| Server::listen("127.0.0.1:0", keep)).unwrap().unwrap();
        let addr = server.local_addr().unwrap();
        let stream = StdStream::connect(addr).unwrap();
        while kept.borrow().is_none() {
            runtime.turn(Wait::Block).unwrap();
        }
        drop(runtime);
        assert!(read_all(&stream).is_empty());
        assert!(server.local_addr().is_err());
        assert!(!kept.take().unwrap().write("late"));
        server.close();
    })
}

#[test]
fn try_run_returns_a_listen_error() {
    bounded(|| {
        let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let result = phaseloop::try_run(|| {
            Server::listen(taken.local_addr()?, |_: Socket| ())?;
            Ok(())
        });
        assert!(result.is_err());
    })
}

#[test]
fn pausing_takes_effect_inside_a_data_listener_and_earlier_bytes_wait() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        let writer = thread::spawn(move || peer.write_all(&big_message()).unwrap());
        let (received, paused) = (Rc::new(RefCell::new(Vec::new())), Rc::new(Cell::new(false)));
        let start_reading = with!(received, log => move || {
            socket.on_data(move |socket, bytes| {
                if paused.replace(true) {
                    log.push("data while paused");
                }
                received.borrow_mut().extend_from_slice(bytes);
                socket.pause();
                set_immediate(with!(socket, paused => move || (paused.set(false), socket.resume()).0));
            });
        });
        runtime.run(|| drop(set_timeout(ms(20), start_reading))).unwrap();
        writer.join().unwrap();
        assert!(*received.borrow() == big_message() && log.take().is_empty());
    });
}

#[test]
fn a_socket_that_nobody_reads_closes_when_its_peer_does() {
    each_profile(|mut runtime, log| {
        // Wine reports no end behind unread bytes.
        for request in ["", "never read"].into_iter().filter(|it| !cfg!(wine) || it.is_empty()) {
            let (socket, mut peer) = connected_pair(&mut runtime);
            log_close(&socket, &log);
            drop(socket);
            peer.write_all(request.as_bytes()).unwrap();
            peer.shutdown(Shutdown::Write).unwrap();
            runtime.run(|| ()).unwrap();
            assert_eq!(log.take(), ["close"]);
        }
    });
}

#[test]
fn an_event_already_fetched_does_not_reach_a_destroyed_socket() {
    each_profile(|mut runtime, log| {
        let pairs = [(); 2].map(|()| connected_pair(&mut runtime));
        for (socket, peer) in &pairs {
            (&*peer).write_all(b"x").unwrap();
            let both = [pairs[0].0.clone(), pairs[1].0.clone()];
            socket.on_data(with!(log => move |_, _| {
                log.push("data");
                both.iter().for_each(Socket::destroy);
            }));
        }
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["data"]);
    });
}

#[test]
fn a_half_open_socket_lets_the_loop_sleep_and_still_hears_a_reset() {
    each_profile(|mut runtime, log| {
        let (socket, peer) = connected_pair(&mut runtime);
        socket.set_half_open(true);
        socket.on_end(with!(log => move |_| drop(set_timeout(ms(50), log.says("rested")))));
        log_close(&socket, &log);
        peer.shutdown(Shutdown::Write).unwrap();
        let turns = (1..).find(|_| runtime.turn(Wait::Block).unwrap() && !log.take().is_empty());
        assert!(turns.unwrap() <= 10, "{turns:?} turns");
        reset(peer);
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["error"]);
    });
}

#[test]
fn a_panic_in_a_listener_costs_no_bytes_and_no_other_listener() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        peer.write_all(b"abc").unwrap();
        drop(peer);
        socket.on_data(|_, _| panic!("boom"));
        socket.on_data(with!(log => move |_, bytes| log.push(bytes.len())));
        log_close(&socket, &log);
        runtime.run(|| phaseloop::on_panic(with!(log => move |reason| log.push(reason)))).unwrap();
        assert_eq!(log.take(), ["boom", "3", "close"]);
    });
}

#[test]
fn a_socket_ends_with_its_peer_after_its_end_listeners_even_if_it_never_reads() {
    each_profile(|mut runtime, log| {
        for listens in [true, false] {
            let (socket, peer) = connected_pair(&mut runtime);
            socket.write("hello ");
            if listens {
                socket.on_end(|socket| _ = socket.write("and goodbye"));
            }
            log_close(&socket, &log);
            peer.shutdown(Shutdown::Write).unwrap();
            runtime.run(|| ()).unwrap();
            assert_eq!(log.take(), ["close"]);
            assert_eq!(
                read_all(&peer),
                if listens { &b"hello and goodbye"[..] } else { b"hello " }
            );
        }
    });
}

#[test]
fn half_open_the_end_of_an_empty_stream_waits_for_a_late_listener() {
    each_profile(|mut runtime, _| {
        let (socket, peer) = connected_pair(&mut runtime);
        socket.set_half_open(true);
        peer.shutdown(Shutdown::Write).unwrap();
        let listen = move || socket.on_end(|socket| (socket.write("reply"), socket.end()).1);
        runtime.run(|| drop(set_timeout(ms(20), listen))).unwrap();
        assert_eq!(read_all(&peer), b"reply");
    });
}

#[test]
fn a_half_open_socket_that_never_reads_closes_once_both_sides_have_ended() {
    each_profile(|mut runtime, log| {
        let (socket, peer) = connected_pair(&mut runtime);
        socket.set_half_open(true);
        peer.shutdown(Shutdown::Write).unwrap();
        log_close(&socket, &log);
        let end_late = with!(socket => move || (socket.write(big_message()), socket.end()).1);
        let reader = thread::spawn(move || read_all(&peer).len());
        runtime.run(|| drop(set_timeout(ms(20), end_late))).unwrap();
        assert_eq!(
            (log.take(), reader.join().unwrap()),
            (vec!["close".into()], big_message().len())
        );
    });
}

#[test]
fn an_echo_that_has_ended_still_closes_when_the_peer_goes_on_sending() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        socket.on_data(|socket, bytes| {
            if !socket.write(bytes) {
                socket.pause()
            }
        });
        socket.on_drain(|socket| socket.resume());
        log_close(&socket, &log);
        socket.end();
        let writer = thread::spawn(move || peer.write_all(&big_message()).unwrap());
        runtime.run(|| ()).unwrap();
        writer.join().unwrap();
        assert_eq!(log.take(), ["close"]);
    });
}

#[test]
fn a_close_listener_that_ends_the_run_costs_the_next_one_nothing() {
    each_profile(|mut runtime, log| {
        let (socket, _peer) = connected_pair(&mut runtime);
        socket.on_close(|_| panic!("boom"));
        log_close(&socket, &log);
        let run = std::panic::AssertUnwindSafe(|| runtime.run(|| socket.destroy()));
        assert!(std::panic::catch_unwind(run).is_err());
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["close"]);
    });
}
