//! What the test binaries share.

pub mod allocator;
pub mod client;
pub mod real_clients;
pub mod webdriver;

use phaseloop::{Clock, Profile, Runtime};
use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

/// Far above what any test needs, so that only a hang reaches it, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Runs `body` on a thread with a 2 MiB stack, and fails if it hangs.
pub fn bounded(body: impl FnOnce() + Send + 'static) {
    let (running, finished) = channel::<()>();
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(move || {
        let _running = running;
        body();
    });
    assert_ne!(finished.recv_timeout(PATIENCE), Err(RecvTimeoutError::Timeout), "the test hung");
    if let Err(panic) = thread.unwrap().join() {
        std::panic::resume_unwind(panic);
    }
}

/// Runs `body` on the real clock, once under each of the two server profiles.
pub fn each_profile(body: fn(Runtime, Log)) {
    bounded(move || {
        for profile in [Profile::PhaseBoundary, Profile::Node] {
            println!("{profile:?}");
            body(Runtime::builder().profile(profile).build().unwrap(), Log::default());
        }
    });
}

pub fn virtual_runtime(profile: Profile) -> Runtime {
    Runtime::builder().profile(profile).clock(Clock::Virtual).build().unwrap()
}

/// Awaits the future of `make` on a new loop. Its panic, or a hang, fails the test.
pub fn run_async<F: Future<Output = ()>>(make: impl FnOnce() -> F + Send + 'static) {
    bounded(|| phaseloop::block_on(async { make().await }).unwrap());
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(ms(2));
    }
}

/// Bytes in which a lost, doubled or misplaced chunk shows.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length + 8);
    for word in 0..length.div_ceil(8) as u64 {
        bytes.extend_from_slice(&word.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes());
    }
    bytes.truncate(length);
    bytes
}

/// Two streams that are connected to each other. They are Unix sockets where there are any.
#[cfg(unix)]
pub async fn stream_pair() -> (phaseloop::net::UnixStream, phaseloop::net::UnixStream) {
    phaseloop::net::UnixStream::pair().unwrap()
}

#[cfg(not(unix))]
pub async fn stream_pair() -> (phaseloop::net::TcpStream, phaseloop::net::TcpStream) {
    let listener = phaseloop::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = phaseloop::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// One end of a pipe, as a file.
#[cfg(unix)]
pub fn pipe_as_file(end: impl Into<std::os::fd::OwnedFd>) -> std::fs::File {
    end.into().into()
}

#[cfg(windows)]
pub fn pipe_as_file(end: impl Into<std::os::windows::io::OwnedHandle>) -> std::fs::File {
    end.into().into()
}

/// What happened, in order. Assert on it after the run: a task or a handler swallows a panic.
#[derive(Clone, Default)]
pub struct Log(Rc<RefCell<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl ToString) {
        self.0.borrow_mut().push(line.to_string());
    }

    /// A callback that logs `line`.
    pub fn says(&self, line: &'static str) -> impl Fn() + use<> {
        let log = self.clone();
        move || log.push(line)
    }

    pub fn take(&self) -> Vec<String> {
        self.0.take()
    }

    pub fn sorted(&self) -> Vec<String> {
        let mut lines = self.take();
        lines.sort();
        lines
    }
}

pub struct OnDrop(Option<Box<dyn FnOnce()>>);

pub fn on_drop(f: impl FnOnce() + 'static) -> OnDrop {
    OnDrop(Some(Box::new(f)))
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// A callback that owns `value`, and must never run.
pub fn holding<T: 'static>(value: T) -> impl Fn() + 'static {
    move || {
        let _owned = &value;
        panic!("a callback ran that should only have been dropped");
    }
}

/// `with!(a, b => closure)` clones `a` and `b` for a `move` closure or block.
#[macro_export]
macro_rules! with {
    ($($name:ident),+ => $body:expr) => {{ $(let $name = $name.clone();)+ $body }};
}

/// The binary of an example, which a plain `cargo test` builds beside the tests.
pub fn example(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let path = test.parent().and_then(Path::parent).unwrap().join("examples").join(name);
    let path = path.with_extension(std::env::consts::EXE_EXTENSION);
    assert!(path.exists(), "run `cargo build --all-features --examples` first");
    path
}

/// A server process, which is killed when this is dropped.
pub struct ServerProcess {
    pub child: Child,
    pub address: SocketAddr,
}

impl ServerProcess {
    /// Starts `command`, and waits for its `listening on ADDRESS`.
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = ServerProcess { child, address: ([127, 0, 0, 1], 0).into() };
        let mut line = String::new();
        BufReader::new(server.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim_end().strip_prefix("listening on ");
        server.address = address.unwrap_or_else(|| panic!("it printed {line:?}")).parse().unwrap();
        server
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// For a test that changes its whole process: a limit, a signal's action, a standard stream.
/// Runs the calling test again in a process of its own, and there runs `body`.
pub fn in_own_process(body: impl FnOnce() + Send + 'static) {
    const MARK: &str = "PHASELOOP_TEST_IN_OWN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        return bounded(body);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new(std::env::current_exe().unwrap());
    // With a hidden console of its own, so that its Ctrl-C reaches no other test.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut again, 0x0800_0000);
    let output =
        again.args([&test, "--exact", "--include-ignored"]).env(MARK, "1").output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains(" 1 passed"), "{}\n{said}", output.status);
}
