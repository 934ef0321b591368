//! Another thread's stack, by way of a signal whose handler walks it.
//!
//! A [`Sampler`] is a kernel timer that signals one thread, and a *buffer* for the handler to write
//! to. The signal carries the buffer's address. What always holds:
//!
//! - The handler never allocates and never waits. If a lock is taken, it drops that sample.
//! - The handler follows no pointer from the signal. It looks the address up in `BUFFERS`, so a late
//!   or foreign signal finds nothing and does nothing.
//! - Nothing is installed until the first sampler is made, and a program's own handler is never replaced.
//!
//! The signal is `SIGURG`, as in Go. Hardly any program uses it, debuggers pass it on silently, and
//! it is ignored by default, so a stray one cannot end the process.

use super::{Addresses, Call, MAX_DEPTH, walk};
use libc::{c_int, c_void, clockid_t, pid_t, sighandler_t, siginfo_t};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;
use std::{fs, io, mem, ptr};
use syscalls::Sysno;

const SIGNAL: c_int = libc::SIGURG;

/// A buffer holds at least this many stacks. Further ones are dropped until it is emptied.
const STACKS_PER_BUFFER: usize = 64;

static BUFFERS: RwLock<Vec<Arc<Buffer>>> = RwLock::new(Vec::new());

struct Buffer {
    /// One stack after another, each followed by a zero. It never grows past its first capacity.
    addresses: Mutex<Vec<usize>>,
    has_stacks: AtomicBool,
}

pub struct Thread {
    id: pid_t,
    cpu_clock: clockid_t,
}

/// Collects stacks of one thread, until it is dropped.
pub struct Sampler {
    /// The kernel's `timer_t`. It is a number, though libc types it as a pointer.
    timer: usize,
    buffer: Arc<Buffer>,
}

impl Thread {
    pub fn current() -> Self {
        let mut cpu_clock = 0;
        // SAFETY: the thread is the caller's own, so it exists, and the pointer is to a local.
        let id = unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut cpu_clock);
            libc::syscall(libc::SYS_gettid) as pid_t
        };
        Thread { id, cpu_clock }
    }

    /// `None` if the thread is running, or the kernel will not say.
    pub fn blocked_in(&self) -> Option<Call> {
        let line = fs::read_to_string(format!("/proc/self/task/{}/syscall", self.id)).ok()?;
        let call = Sysno::new(line.split(' ').next()?.parse().ok()?)?;
        let is_safe_to_interrupt =
            matches!(call, Sysno::futex | Sysno::nanosleep | Sysno::clock_nanosleep);
        Some(Call { name: call.name(), is_safe_to_interrupt })
    }

    /// Takes a stack each time that the thread has used `period` of CPU time. That clock stands still
    /// while the thread is blocked, so this interrupts no wait.
    pub fn sample_cpu(&self, period: Duration) -> io::Result<Sampler> {
        self.sample(self.cpu_clock, period, period)
    }

    /// Takes one stack at once. The call that the thread is blocked in may fail with `EINTR`.
    pub fn interrupt(&self) -> io::Result<Sampler> {
        self.sample(libc::CLOCK_MONOTONIC, Duration::from_nanos(1), Duration::ZERO)
    }

    fn sample(&self, clock: clockid_t, first: Duration, period: Duration) -> io::Result<Sampler> {
        install_handler()?;
        let addresses = Mutex::new(Vec::with_capacity(STACKS_PER_BUFFER * (MAX_DEPTH + 1)));
        let buffer = Arc::new(Buffer { addresses, has_stacks: AtomicBool::new(false) });
        let mut timer = ptr::null_mut();
        // SAFETY: all zeros are a valid `sigevent`, and both pointers are to locals.
        check(unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = self.id;
            event.sigev_signo = SIGNAL;
            event.sigev_value.sival_ptr = Arc::as_ptr(&buffer).cast_mut().cast();
            libc::timer_create(clock, &mut event, &mut timer)
        })?;
        BUFFERS.write().unwrap_or_else(PoisonError::into_inner).push(buffer.clone());
        let sampler = Sampler { timer: timer.expose_provenance(), buffer };
        let times = libc::itimerspec { it_value: timespec(first), it_interval: timespec(period) };
        // SAFETY: the timer has just been made, `times` is a local, and the last pointer may be null.
        check(unsafe { libc::timer_settime(timer, 0, &times, ptr::null_mut()) })?;
        Ok(sampler)
    }
}

