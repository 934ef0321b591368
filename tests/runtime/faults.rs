//! When the system says no, or interrupts. Each test changes its whole process, so has its own.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code)]

use super::*;
use std::fs::File;

fn set_limit(resource: libc::__rlimit_resource_t, soft: u64) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to one `rlimit`.
    unsafe {
        assert_eq!(libc::getrlimit(resource, &raw mut limit), 0);
        limit.rlim_cur = soft.min(limit.rlim_max);
        assert_eq!(libc::setrlimit(resource, &raw const limit), 0);
    }
}

fn use_up_descriptors() -> Vec<File> {
    set_limit(libc::RLIMIT_NOFILE, 64);
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[test]
fn with_too_few_descriptors_building_a_runtime_is_an_error_that_leaks_none() {
    in_own_process(|| {
        let mut files = use_up_descriptors();
        for _ in 0..3 {
            let built = Runtime::builder().build();
            assert!(
                matches!(built, Err(Error::Io(error)) if error.raw_os_error() == Some(libc::EMFILE))
            );
            files.pop();
        }
        run(|| ()).unwrap();
    });
}

#[test]
fn out_of_descriptors_a_listener_of_either_style_rests_and_then_serves_unprompted() {
    in_own_process(|| {
        let (mut runtime, log) = (Runtime::builder().build().unwrap(), Log::default());
        let listen = || {
            let server = phaseloop::net::Server::listen(
                "127.0.0.1:0",
                with!(log => move |_| log.push("served")),
            )
            .unwrap();
            server.on_error(with!(log => move |error| log.push(error.raw_os_error().unwrap())));
            let listener = phaseloop::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let addresses = [server.local_addr().unwrap(), listener.local_addr().unwrap()];
            spawn(
                with!(log => async move { log.push(listener.accept().await.map_or("died", |_| "served")) }),
            );
            addresses
        };
        let _clients =
            runtime.enter(listen).unwrap().map(|to| std::net::TcpStream::connect(to).unwrap());
        let (files, began) = (use_up_descriptors(), Instant::now());
        for _ in 0..12 {
            runtime.turn(Wait::Block).unwrap();
        }
        assert!(began.elapsed() >= ms(100), "twelve turns went by without a rest");
        let mut errors = log.take();
        errors.dedup();
        assert_eq!(errors, [libc::EMFILE.to_string()]);

        drop(files);
        let mut served = 0;
        while served < 2 {
            runtime.turn(Wait::Block).unwrap();
            served += log.take().iter().filter(|line| *line == "served").count();
        }
    });
}

#[test]
fn a_pool_thread_that_cannot_start_fails_the_request_and_the_next_one_tries_again() {
    in_own_process(|| {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        let size = pages.split(' ').next().unwrap().parse::<u64>().unwrap() * 4096;
        let main = async {
            // Room for small allocations, but not for a stack.
            set_limit(libc::RLIMIT_AS, size + (512 << 10));
            let refused = spawn_blocking(|| 1).await;
            set_limit(libc::RLIMIT_AS, u64::MAX);
            assert!(refused.unwrap_err().to_string().contains("cannot start a pool thread"));
            assert_eq!(spawn_blocking(|| 2).await.unwrap(), 2);
        };
        block_on(main).unwrap();
    });
}

#[test]
fn a_storm_of_signals_makes_no_timer_early_and_loses_no_job() {
    extern "C" fn ignore(_: libc::c_int) {}
    in_own_process(|| {
        // SAFETY: the handler does nothing, and `pthread_self` has no preconditions.
        let target = unsafe {
            libc::signal(libc::SIGUSR1, ignore as *const () as libc::sighandler_t);
            libc::pthread_self()
        };
        let calm = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !calm.load(SeqCst) {
                    // SAFETY: the target thread outlives this scope.
                    unsafe { libc::pthread_kill(target, libc::SIGUSR1) };
                    thread::sleep(Duration::from_micros(20));
                }
            });
            let weathered = block_on(async {
                let (began, mut sum) = (Instant::now(), 0);
                for number in 1..=20 {
                    time::sleep(ms(5)).await;
                    sum += spawn_blocking(move || number).await.unwrap();
                }
                (began.elapsed() >= ms(100), sum)
            });
            calm.store(true, SeqCst);
            assert_eq!(weathered.unwrap(), (true, 210));
        });
    });
}

#[test]
fn a_process_that_is_stopped_and_continued_carries_on_without_a_burst() {
    in_own_process(|| {
        let (beats, pid) = (Rc::new(RefCell::new(Vec::new())), std::process::id());
        let main = || {
            let beat = set_interval(
                ms(5),
                with!(beats => move |_| beats.borrow_mut().push(Instant::now())),
            );
            let script =
                format!("sleep 0.05; kill -STOP {pid}; sleep 0.3; kill -CONT {pid}; sleep 0.05");
            let pause = move || std::process::Command::new("sh").args(["-c", &script]).status();
            spawn_blocking(pause).on_done(move |status| {
                assert!(status.unwrap().unwrap().success());
                set_timeout(ms(20), move || beat.clear());
            });
        };
        run(main).unwrap();
        // Each period counts from the start of a callback, so three beats span at least one.
        assert!(beats.borrow().len() >= 2);
        assert!(beats.borrow().windows(3).all(|three| three[2] - three[0] >= ms(5)));
    });
}
