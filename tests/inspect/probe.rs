//! Polling a waiting task for a tool, which must change nothing for the task.

use crate::observed_by;
use phaseloop::observe::{Event, Kind, Now, Observer, Prober, Work};
use phaseloop::{Promise, Wait, set_timeout, spawn, time};
use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};
use support::{Log, bounded, ms, with};

#[derive(Clone, Default)]
struct Tasks(Arc<Mutex<Vec<Work>>>);

impl Observer for Tasks {
    fn observe(&self, event: Event, _: Now<'_>) {
        if let Event::Created { work, .. } = event
            && work.kind() == Kind::Task
        {
            self.0.lock().unwrap().push(work);
        }
    }
}

impl Tasks {
    /// Has the next poll phase probe each task. The answers are how many waits each has, if it waits.
    fn probe(&self) -> mpsc::Receiver<Option<usize>> {
        let (tasks, (answer, answers)) = (self.0.clone(), mpsc::channel());
        let visit = Prober::current().unwrap().visit(move |probe| {
            for task in tasks.lock().map(|tasks| tasks.clone()).unwrap() {
                let waits = Arc::new(AtomicUsize::new(0));
                let is_waiting =
                    probe.poll(task, with!(waits => move || _ = waits.fetch_add(1, SeqCst)));
                answer.send(is_waiting.then(|| waits.load(SeqCst))).unwrap();
            }
        });
        visit.map(|()| answers).unwrap()
    }
}

#[test]
fn a_probe_sees_each_wait_and_changes_neither_the_order_nor_what_keeps_the_loop_alive() {
    bounded(|| {
        let (tasks, log, mut answers) = (Tasks::default(), Log::default(), None);
        let main = || {
            let ((later, resolver), (stuck, kept)) =
                (Promise::with_resolvers(), Promise::<()>::with_resolvers());
            spawn(with!(log => async move {
                later.clone().then(with!(log => move |()| log.push("before")));
                later.await.unwrap();
                log.push("awaited");
            }));
            spawn(futures_lite::future::zip(time::sleep(ms(5)), time::sleep(ms(6))));
            spawn(async move { (stuck.await, kept) });
            spawn(async {});
            set_timeout(
                ms(10),
                with!(log => move || {
                    resolver.resolve(());
                    phaseloop::queue_microtask(log.says("after"));
                }),
            );
            answers = Some(tasks.probe());
        };
        // The third task waits for ever, and must not have come to keep the loop alive.
        observed_by(tasks.clone()).run(main).unwrap();
        assert_eq!(Vec::from_iter(answers.unwrap()), [Some(1), Some(2), Some(1), None]);
        assert_eq!(log.take(), ["before", "awaited", "after"]);
    });
}

#[test]
fn a_waker_that_was_cloned_in_a_probe_wakes_its_task_later_and_from_any_thread() {
    let (tasks, log, kept) =
        (Tasks::default(), Log::default(), Arc::new(Mutex::new(None::<Waker>)));
    let mut runtime = observed_by(tasks.clone());
    let task = poll_fn(with!(log, kept => move |cx| {
        log.push("polled");
        *kept.lock().unwrap() = Some(cx.waker().clone());
        Poll::<()>::Pending
    }));
    let _answers = runtime.enter(|| (spawn(task), tasks.probe())).unwrap();
    runtime.turn(Wait::No).unwrap();
    assert_eq!(log.take().len(), 2);
    let waker = kept.lock().unwrap().take().unwrap();
    std::thread::spawn(|| waker.wake()).join().unwrap();
    runtime.turn(Wait::No).unwrap();
    assert_eq!(log.take().len(), 1);
}

#[test]
fn a_task_may_wake_itself_and_end_in_a_probe() {
    for last_poll in [2, 3] {
        let (tasks, log, mut polls) = (Tasks::default(), Log::default(), 0);
        let task = poll_fn(move |cx| {
            polls += 1;
            (polls == 2).then(|| cx.waker().wake_by_ref());
            if polls == last_poll { Poll::Ready(polls) } else { Poll::Pending }
        });
        let mut answers = None;
        let main = || {
            let task = spawn(task);
            answers = Some(tasks.probe());
            spawn(with!(log => async move { log.push(task.await.unwrap()) }));
            set_timeout(ms(1), || ());
        };
        observed_by(tasks.clone()).run(main).unwrap();
        assert_eq!(log.take(), [last_poll.to_string()]);
    }
}
