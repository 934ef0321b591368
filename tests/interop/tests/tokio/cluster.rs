//! A worker's tokio lives until the whole cluster has ended.

use super::*;
use phaseloop::cluster::{Builder, Cluster, Worker};
use std::sync::Mutex;

fn builder(workers: usize) -> Builder {
    Cluster::builder().workers(workers).runtime(|| Runtime::builder().tokio())
}

#[test]
fn a_socket_of_a_worker_that_has_ended_still_serves_another() {
    run_with_tokio(|| async {
        let (database, (give, take)) = (echo_server(), oneshot::channel());
        let (give, take) = (Mutex::new(Some(give)), Mutex::new(Some(take)));
        let (answer, mut answers) = mpsc::unbounded_channel();
        let script = move |worker: Worker| {
            if worker.index == 0 {
                let give = give.lock().unwrap().take().unwrap();
                spawn(async move { give.send(tokio::net::TcpStream::connect(database).await) });
            } else {
                let (take, answer) = (take.lock().unwrap().take().unwrap(), answer.clone());
                spawn(async move {
                    let mut connection = take.await.unwrap()?;
                    time::sleep(ms(50)).await;
                    connection.write_u8(7).await?;
                    std::io::Result::Ok(answer.send(connection.read_u8().await?))
                });
            }
            Ok(())
        };
        let cluster = builder(2).listen("127.0.0.1:0", script).unwrap();
        cluster.close();
        cluster.closed().await.unwrap();
        assert_eq!(answers.try_recv(), Ok(7));
    });
}

#[test]
fn a_workers_tokio_task_runs_on_for_the_main_loop_and_goes_with_that() {
    bounded(|| {
        let token = Arc::new(());
        let (started, mut jobs) = mpsc::unbounded_channel();
        let script = with!(token => move |_| {
            let token = token.clone();
            tokio::spawn(async move { (token, std::future::pending::<()>().await) });
            Ok(started.send(tokio::spawn(tokio::time::sleep(ms(50))))?)
        });
        let program = async {
            builder(1).listen("127.0.0.1:0", script).unwrap().close();
            jobs.recv().await.unwrap().await
        };
        with_tokio().block_on(program).unwrap().unwrap();
        wait_until("the worker's task has been dropped", || Arc::strong_count(&token) == 1);
    });
}
