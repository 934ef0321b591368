//! Both sides keep one virtual time, which moves only when neither has anything to do.

use super::*;

const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);

fn virtually<F: Future<Output = ()>>(make: impl FnOnce() -> F + Send + 'static) {
    let builder = || Runtime::builder().tokio().clock(Clock::Virtual);
    bounded(move || builder().build().unwrap().block_on(async { make().await }).unwrap());
}

#[test]
fn the_timers_of_both_sides_fire_in_order_at_their_exact_times() {
    virtually(|| async {
        let (start, (note, mut notes)) = (tokio::time::Instant::now(), mpsc::unbounded_channel());
        for hours in [3, 1, 4, 2] {
            let note = note.clone();
            let note = move || note.send((time::elapsed(), start.elapsed())).unwrap();
            if hours % 2 == 0 {
                set_timeout(hours * HOUR, note);
            } else {
                tokio::spawn(async move { (tokio::time::sleep(hours * HOUR).await, note()) });
            }
        }
        for hours in 1..=4 {
            assert_eq!(notes.recv().await, Some((hours * HOUR, hours * HOUR)));
        }
    });
}

#[test]
fn whichever_side_moves_the_clock_moves_it_for_both() {
    virtually(|| async {
        let start = tokio::time::Instant::now();
        time::busy(std::time::Duration::from_micros(1500));
        tokio::time::advance(ms(10)).await;
        time::sleep(ms(1)).await;
        assert_eq!((time::elapsed().as_micros(), start.elapsed().as_micros()), (12_500, 12_500));
        assert_eq!(time::now(), tokio::time::Instant::now().into_std());
    });
}

#[test]
fn a_blocking_job_of_either_side_holds_the_timers_of_both() {
    virtually(|| async {
        let job = || {
            // tokio refuses this inside a task.
            let (sender, receiver) = oneshot::channel();
            std::thread::spawn(|| (std::thread::sleep(ms(20)), sender.send(())));
            receiver.blocking_recv().unwrap();
        };
        let both = async {
            phaseloop::spawn_blocking(job).await.unwrap();
            tokio::task::spawn_blocking(job).await.unwrap();
        };
        tokio::time::timeout(ms(1), time::timeout(ms(1), both)).await.unwrap().unwrap();
        assert_eq!(time::elapsed(), ms(0));
    });
}

#[test]
fn a_frozen_future_holds_the_timers_of_both_while_a_real_peer_is_slow() {
    virtually(|| async {
        let peer = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = peer.local_addr().unwrap();
        std::thread::spawn(move || {
            let (mut client, _) = peer.accept().unwrap();
            std::thread::sleep(ms(30));
            std::io::Write::write_all(&mut client, b"r").unwrap();
        });
        let query = async { tokio::net::TcpStream::connect(address).await?.read_u8().await };
        let limited = time::timeout(ms(1), tokio::time::timeout(ms(1), query));
        assert_eq!(time::frozen(limited).await.unwrap().unwrap().unwrap(), b'r');
        assert_eq!(time::elapsed(), ms(0));
    });
}

#[test]
fn a_frozen_future_that_waits_for_a_timer_fails() {
    bounded(|| {
        let builder = || Runtime::builder().clock(Clock::Virtual).frozen_timeout(ms(20));
        let theirs = time::frozen(async { tokio::time::sleep(ms(1)).await });
        let ours_beside_a_server =
            time::frozen(async { (echo_server(), time::sleep(ms(1)).await) });
        let results = [
            builder().tokio().build().unwrap().block_on(theirs),
            builder().build().unwrap().block_on(ours_beside_a_server).map(drop),
        ];
        assert!(results.iter().all(|it| matches!(it, Err(phaseloop::Error::Frozen(_)))));
    });
}

#[test]
fn on_the_real_clock_a_pause_is_tokios_alone() {
    run_with_tokio(|| async {
        tokio::time::pause();
        let (real, paused) = (std::time::Instant::now(), tokio::time::Instant::now());
        time::sleep(ms(30)).await;
        assert!(real.elapsed() >= ms(30) && paused.elapsed().is_zero());
        time::timeout(PATIENCE, tokio::time::sleep(HOUR)).await.unwrap();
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
fn a_tokio_task_holds_the_clock_until_it_rests() {
    virtually(|| async {
        let busy = tokio::spawn(async {
            for _ in 0..10_000 {
                tokio::task::yield_now().await;
            }
        });
        time::timeout(ms(1), busy).await.unwrap().unwrap();
    });
}
