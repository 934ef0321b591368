//! A handle's listeners run in the context that made it, and a write's callback in that of the write.

use super::*;
use phaseloop::context::Local;
use phaseloop::net::DatagramSocket;

static MADE_BY: Local<&str> = Local::new();

fn note(log: &Log, event: &'static str) -> impl Fn() + use<> {
    with!(log => move || log.push(format!("{event}: {}", MADE_BY.get().unwrap_or("nobody"))))
}

fn watch(socket: &Socket, log: &Log) {
    let [connect, data, drain, timeout, close, late] =
        ["connect", "data", "drain", "timeout", "close", "late"].map(|event| note(log, event));
    socket.on_connect(move |_, _| connect());
    socket.on_data(move |socket, _| (data(), socket.pause()).0);
    socket.on_drain(move |_| drain());
    socket.on_timeout(move |socket| (timeout(), MADE_BY.run("other", || socket.destroy())).0);
    socket.on_close(with!(socket => move |_| {
        close();
        set_immediate(move || MADE_BY.run("other", || socket.on_close(move |_| late())));
    }));
}

#[test]
fn streams_and_servers() {
    each_profile(|mut runtime, log| {
        let script = || {
            let accept = with!(log => move |socket: Socket| {
                note(&log, "accept")();
                socket.on_data(|socket, _| _ = socket.write("pong"));
            });
            let server = MADE_BY.run("listen", || Server::listen("127.0.0.1:0", accept)).unwrap();
            let socket = MADE_BY.run("connect", || Socket::connect(server.local_addr().unwrap()));
            MADE_BY.run("other", || {
                watch(&socket, &log);
                server.on_close(note(&log, "server close"));
                socket.set_high_water_mark(0);
                socket.on_data(move |socket, _| {
                    MADE_BY
                        .run("other", || (socket.set_idle_timeout(Some(ms(1))), server.close()).0);
                });
            });
            let written = note(&log, "written");
            MADE_BY.run("write", || socket.write_then("ping", move |_| written()));
        };
        runtime.run(script).unwrap();
        let of_socket = ["close", "connect", "data", "drain", "late", "timeout"];
        let others = ["accept: listen", "server close: listen", "written: write"].map(String::from);
        let mut expected =
            [&of_socket.map(|event| format!("{event}: connect"))[..], &others].concat();
        expected.sort();
        assert_eq!(log.sorted(), expected);
    });
}

#[test]
fn datagrams() {
    each_profile(|mut runtime, log| {
        let [message, error, close, sent] =
            ["message", "error", "close", "sent"].map(|it| note(&log, it));
        let script = || {
            let socket = MADE_BY.run("bind", || DatagramSocket::bind("127.0.0.1:0")).unwrap();
            let address = socket.local_addr().unwrap();
            MADE_BY.run("other", || {
                socket.on_message(move |socket, _, _| {
                    (message(), MADE_BY.run("other", || socket.close())).0
                });
                socket.on_error(move |_| error());
                socket.on_close(close);
                socket.send_to(vec![0; 100_000], address);
            });
            MADE_BY.run("send", || socket.send_to_then("hello", address, move |_| sent()));
        };
        runtime.run(script).unwrap();
        assert_eq!(log.sorted(), ["close: bind", "error: bind", "message: bind", "sent: send"]);
    });
}
