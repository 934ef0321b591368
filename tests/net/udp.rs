//! UDP in both styles.

use super::*;
use phaseloop::net::{DatagramSocket, UdpSocket};

#[test]
fn an_empty_datagram_is_a_message_and_one_too_large_fails_alone() {
    each_profile(|mut runtime, log| {
        let main =
            || {
                let socket = DatagramSocket::bind("[::1]:0").unwrap();
                let own = socket.local_addr().unwrap();
                for size in [0, 70_000, 60_000] {
                    socket.send_to_then(vec![7; size], own, with!(log => move |outcome| {
                    let code = outcome.map_err(|error| error.raw_os_error() == Some(EMSGSIZE));
                    log.push(format!("{code:?} in {}", current_phase()));
                }));
                }
                socket.on_message(with!(log => move |socket, bytes, sender| {
                    log.push(format!("{} bytes, from us: {}", bytes.len(), sender == own));
                    if !bytes.is_empty() {
                        socket.close();
                    }
                }));
                socket.on_close(log.says("close"));
            };
        runtime.run(main).unwrap();
        let sends = ["Ok(()) in pending", "Err(true) in pending", "Ok(()) in pending"];
        let receipts = ["0 bytes, from us: true", "60000 bytes, from us: true", "close"];
        assert_eq!(log.take(), [sends, receipts].concat());
    });
}

#[test]
fn a_closed_port_raises_no_error_but_a_failed_send_without_a_callback_does() {
    each_profile(|mut runtime, log| {
        // Connected elsewhere, it takes nothing from us, yet keeps the port from anyone else.
        let deaf = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        deaf.connect(deaf.local_addr().unwrap()).unwrap();
        let main = || {
            let socket = DatagramSocket::bind("127.0.0.1:0").unwrap();
            socket.on_message(|_, _, _| unreachable!());
            socket.on_error(with!(log => move |error| log.push(error.raw_os_error().unwrap())));
            socket.send_to("anyone?", deaf.local_addr().unwrap());
            socket.send_to(vec![0; 70_000], deaf.local_addr().unwrap());
            set_timeout(ms(20), move || socket.close());
        };
        runtime.run(main).unwrap();
        assert_eq!(log.take(), [EMSGSIZE.to_string()]);
    });
}

#[test]
fn send_callbacks_come_before_the_close() {
    each_profile(|mut runtime, log| {
        let send_and_close = with!(log => move || {
            let socket = DatagramSocket::bind("127.0.0.1:0").unwrap();
            socket.on_close(log.says("close"));
            socket.send_to_then("x", socket.local_addr().unwrap(), move |outcome| log.push(kind(&outcome)));
            socket.close();
        });
        runtime.run(|| drop(set_immediate(send_and_close))).unwrap();
        assert_eq!(log.take(), ["ok", "close"]);
    });
}

#[test]
fn awaited_datagrams_keep_their_bounds() {
    run_async(|| async {
        let [one, other] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let (from, to) = (one.local_addr().unwrap(), other.local_addr().unwrap());
        assert!(one.send_to(&[0; 70_000], to).await.is_err());
        one.send_to(b"", to).await.unwrap();
        one.connect(to).unwrap();
        one.send(b"abc").await.unwrap();
        let mut buffer = [0; 16];
        assert_eq!(other.recv_from(&mut buffer).await.unwrap(), (0, from));
        assert_eq!(other.recv_from(&mut buffer).await.unwrap(), (3, from));
        one.send(&[7; 100]).await.unwrap();
        assert_eq!((other.recv_from(&mut buffer).await.unwrap(), buffer), ((16, from), [7; 16]));
        assert_eq!(other.into_std().unwrap().local_addr().unwrap(), to);
    });
}
