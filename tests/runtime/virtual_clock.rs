//! The virtual clock beside the real world.

use super::*;
use phaseloop::net::{TcpListener, TcpStream};

const HOUR: Duration = Duration::from_secs(3600);

fn virtually<F: Future<Output = ()>>(make: impl FnOnce() -> F + Send + 'static) {
    bounded(|| virtual_runtime(Profile::Node).block_on(async { make().await }).unwrap());
}

async fn connected_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

#[test]
fn it_stands_still_for_a_frozen_future_and_goes_on_when_the_last_is_gone() {
    virtually(|| async {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let reader = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let writer = listener.accept().unwrap();
        thread::spawn(move || (thread::sleep(ms(30)), drop(writer)));
        let reader = TcpStream::from_std(reader).unwrap();
        let query = time::frozen(async {
            time::frozen(yield_now()).await;
            reader.read_chunk().await
        });
        time::timeout(HOUR, query).await.expect("the clock jumped").unwrap();

        futures_lite::future::poll_once(time::frozen(pending::<()>())).await;
        time::sleep(HOUR).await;
        assert_eq!(time::elapsed(), HOUR);
    });
}

#[test]
fn a_frozen_sleep_is_an_error_and_not_a_hang() {
    bounded(|| {
        let frozen_sleep = || time::frozen(time::sleep(ms(1)));
        let error = virtual_runtime(Profile::Node).block_on(frozen_sleep()).unwrap_err();
        assert!(matches!(error, Error::Frozen(site) if site.file() == file!()));
        block_on(frozen_sleep()).expect("the real clock is never frozen");
    });
}

#[test]
#[cfg_attr(wine, ignore = "Wine does not tell what a socket has in flight (SIO_TCP_INFO)")]
fn it_does_not_jump_between_two_writes_of_one_request() {
    virtually(|| async {
        let (client, server) = connected_pair().await;
        spawn(async move {
            while let Some(bytes) = server.read_chunk().await.unwrap() {
                if bytes.ends_with(b"!") {
                    server.write_all(b"o").await.unwrap();
                    server.write_all(b"k").await.unwrap();
                }
            }
        });
        let requests = async {
            for _ in 0..30 {
                client.write_all(b"head").await.unwrap();
                client.write_all(b"body!").await.unwrap();
                while !client.read_chunk().await.unwrap().unwrap().ends_with(b"k") {}
            }
        };
        time::timeout(HOUR, requests).await.expect("the clock jumped");
    });
}

#[test]
fn it_waits_for_a_long_transfer_but_not_for_a_reader_that_has_stalled() {
    virtually(|| async {
        let ((client, server), bytes) = (connected_pair().await, vec![0; 32 << 20]);
        let read_all = async {
            let mut left = bytes.len();
            while left > 0 {
                left -= server.read_chunk().await.unwrap().unwrap().len();
            }
        };
        let transfer = futures_lite::future::zip(client.write_all(&bytes), read_all);
        time::timeout(HOUR, transfer).await.expect("the clock jumped").0.unwrap();
        assert!(time::timeout(HOUR, client.write_all(&bytes)).await.is_err());
    });
}
