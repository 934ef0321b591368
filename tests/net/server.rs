//! `Server`, and the options of listeners.

use super::*;
use socket2::SockRef;

#[test]
fn a_servers_close_is_heard_after_its_last_connections() {
    each_profile(|mut runtime, log| {
        let main = || {
            let on_connection = with!(log => move |socket: Socket| {
                log_close(&socket, &log);
                socket.write("hi");
            });
            let server = Server::listen("127.0.0.1:0", on_connection).unwrap();
            server
                .on_close(with!(log => move || log.push(format!("server in {}", current_phase()))));
            Socket::connect(server.local_addr().unwrap()).on_data(move |client, _| {
                server.close();
                set_timeout(ms(10), with!(client => move || client.end()));
            });
        };
        runtime.run(main).unwrap();
        assert_eq!(log.take(), ["close", "server in close"]);
    });
}

#[test]
fn unreferenced_servers_and_sockets_keep_nothing_alive() {
    each_profile(|mut runtime, _| {
        let (socket, _peer) = connected_pair(&mut runtime);
        let server = runtime.enter(|| Server::listen("127.0.0.1:0", drop)).unwrap().unwrap();
        socket.set_ref(false);
        assert!(runtime.turn(Wait::No).unwrap());
        server.set_ref(false);
        assert!(!runtime.turn(Wait::No).unwrap());
        socket.set_ref(true);
        assert!(runtime.turn(Wait::No).unwrap());
    });
}

#[test]
fn a_busy_address_is_an_error_that_names_it_unless_the_port_is_shared() {
    let shared = Options::new().reuse_port(cfg!(unix));
    let first = TcpListener::bind_with("127.0.0.1:0", &shared).unwrap();
    let address = first.local_addr().unwrap();
    let error = TcpListener::bind(address).unwrap_err();
    assert!(
        error.kind() == ErrorKind::AddrInUse && error.to_string().contains(&address.to_string())
    );
    let second = TcpListener::bind_with(address, &shared.reuse_port(true));
    assert_eq!(kind(&second), if cfg!(unix) { "ok" } else { "Unsupported" });
}

#[test]
#[cfg(target_os = "linux")]
fn the_default_backlog_holds_far_more_than_128() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        |_| StdStream::connect_timeout(&listener.local_addr().unwrap(), PATIENCE).unwrap();
    assert_eq!((0..300).map(connect).collect::<Vec<_>>().len(), 300);
}

#[test]
fn connections_inherit_their_listeners_options() {
    run_async(|| async {
        let options = Options::new().nodelay(true).keepalive(ms(30_000)).backlog(8);
        let listener = TcpListener::bind_with("127.0.0.1:0", &options).unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (accepted, _) = listener.accept().await.unwrap();
        let settings = |stream| {
            let socket = SockRef::from(stream);
            (socket.tcp_nodelay().unwrap(), socket.keepalive().unwrap())
        };
        assert_eq!([settings(&accepted), settings(&client)], [(true, true), (false, false)]);
    });
}

#[test]
fn a_server_lists_its_own_open_connections() {
    each_profile(|mut runtime, _| {
        let listen = || Server::listen("127.0.0.1:0", |it: Socket| it.on_data(|_, _| ())).unwrap();
        let (server, other) = runtime.enter(|| (listen(), listen())).unwrap();
        let connect = |server: &Server| StdStream::connect(server.local_addr().unwrap()).unwrap();
        let (first, second, stranger) = (connect(&server), connect(&server), connect(&other));
        while server.connections().len() < 2 || other.connections().is_empty() {
            runtime.turn(Wait::Block).unwrap();
        }
        drop(first);
        while server.connections().len() > 1 {
            runtime.turn(Wait::Block).unwrap();
        }
        server.close();
        server.connections().iter().for_each(Socket::end);
        assert!(read_all(&second).is_empty());
        assert_eq!(other.connections()[0].peer_addr().unwrap(), stranger.local_addr().unwrap());
    });
}
