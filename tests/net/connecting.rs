//! `Socket::connect`, names and Unix paths.

use super::*;

fn log_connect(socket: &Socket, log: &Log) {
    socket.on_connect(with!(log => move |_, outcome| {
        let outcome = outcome.map_err(|error| error.raw_os_error().map_or(error.kind().into(), io::Error::from_raw_os_error));
        log.push(format!("{} in {}", kind(&outcome), current_phase()));
    }));
}

/// Sends a word, ends, and logs what comes back.
fn call(socket: Socket, log: &Log) {
    socket.write("hel");
    socket.write("lo");
    socket.end();
    socket.on_data(with!(log => move |_, bytes| log.push(String::from_utf8_lossy(bytes))));
    log_close(&socket, log);
}

#[test]
fn writes_and_options_wait_until_a_named_host_is_connected() {
    each_profile(|mut runtime, log| {
        let main = || {
            let address = serve_one(|socket| socket.pipe(&socket));
            let socket = Socket::connect(format!("localhost:{}", address.port()));
            socket.set_nodelay(true).unwrap();
            socket.set_keepalive(Some(ms(30_000))).unwrap();
            assert!(socket.peer_addr().is_err());
            socket.on_connect(move |socket, _| assert_eq!(socket.peer_addr().unwrap(), address));
            log_connect(&socket, &log);
            call(socket, &log);
        };
        runtime.run(main).unwrap();
        assert_eq!(log.take(), ["ok in pending", "hello", "close"]);
    });
}

#[test]
fn a_refusal_arrives_in_the_pending_phase_and_fails_the_writes_behind_it() {
    each_profile(|mut runtime, log| {
        let (_bound, address) = refusing_address();
        let main = || {
            let socket = Socket::connect(address);
            log_connect(&socket, &log);
            socket.write_then("x", with!(log => move |outcome| log.push(kind(&outcome))));
            socket.on_close(with!(log => move |error| log.push(error.unwrap().to_string().contains(&address.to_string()))));
        };
        runtime.run(main).unwrap();
        assert_eq!(log.take(), ["ConnectionRefused in pending", "ConnectionRefused", "true"]);
    });
}

#[test]
fn each_address_is_tried_in_turn() {
    each_profile(|mut runtime, log| {
        let (_bound, refusing) = refusing_address();
        let main = || {
            let addresses = [refusing, serve_one(|socket| socket.pipe(&socket))];
            call(Socket::connect(&addresses[..]), &log);
        };
        runtime.run(main).unwrap();
        assert_eq!(log.take(), ["hello", "close"]);
    });
}

#[test]
fn destroying_while_connecting_settles_the_connect_and_the_writes_first() {
    each_profile(|mut runtime, log| {
        let main = || {
            let socket = Socket::connect("localhost:1");
            log_connect(&socket, &log);
            socket.write_then("x", with!(log => move |outcome| log.push(kind(&outcome))));
            log_close(&socket, &log);
            socket.destroy();
        };
        runtime.run(main).unwrap();
        assert_eq!(log.take(), ["cancelled in close", "cancelled", "close"]);
    });
}

#[test]
fn a_malformed_address_is_an_error_that_quotes_it_and_is_never_synchronous() {
    each_profile(|mut runtime, log| {
        let main = || {
            Socket::connect("localhost")
                .on_close(with!(log => move |error| log.push(error.unwrap())));
            log.push("returned");
        };
        runtime.run(main).unwrap();
        assert_eq!(
            log.take(),
            ["returned", r#""localhost" is not an address of the form HOST:PORT"#]
        );
    });
}

#[test]
fn dropping_the_runtime_frees_the_listeners_of_connecting_and_closing_sockets() {
    each_profile(|mut runtime, _| {
        let ((_bound, address), token) = (refusing_address(), Rc::new(()));
        let sockets = runtime.enter(|| [(); 2].map(|()| Socket::connect(address))).unwrap();
        for socket in &sockets {
            let never = holding((socket.clone(), token.clone()));
            socket.on_close(move |_| never());
        }
        sockets[1].destroy();
        drop(runtime);
        assert_eq!(Rc::strong_count(&token), 1);
    });
}

#[test]
#[cfg(unix)] // It needs Unix sockets.
fn a_unix_server_echoes_and_removes_its_file_on_close() {
    each_profile(|mut runtime, log| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("echo.sock");
        let main = || {
            let server = Server::listen_unix(&path, |socket| socket.pipe(&socket)).unwrap();
            assert_eq!(kind(&Server::listen_unix(&path, drop)), "AddrInUse");
            let client = Socket::connect_unix(&path);
            client.on_close(move |_| server.close());
            call(client, &log);
        };
        runtime.run(main).unwrap();
        assert_eq!(log.take(), ["hello", "close"]);
        assert!(!path.exists());
    });
}

#[test]
#[cfg(target_os = "linux")]
fn bad_unix_paths_are_reported_through_the_callback() {
    each_profile(|mut runtime, log| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("plain"), "").unwrap();
        for name in ["missing", "plain", &"long".repeat(40)] {
            runtime
                .run(|| log_connect(&Socket::connect_unix(folder.path().join(name)), &log))
                .unwrap();
        }
        let kinds = ["NotFound", "ConnectionRefused", "InvalidInput"];
        assert_eq!(log.take(), kinds.map(|kind| format!("{kind} in pending")));
    });
}

#[test]
fn a_failure_that_nobody_listens_for_ends_the_run() {
    each_profile(|mut runtime, _| {
        let (_bound, address) = refusing_address();
        let error = runtime.run(|| _ = Socket::connect(address).write("lost")).unwrap_err();
        assert!(error.to_string().contains("connecting.rs"), "{error}");
        runtime.run(|| Socket::connect(address).on_close(|_| ())).unwrap();
        runtime.run(|| Socket::connect(address).destroy()).unwrap();
    });
}
