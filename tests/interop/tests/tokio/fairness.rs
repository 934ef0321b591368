//! Busy work on either side does not starve the other.

use super::*;

/// Needs every way in which the loop can be woken.
async fn use_the_loop() {
    time::sleep(ms(2)).await;
    phaseloop::spawn_blocking(|| ()).await.unwrap();
    let client = net::TcpStream::connect(echo_server()).await.unwrap();
    client.write_all(b"x").await.unwrap();
    assert_eq!(client.read_chunk().await.unwrap().unwrap(), b"x");
    tokio::spawn(async { phaseloop::yield_now().await }).await.unwrap();
}

async fn use_tokio() {
    tokio::time::sleep(ms(2)).await;
    let mut client = tokio::net::TcpStream::connect(echo_server()).await.unwrap();
    tokio::spawn(async move { client.write_u8(7).await.and(client.read_u8().await) })
        .await
        .unwrap()
        .unwrap();
}

async fn spin_on_a_channel() {
    let (sender, mut receiver) = mpsc::channel(1);
    while sender.send(()).await.is_ok() {
        receiver.recv().await;
    }
}

#[test]
fn tokio_tasks_that_never_rest_do_not_starve_the_loop() {
    run_with_tokio(|| async {
        tokio::spawn(spin_on_a_channel());
        tokio::spawn(std::future::poll_fn(|cx| {
            cx.waker().wake_by_ref();
            std::task::Poll::<()>::Pending
        }));
        use_the_loop().await;
    });
}

#[test]
fn a_loop_that_never_sleeps_does_not_starve_tokio() {
    run_with_tokio(|| async {
        phaseloop::on_idle(|_| ());
        use_tokio().await;
    });
}

#[test]
fn a_task_of_ours_on_an_always_ready_tokio_channel_starves_neither() {
    run_with_tokio(|| async {
        spawn(spin_on_a_channel());
        use_tokio().await;
        use_the_loop().await;
    });
}

#[test]
fn a_run_ends_when_a_busy_tokio_task_takes_away_its_last_work() {
    bounded(|| {
        let ended = with_tokio().run(|| {
            let socket = net::UdpSocket::bind("127.0.0.1:0").unwrap();
            tokio::spawn(async {
                tokio::time::sleep(ms(5)).await;
                tokio::spawn(spin_on_a_channel());
                drop(socket);
            });
        });
        assert!(ended.is_ok());
    });
}
