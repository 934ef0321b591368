//! Where tokio's context reaches, and what may not block inside it.

use super::*;
use phaseloop::{Runtime, spawn_blocking};
use tokio::runtime::Handle;

fn with_tokio(body: impl Future<Output = ()>) {
    Runtime::builder().tokio().build().unwrap().block_on(body).unwrap();
}

#[test]
fn a_pool_job_has_no_tokio_context_but_can_use_a_handle() {
    bounded(|| {
        with_tokio(async {
            let tokio = Handle::current();
            let job = spawn_blocking(move || {
                let has_context = Handle::try_current().is_ok();
                tokio.block_on(async { tokio::time::sleep(ms(2)).await });
                has_context
            });
            assert!(!job.await.unwrap());
        });
    });
}

#[test]
fn tokios_blocking_calls_panic_in_a_task_and_work_in_a_pool_job() {
    let receive = || {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        sender.send(7).unwrap();
        receiver.blocking_recv().unwrap()
    };
    bounded(move || {
        with_tokio(async {
            assert!(spawn(async move { receive() }).await.unwrap_err().is_panic());
            assert_eq!(spawn_blocking(receive).await.unwrap(), 7);
        });
    });
}
