//! Combinators, codecs, tracing, and tokio's own sockets.

use super::*;
use futures::FutureExt;
use futures::stream::FuturesUnordered;
use phaseloop::net::TcpListener;
use tokio_util::codec::{Framed, LinesCodec};
use tracing::Instrument;

#[test]
fn select_and_futures_unordered_take_sleeps_promises_and_requests() {
    let order = virtual_runtime(Profile::PhaseBoundary).block_on(async {
        let winner = futures::select! {
            () = time::sleep(ms(20)).fuse() => "slow",
            () = time::sleep(ms(10)).fuse() => "quick",
        };
        let all = FuturesUnordered::from_iter([
            time::sleep(ms(1)).map(|()| "sleep").boxed_local(),
            yield_now().map(|()| "yield").boxed_local(),
            phaseloop::spawn_blocking(|| "job").map(Result::unwrap).boxed_local(),
            phaseloop::Promise::resolve("promise").into_future().map(Result::unwrap).boxed_local(),
        ]);
        (winner, all.collect::<Vec<_>>().await)
    });
    assert_eq!(order.unwrap(), ("quick", vec!["promise", "job", "yield", "sleep"]));
}

#[test]
fn copy_and_split_work_on_a_stream() {
    use futures::{AsyncReadExt, AsyncWriteExt};
    run_async(|| async {
        let (client, server) = stream_pair().await;
        let (server_in, mut server_out) = server.split();
        spawn(async move { futures::io::copy(server_in, &mut server_out).await });
        let (sent, mut received) = (vec![7; 4 << 20], Vec::new());
        let (mut reading, mut writing) = client.split();
        let send = async { writing.write_all(&sent).await.and(writing.close().await) };
        futures::try_join!(send, reading.read_to_end(&mut received)).unwrap();
        assert!(sent == received);
    });
}

#[test]
fn framed_works_with_no_tokio_runtime() {
    run_async(|| async {
        let (one, other) = stream_pair().await;
        let [mut one, other] = [one, other].map(|stream| Framed::new(stream, LinesCodec::new()));
        let lines = ["short".to_owned(), "long".repeat(100_000)];
        spawn(
            with!(lines => async move { one.send_all(&mut futures::stream::iter(lines.map(Ok))).await }),
        );
        assert!(other.map(Result::unwrap).collect::<Vec<_>>().await == lines);
    });
}

#[test]
fn a_tracing_span_follows_its_task_across_awaits() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let log = Log::default();
    let note = with!(log => move || log.push(tracing::Span::current().metadata().map_or("none", |it| it.name())));
    let task = |delay| {
        with!(note => async move {
            note();
            time::sleep(ms(delay)).await;
            note();
        })
    };
    let main = || {
        spawn(task(3).instrument(tracing::info_span!("slow")));
        spawn(task(1).instrument(tracing::info_span!("quick")));
        phaseloop::set_timeout(ms(2), note.clone());
    };
    virtual_runtime(Profile::Node).run(main).unwrap();
    assert_eq!(log.take(), ["slow", "quick", "quick", "none", "slow"]);
}

#[test]
fn tokios_sockets_and_timers_work_through_async_compat() {
    use tokio::io::AsyncReadExt;
    run_async(|| async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        spawn(async move { listener.accept().await?.0.write_all(b"from phaseloop").await });
        let needs_tokio = async {
            tokio::time::sleep(ms(2)).await;
            let mut text = String::new();
            tokio::net::TcpStream::connect(address)
                .await?
                .read_to_string(&mut text)
                .await
                .map(|_| text)
        };
        assert_eq!(async_compat::Compat::new(needs_tokio).await.unwrap(), "from phaseloop");
    });
}
