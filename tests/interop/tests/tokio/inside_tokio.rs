//! A loop that is run from a task of tokio's, as under `#[tokio::main]`.

use super::*;

fn in_tokio_main(body: impl FnOnce() + Send + 'static) {
    let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
    bounded(move || tokio.block_on(async { body() }));
}

#[test]
fn a_plain_loop_is_not_stopped_by_the_outer_tasks_budget() {
    in_tokio_main(|| {
        let (sender, mut receiver) = mpsc::channel(1);
        let count = async {
            for number in 0..1000 {
                sender.send(number).await.unwrap();
                assert_eq!(receiver.recv().await, Some(number));
            }
        };
        phaseloop::block_on(count).unwrap();
    });
}

#[test]
fn a_loop_with_its_own_tokio_fails_at_once_with_the_remedy() {
    in_tokio_main(|| {
        let error = with_tokio().block_on(async {}).unwrap_err();
        assert!(error.to_string().contains("remove `#[tokio::main]`"), "{error}");
    });
}
