//! tokio keeps real time, and the virtual clock jumps once tokio's tasks have nothing to do.

use super::*;

const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);

fn virtually<F: Future<Output = ()>>(make: impl FnOnce() -> F + Send + 'static) {
    let builder = || Runtime::builder().tokio().clock(Clock::Virtual);
    bounded(move || builder().build().unwrap().block_on(async { make().await }).unwrap());
}

#[test]
fn tokios_timers_are_real_so_only_a_frozen_clock_waits_for_them() {
    virtually(|| async {
        let frozen = time::frozen(tokio::time::sleep(ms(20)));
        assert!(time::timeout(HOUR, frozen).await.is_ok());
        assert!(time::timeout(HOUR, tokio::time::sleep(PATIENCE)).await.is_err());
        assert_eq!(time::elapsed(), HOUR);
    });
}

#[test]
fn the_clock_waits_for_a_tokio_client_of_a_server_on_the_loop() {
    virtually(|| async {
        let server = net::Server::listen("127.0.0.1:0", |socket| {
            socket.on_data(|socket, bytes| _ = bytes.ends_with(b"!") && socket.write("k"));
        });
        let address = server.unwrap().local_addr().unwrap();
        let client = tokio::spawn(async move {
            let mut stream = tokio::net::TcpStream::connect(address).await?;
            for _ in 0..30 {
                stream.write_all(b"head").await?;
                tokio::task::yield_now().await;
                stream.write_all(b"body!").await?;
                stream.read_u8().await?;
            }
            std::io::Result::Ok(())
        });
        time::timeout(HOUR, client).await.expect("the clock jumped").unwrap().unwrap();
    });
}

#[test]
fn a_tokio_task_that_never_rests_does_not_stop_the_clock() {
    virtually(|| async {
        let has_run = Arc::new(AtomicBool::new(false));
        tokio::spawn(with!(has_run => async move {
            loop {
                has_run.store(true, SeqCst);
                tokio::task::yield_now().await;
            }
        }));
        time::sleep(HOUR).await;
        assert!(has_run.load(SeqCst));
    });
}
