//! Ctrl-C and Ctrl-Break on Windows. Each test has a process of its own, with a console of its own.
#![allow(unsafe_code)]

use super::cat;
use futures_lite::AsyncReadExt;
use phaseloop::signal::{self, Signal};
use phaseloop::{current_phase, process};
use std::io::ErrorKind;
use std::os::windows::process::CommandExt;
use std::sync::{LazyLock, mpsc};
use support::{Log, in_own_process, with};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT};
use windows_sys::Win32::System::Console::{GenerateConsoleCtrlEvent, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

fn press(event: u32) {
    // SAFETY: the calls take no pointer. The first undoes a parent's choice to ignore Ctrl-C.
    unsafe {
        assert_ne!(SetConsoleCtrlHandler(None, 0), 0);
        assert_ne!(GenerateConsoleCtrlEvent(event, 0), 0);
    }
}

#[test]
fn ctrl_c_wakes_a_callback_and_a_task() {
    in_own_process(|| {
        let log = Log::default();
        let script = with!(log => move || {
            let note = with!(log => move || log.push(current_phase()));
            signal::once(Signal::INT, note).unwrap().set_ref(true);
            let mut signals = signal::listen([Signal::INT, Signal::TERM]).unwrap();
            phaseloop::spawn(async move { log.push(signals.recv().await.unwrap()) });
            press(CTRL_C_EVENT);
        });
        phaseloop::run(script).unwrap();
        assert_eq!(log.sorted(), ["SIGINT", "poll"]);
    });
}

#[test]
fn an_event_goes_to_the_handler_before_ours_once_the_last_listener_has_gone() {
    static HEARD: LazyLock<std::sync::Mutex<Option<mpsc::Sender<u32>>>> =
        LazyLock::new(Default::default);
    extern "system" fn earlier(event: u32) -> i32 {
        HEARD.lock().unwrap().as_ref().unwrap().send(event).is_ok().into()
    }
    in_own_process(|| {
        let (sender, heard) = mpsc::channel();
        *HEARD.lock().unwrap() = Some(sender);
        // SAFETY: the handler has the signature that Windows calls.
        assert_ne!(unsafe { SetConsoleCtrlHandler(Some(earlier), 1) }, 0);
        let mut signals = signal::listen([Signal::INT]).unwrap();
        press(CTRL_C_EVENT);
        assert_eq!(phaseloop::block_on(signals.recv()).unwrap().unwrap(), Signal::INT);
        assert!(heard.try_recv().is_err());
        drop(signals);
        press(CTRL_C_EVENT);
        assert_eq!(heard.recv().unwrap(), CTRL_C_EVENT);
    });
}

#[test]
#[cfg_attr(wine, ignore = "Wine cannot send Ctrl-Break")]
fn ctrl_break_is_heard() {
    in_own_process(|| {
        let mut signals = signal::listen([Signal::BREAK]).unwrap();
        press(CTRL_BREAK_EVENT);
        assert_eq!(phaseloop::block_on(signals.recv()).unwrap().unwrap(), Signal::BREAK);
    });
}

#[test]
#[cfg_attr(wine, ignore = "Wine cannot send Ctrl-Break")]
fn ctrl_break_reaches_a_group() {
    in_own_process(|| {
        let test = async {
            let mut child = process::spawn(cat().creation_flags(CREATE_NEW_PROCESS_GROUP)).unwrap();
            child.stdin.as_mut().unwrap().send("up");
            child.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).await.unwrap();
            process::kill_group(child.id(), Signal::BREAK).unwrap();
            child.exited().await.unwrap();
        };
        phaseloop::block_on(test).unwrap();
    });
}

#[test]
fn what_windows_cannot_do_is_refused() {
    assert_eq!(signal::listen([Signal::KILL]).unwrap_err().kind(), ErrorKind::InvalidInput);
    let own = std::process::id();
    for refusal in [process::kill(own, Signal::INT), process::kill_group(own, Signal::TERM)] {
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Unsupported);
    }
    assert_eq!(process::kill_group(0, Signal::BREAK).unwrap_err().kind(), ErrorKind::InvalidInput);
}
