//! The load for the echo servers. It only ever connects to 127.0.0.1, and prints one line of JSON.

use mio::{Events, Interest, Poll, Token};
use peers::{cpu_time, kilobytes, loopback};
use socket2::SockRef;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

const USAGE: &str = "usage: echo-client echo PORT SERVER_PID CONNECTIONS BYTES MILLISECONDS
       echo-client idle PORT SERVER_PID CONNECTIONS
       echo-client check PORT";

const TIMEOUT: Duration = Duration::from_secs(60);

fn connect(server: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(server)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    // Close by reset, so that many rounds do not use up the ports in TIME_WAIT.
    SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
    Ok(stream)
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 251) as u8).collect()
}

/// A connection with one message in flight.
struct Connection {
    stream: mio::net::TcpStream,
    began: Instant,
    sent: usize,
    received: usize,
}

impl Connection {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        while self.sent < message.len() {
            match self.stream.write(&message[self.sent..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                count => self.sent += count?,
            }
        }
        Ok(())
    }

    /// Returns the time of the round trip, if this completes it.
    fn receive(&mut self, message: &[u8], buffer: &mut [u8]) -> io::Result<Option<Duration>> {
        let count = match self.stream.read(buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            count => count?,
        };
        assert!(count > 0, "the server closed a connection");
        // Comparing it all would make the client the limit. `check` does that.
        assert!(message[self.received..].starts_with(&buffer[..count.min(64)]), "wrong bytes");
        self.received += count;
        if self.received < message.len() {
            return Ok(None);
        }
        let now = Instant::now();
        (self.sent, self.received) = (0, 0);
        Ok(Some(now - std::mem::replace(&mut self.began, now)))
    }
}

/// Each connection sends its next message when the last is back.
fn echo(
    server: SocketAddr,
    pid: u32,
    count: usize,
    bytes: usize,
    time: Duration,
) -> io::Result<()> {
    let (message, mut buffer) = (pattern(bytes), vec![0; bytes]);
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1024));
    let mut connections = Vec::new();
    for i in 0..count {
        let stream = connect(server)?;
        stream.set_nonblocking(true)?;
        let mut stream = mio::net::TcpStream::from_std(stream);
        poll.registry().register(&mut stream, Token(i), Interest::READABLE | Interest::WRITABLE)?;
        connections.push(Connection { stream, began: Instant::now(), sent: 0, received: 0 });
    }
    let mut drive = |time: Duration| -> io::Result<Vec<Duration>> {
        let (began, mut trips) = (Instant::now(), Vec::new());
        // A server under valgrind may need longer than that for its first reply.
        while began.elapsed() < time || trips.is_empty() && began.elapsed() < TIMEOUT {
            // Never sleep: waking a sleeping client would be billed to the server.
            poll.poll(&mut events, Some(Duration::ZERO))?;
            for event in &events {
                let connection = &mut connections[event.token().0];
                if event.is_readable() {
                    trips.extend(connection.receive(&message, &mut buffer)?);
                }
                connection.send(&message)?;
            }
        }
        assert!(!trips.is_empty(), "no replies");
        Ok(trips)
    };
    let warm_up = drive(time / 3)?.len();
    let (began, cpu_before) = (Instant::now(), cpu_time(pid));
    let mut trips = drive(time)?;
    let spent = [began.elapsed(), cpu_time(pid) - cpu_before];
    let [wall, cpu] = spent.map(|time| time.as_nanos() as f64 / trips.len() as f64);
    trips.sort_unstable();
    let [p50, p99] = [50, 99].map(|percent| trips[trips.len() * percent / 100].as_nanos());
    let all = warm_up + trips.len();
    println!(r#"{{"wall":{wall:.1},"cpu":{cpu:.1},"p50":{p50},"p99":{p99},"operations":{all}}}"#);
    Ok(())
}

/// The growth of the server's resident set, per connection that has echoed once.
fn idle(server: SocketAddr, pid: u32, count: usize) -> io::Result<()> {
    /// Few enough for any listener's backlog.
    const GROUP: usize = 50;
    let open = |count: usize| -> io::Result<Vec<TcpStream>> {
        let mut group = (0..count).map(|_| connect(server)).collect::<io::Result<Vec<_>>>()?;
        group.iter_mut().try_for_each(|stream| stream.write_all(&[7; 64]))?;
        group.iter_mut().try_for_each(|stream| stream.read_exact(&mut [0; 64]))?;
        Ok(group)
    };
    let resident = || 1024.0 * kilobytes(&format!("/proc/{pid}/smaps_rollup"), "Rss:") as f64;
    let _warm_up = open(GROUP)?;
    let before = resident();
    let groups = (0..count).step_by(GROUP).map(|at| open(GROUP.min(count - at)));
    let _kept_open = groups.collect::<io::Result<Vec<_>>>()?;
    thread::sleep(Duration::from_millis(100));
    println!(r#"{{"bytes":{:.1}}}"#, (resident() - before) / count as f64);
    Ok(())
}

/// Catches a server that is fast because it ignores back-pressure, or a FIN that comes with data.
fn check(server: SocketAddr) -> io::Result<()> {
    let (stream, message) = (connect(server)?, pattern(16 << 20));
    let mut back = vec![0; message.len()];
    thread::scope(|scope| {
        scope.spawn(|| (&stream).write_all(&message).unwrap());
        // Let the server's writes block.
        thread::sleep(Duration::from_millis(50));
        (&stream).read_exact(&mut back).expect("echo under back-pressure");
    });
    assert!(back == message, "wrong bytes under back-pressure");

    let (mut stream, mut back) = (connect(server)?, Vec::new());
    thread::sleep(Duration::from_millis(20));
    #[cfg(target_os = "linux")]
    SockRef::from(&stream).set_tcp_cork(true)?;
    stream.write_all(b"last words")?;
    stream.shutdown(Shutdown::Write)?;
    stream.read_to_end(&mut back).expect("the server missed an end that came with the data");
    assert_eq!(back, b"last words");
    println!("{{}}");
    Ok(())
}

fn main() -> io::Result<()> {
    let mode = std::env::args().nth(1).unwrap_or_default();
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(2).map(|it| it.parse()).collect();
    match (mode.as_str(), numbers.as_deref()) {
        ("echo", Ok(&[port, pid, count, bytes, millis])) => {
            let time = Duration::from_millis(millis);
            echo(loopback(port), pid as u32, count as usize, bytes as usize, time)
        }
        ("idle", Ok(&[port, pid, count])) => idle(loopback(port), pid as u32, count as usize),
        ("check", Ok(&[port])) => check(loopback(port)),
        _ => {
            eprintln!("{USAGE}");
            std::process::exit(2)
        }
    }
}
