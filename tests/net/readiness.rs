//! The readiness of any descriptor.

use super::*;
use phaseloop::io::{Async, Interest, Watcher};
use std::os::unix::net::UnixStream;

#[test]
fn a_watcher_is_called_in_every_turn_for_as_long_as_it_is_ready() {
    each_profile(|mut runtime, log| {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"abc").unwrap();
        let read_one = with!(log => move |_: &Watcher, mut pipe: &io::PipeReader, _| {
            let mut byte = [0];
            pipe.read_exact(&mut byte).unwrap();
            log.push(byte[0] as char);
        });
        runtime.enter(|| Watcher::new(reader, Interest::Read, read_one)).unwrap().unwrap();
        for expected in ["a", "b", "c", "", ""] {
            runtime.turn(Wait::No).unwrap();
            assert_eq!(log.take().concat(), expected);
        }
    });
}

#[test]
fn a_watcher_follows_its_interest_and_closing_it_closes_the_descriptor() {
    each_profile(|mut runtime, log| {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        theirs.write_all(b"x").unwrap();
        let on_ready =
            with!(log => move |_: &Watcher, _: &UnixStream, ready| log.push(format!("{ready:?}")));
        let watcher =
            runtime.enter(|| Watcher::new(ours, Interest::None, on_ready)).unwrap().unwrap();
        for interest in [Interest::None, Interest::Write, Interest::None, Interest::ReadWrite] {
            watcher.set_interest(interest);
            runtime.turn(Wait::No).unwrap();
        }
        watcher.close();
        assert!(!runtime.turn(Wait::No).unwrap());
        assert_eq!(log.take(), ["Write", "ReadWrite"]);
        wait_until("the other end is closed", || theirs.write(b"x").is_err());
    });
}

#[test]
fn readable_waits_again_once_the_bytes_have_been_read() {
    run_async(|| async {
        let (reader, mut writer) = io::pipe().unwrap();
        let reader = Async::new(reader).unwrap();
        writer.write_all(b"x").unwrap();
        reader.readable().await.unwrap();
        reader.readable().await.unwrap();
        reader.get_ref().read_exact(&mut [0]).unwrap();
        assert!(time::timeout(ms(10), reader.readable()).await.is_err());
        drop(writer);
        reader.readable().await.unwrap();
    });
}

#[test]
fn a_dropped_descriptor_that_is_still_open_elsewhere_no_longer_wakes_the_loop() {
    each_profile(|mut runtime, log| {
        let (reader, mut writer) = io::pipe().unwrap();
        let _duplicate = reader.try_clone().unwrap();
        runtime.enter(|| drop(Async::new(reader).unwrap())).unwrap();
        writer.write_all(b"x").unwrap();
        runtime.enter(|| set_timeout(ms(30), log.says("slept through"))).unwrap();
        runtime.turn(Wait::Block).unwrap();
        assert_eq!(log.take(), ["slept through"]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_regular_file_is_refused_and_keeps_nothing_alive() {
    each_profile(|mut runtime, _| {
        let refused = runtime.enter(|| Async::new(tempfile::tempfile().unwrap())).unwrap();
        assert_eq!(kind(&refused), "PermissionDenied");
        assert!(!runtime.turn(Wait::No).unwrap());
    });
}
