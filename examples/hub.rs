//! A line-based server in Node's style: `cargo run --example hub -- 127.0.0.1:7000`
//! A client sends `say TEXT`, `later FILE` for a file's size, `get FILE` or `quit`.

use clone_macro::clone;
use phaseloop::net::{Server, Socket, pipeline};
use phaseloop::{Promise, Reason, events::EventEmitter, fs, set_interval, signal, time};
use std::{cell::Cell, path::Path, rc::Rc, time::Duration};

/// Refuses all but the name of a regular file in the working directory.
fn plain(name: String) -> Promise<String> {
    let is_bare = Path::new(&name).file_name() == Some(name.as_ref());
    let found = is_bare.then(|| fs::symlink_metadata(&name).promise().then(|it| it.is_file()));
    let is_plain = found.unwrap_or_else(|| Promise::resolve(false));
    is_plain.try_then(|yes| if yes { Ok(name) } else { Err(Reason::msg("not a plain file name")) })
}

fn serve(socket: Socket, bus: EventEmitter<String>, quit: EventEmitter<()>) {
    let say = clone!([socket], move |text: &String| {
        if !socket.write(format!("{text}\n")) && socket.queued_bytes() > 8 << 20 {
            socket.destroy(); // It has stopped reading, and its queue would grow without end.
        }
    });
    let dismiss = clone!([socket], move |_: &_| if socket.queued_bytes() == 0 {
        socket.write("idle\n");
        socket.destroy_soon();
    });
    let (listener, idle) = (bus.on(say.clone()), set_interval(Duration::from_secs(1), dismiss));
    socket.set_idle_timeout(Some(Duration::from_secs(10))); // For a download that has stalled.
    socket.on_close(clone!([idle], move |_| idle.clear()));
    socket.on_close(clone!([bus], move |_| _ = bus.off(listener)));
    socket.on_line(move |socket, line| {
        idle.refresh();
        let (command, argument) = line.split_once(' ').unwrap_or((line, ""));
        let (socket, idle, argument) = (socket.clone(), idle.clone(), argument.to_owned());
        let upper = move |chunk: &[u8]| {
            idle.refresh(); // A client is not idle while it downloads.
            chunk.to_ascii_uppercase()
        };
        let answer = |text: Promise<String>| {
            text.catch(|error| format!("error {error}")).then(clone!([say], move |it| say(&it)));
        };
        if command == "say" {
            bus.emit(&argument);
        } else if command == "later" {
            let delay = time::sleep(Duration::from_millis(50)).promise();
            let bytes = delay.and_then(|()| plain(argument)).and_then(|it| fs::read(it).promise());
            answer(bytes.then(|bytes| format!("{} bytes", bytes.len())));
        } else if command == "get" {
            let file = plain(argument).and_then(|name| fs::File::open(name).promise());
            let sent = file.and_then(move |file| pipeline(file, upper, &socket));
            answer(sent.then(|()| "sent".into()));
        } else if command == "quit" {
            quit.emit(&());
        }
    });
}

fn main() {
    let address = std::env::args().nth(1).unwrap_or_default();
    let served = phaseloop::try_run(|| {
        let (bus, quit, count) = (EventEmitter::new(), EventEmitter::new(), Rc::new(Cell::new(0)));
        bus.on(clone!([count], move |_| count.update(|count| count + 1)));
        let accept = clone!([bus, quit], move |socket| serve(socket, bus.clone(), quit.clone()));
        let server = Server::listen(&address, accept)?;
        println!("listening on {}", server.local_addr()?);
        let report = clone!([server, count], move |_: &_| {
            println!("{} clients, {} messages", server.connections().len(), count.get());
        });
        let stats = set_interval(Duration::from_millis(500), report);
        server.on_close(|| println!("closed"));
        let shut_down = move || {
            stats.clear();
            server.close();
            server.connections().iter().for_each(Socket::destroy_soon);
        };
        signal::once(signal::Signal::TERM, shut_down.clone())?;
        quit.once(move |()| _ = bus.emit(&format!("bye after {}", count.get())));
        quit.once(move |()| shut_down());
        Ok(())
    });
    if let Err(error) = served {
        eprintln!("hub {address}: {error} (usage: hub 127.0.0.1:PORT)");
        std::process::exit(1);
    }
}
