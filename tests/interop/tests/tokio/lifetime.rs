//! What keeps a run alive, and what a panic or a drop does.

use super::*;

#[test]
fn a_run_waits_for_our_task_that_waits_on_tokio() {
    bounded(|| {
        let log = Log::default();
        let main = || {
            spawn(with!(log => async move {
                tokio::time::sleep(ms(20)).await;
                tokio::spawn(tokio::time::sleep(ms(5))).await.unwrap();
                log.push("written");
            }));
        };
        with_tokio().run(main).unwrap();
        assert_eq!(log.take(), ["written"]);
    });
}

#[test]
fn a_run_waits_for_no_other_kind_of_task_or_waker() {
    bounded(|| {
        let (_sender, receiver) = oneshot::channel::<()>();
        let receiver = Rc::new(std::cell::RefCell::new(Some(receiver)));
        let main = || {
            tokio::spawn(tokio::time::sleep(PATIENCE * 2));
            let unreferenced = spawn(tokio::time::sleep(PATIENCE * 2));
            unreferenced.set_ref(false);
            spawn(std::future::pending::<()>());
            // It leaves its waker in the channel, and ends.
            spawn(with!(receiver => async move {
                let mut taken = receiver.take().unwrap();
                futures_lite::future::poll_once(&mut taken).await;
                receiver.replace(Some(taken));
            }));
            let server =
                phaseloop::http::Server::listen("127.0.0.1:0", async |_| Ok(Default::default()));
            server.unwrap().set_ref(false);
        };
        assert!(with_tokio().run(main).is_ok());
    });
}

#[test]
fn a_panic_in_a_tokio_task_goes_to_its_handle_and_nowhere_else() {
    run_with_tokio(|| async {
        phaseloop::on_panic(|reason| panic!("the hook heard {reason}"));
        drop(tokio::spawn(async { panic!("unheard") }));
        assert!(tokio::spawn(async { panic!("boom") }).await.unwrap_err().is_panic());
        tokio::time::sleep(ms(1)).await;
    });
}

#[test]
fn dropping_the_runtime_drops_tokios_tasks_while_both_apis_still_work() {
    struct UsesBoth(Arc<()>);
    impl Drop for UsesBoth {
        fn drop(&mut self) {
            let (ours, theirs) = (self.0.clone(), self.0.clone());
            set_timeout(ms(1), holding(ours));
            tokio::spawn(async { drop(theirs) });
        }
    }
    bounded(|| {
        let (mut runtime, token) = (with_tokio(), Arc::new(()));
        let wait = |value: UsesBoth| async move {
            let _held = value;
            tokio::time::sleep(PATIENCE).await;
        };
        let start = async {
            spawn(wait(UsesBoth(token.clone())));
            tokio::spawn(wait(UsesBoth(token.clone())));
            tokio::time::sleep(ms(1)).await;
        };
        runtime.block_on(start).unwrap();
        assert_eq!(Arc::strong_count(&token), 3);
        drop(runtime);
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn the_drop_waits_for_a_blocking_job_after_all_that_it_waits_for_has_gone() {
    /// Hands its sender to a new timer when tokio drops it.
    struct HandsOn(mpsc::UnboundedSender<u8>);
    impl Drop for HandsOn {
        fn drop(&mut self) {
            self.0.send(7).unwrap();
            set_timeout(ms(1), holding(self.0.clone()));
        }
    }
    bounded(|| {
        let (save, saved) = std::sync::mpsc::channel();
        let start = async {
            let ((lines, mut queue), (begin, begun)) =
                (mpsc::unbounded_channel(), oneshot::channel());
            tokio::task::spawn_blocking(move || {
                begin.send(()).unwrap();
                let all = Vec::from_iter(std::iter::from_fn(|| queue.blocking_recv()));
                std::thread::sleep(ms(20));
                save.send(all)
            });
            let hold = async |_held: HandsOn| std::future::pending::<()>().await;
            set_timeout(PATIENCE, holding(lines.clone()));
            spawn(hold(HandsOn(lines.clone())));
            tokio::spawn(hold(HandsOn(lines)));
            begun.await
        };
        with_tokio().block_on(start).unwrap().unwrap();
        assert_eq!(saved.try_recv(), Ok(vec![7, 7]));
    });
}

#[test]
fn blocking_the_thread_on_tokio_panics_and_never_hangs() {
    run_with_tokio(|| async {
        let block = || tokio::runtime::Handle::current().block_on(tokio::time::sleep(ms(1)));
        assert!(spawn(async move { block() }).await.unwrap_err().is_panic());
        let handler = phaseloop::Promise::resolve(()).then(move |()| block());
        assert!(handler.await.is_err());
    });
}

#[test]
fn a_childs_pipes_have_tokios_traits() {
    use std::process::{Command, Stdio};
    run_with_tokio(|| async {
        let mut sort = Command::new("sort");
        let sort = sort.stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, mut sorted) = (phaseloop::process::spawn(sort).unwrap(), String::new());
        let mut input = child.stdin.take().unwrap();
        input.write_all(b"b\na\n").await.unwrap();
        input.shutdown().await.unwrap();
        child.stdout.take().unwrap().read_to_string(&mut sorted).await.unwrap();
        assert_eq!(Vec::from_iter(sorted.lines()), ["a", "b"]);
    });
}

#[test]
fn the_feature_alone_starts_no_tokio() {
    run_async(|| async { assert!(tokio::runtime::Handle::try_current().is_err()) });
}