impl Sampler {
    pub fn has_stacks(&self) -> bool {
        self.buffer.has_stacks.load(Relaxed)
    }

    pub fn take_stacks(&self) -> Vec<Addresses> {
        let mut addresses = self.buffer.addresses.lock().unwrap_or_else(PoisonError::into_inner);
        let stacks = addresses.split(|&address| address == 0).filter(|stack| !stack.is_empty());
        let stacks = stacks.map(Vec::from).collect();
        addresses.clear();
        self.buffer.has_stacks.store(false, Relaxed);
        stacks
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: the timer is this sampler's, and is deleted only here.
        unsafe { libc::timer_delete(ptr::with_exposed_provenance_mut(self.timer)) };
        let mut buffers = BUFFERS.write().unwrap_or_else(PoisonError::into_inner);
        buffers.retain(|buffer| !Arc::ptr_eq(buffer, &self.buffer));
    }
}

/// It looks at the signal's action every time, because the program may have set one since.
fn install_handler() -> io::Result<()> {
    static HANDLER: extern "C" fn(c_int, *mut siginfo_t, *mut c_void) = on_signal;
    // The unwinder may allocate and lock in its first call, so that must not be the handler's.
    walk(|frame| !is_throwing(frame));
    // SAFETY: all zeros are a valid `sigaction`, the pointers are null or to that local, and the
    // handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        check(libc::sigaction(SIGNAL, ptr::null(), &mut action))?;
        if ![libc::SIG_DFL, libc::SIG_IGN, HANDLER as sighandler_t].contains(&action.sa_sigaction) {
            return Err(io::Error::other("the program has a handler of its own for SIGURG"));
        }
        action.sa_sigaction = HANDLER as sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        check(libc::sigaction(SIGNAL, &action, ptr::null_mut()))
    }
}

extern "C" fn on_signal(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a whole `siginfo_t`, and `errno` is this thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        store_stack((*info).si_value().sival_ptr.addr(), context.addr());
        *libc::__errno_location() = errno;
    }
}

/// The kernel has put the signal's context on the stack at `boundary`, between the handler's frames
/// and those that it has interrupted.
fn store_stack(buffer: usize, boundary: usize) {
    let Ok(buffers) = BUFFERS.try_read() else { return };
    let Some(buffer) = buffers.iter().find(|it| Arc::as_ptr(it).addr() == buffer) else { return };
    let Ok(mut addresses) = buffer.addresses.try_lock() else { return };
    let start = addresses.len();
    if addresses.capacity() - start <= MAX_DEPTH {
        return;
    }
    walk(|frame| {
        let (address, position) = (frame.ip().addr(), frame.sp().addr());
        // A return address is looked up one byte earlier, at its call. The first one here is no
        // return address, but the instruction that was about to run.
        let is_first = addresses.len() == start;
        addresses.extend((position > boundary).then_some(address + usize::from(is_first)));
        addresses.len() - start < MAX_DEPTH && !is_throwing(frame)
    });
    addresses.push(0);
    buffer.has_stacks.store(true, Relaxed);
}

/// Whether the frame is one of those that carry a panic or a C++ exception up the stack. They overwrite
/// their own saved registers before they jump, so a walk past one could follow a wild pointer.
fn is_throwing(frame: &backtrace::Frame) -> bool {
    // Only their addresses are used, but the ABI matters. The compiler's own calls share these
    // declarations, and `"C"` would tell it that they never unwind. A panic would then abort.
    unsafe extern "C-unwind" {
        fn _Unwind_RaiseException();
        fn _Unwind_Resume();
        fn _Unwind_Resume_or_Rethrow();
        fn _Unwind_ForcedUnwind();
    }
    let throwers: [unsafe extern "C-unwind" fn(); 4] =
        [_Unwind_RaiseException, _Unwind_Resume, _Unwind_Resume_or_Rethrow, _Unwind_ForcedUnwind];
    throwers.map(|function| function as usize).contains(&frame.symbol_address().addr())
}

fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() }
}

fn check(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// It is in no module of its own, so that it is compiled together with `is_throwing`.
#[test]
fn a_panic_unwinds_through_code_beside_the_unwinders_declarations() {
    fn throw() {
        let _to_drop = String::from("on the way up");
        std::panic::resume_unwind(Box::new(()));
    }
    assert!(std::panic::catch_unwind(throw).is_err());
}
