//! Watches at the system's limit. The limit is a mock, so that the machine's real one is not used up.
#![allow(unsafe_code)]

use phaseloop::fs::{self, ChangeKind, Depth};
use std::ffi::{CStr, c_char, c_int};
use std::fs::{File, create_dir};
use std::io::{ErrorKind, Write};
use support::run_async;

/// Takes the place of libc's function in this test program. It refuses folders by their name.
#[unsafe(no_mangle)]
unsafe extern "C" fn inotify_add_watch(fd: c_int, path: *const c_char, mask: u32) -> c_int {
    // SAFETY: the caller passes a C string, and `errno` is this thread's own.
    unsafe {
        if CStr::from_ptr(path).to_string_lossy().contains("over-limit") {
            *libc::__errno_location() = libc::ENOSPC;
            return -1;
        }
        libc::syscall(libc::SYS_inotify_add_watch, fd, path, mask) as c_int
    }
}

#[test]
fn an_overflow_at_the_limit_keeps_the_watches_that_exist() {
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str, number: u32| folder.path().join(format!("{name}{number}"));
        (0..50).for_each(|number| create_dir(at("old", number)).unwrap());
        let mut changes = fs::changes(&folder, Depth::Recursive).unwrap();
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        let files = [0, 1].map(|number| File::create(at("file", number)).unwrap());
        for mut file in files.iter().cycle().take(limit.trim().parse().unwrap()) {
            file.write_all(b"x").unwrap();
        }
        (0..10).for_each(|number| create_dir(at("over-limit", number)).unwrap());
        while changes.recv().await.unwrap().kind != ChangeKind::Overflow {}
        assert_eq!(changes.recv().await.unwrap_err().kind(), ErrorKind::QuotaExceeded);
        for number in 0..50 {
            let probe = at("old", number).join("probe");
            create_dir(&probe).unwrap();
            assert_eq!(changes.recv().await.unwrap().path, probe);
        }
        let error = fs::changes(&folder, Depth::Recursive).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::QuotaExceeded);
    });
}
