//! A socket's input, line by line: Node's `readline`.

use super::state::{Event, Socket};
use std::io;

impl Socket {
    /// The most bytes that a line may have, without its line ending.
    pub const MAX_LINE: usize = 1 << 20;

    /// Adds a listener for each line, and starts to read.
    ///
    /// A line ends in `\n` or `\r\n`, which is left out, or at the peer's end. Bytes that are not UTF-8
    /// become `U+FFFD`. A line of more than [`MAX_LINE`](Socket::MAX_LINE) bytes closes the socket with
    /// an `InvalidData` error. After a [`pause`](Socket::pause), lines that had arrived together may
    /// still come.
    ///
    /// ```no_run
    /// use phaseloop::net::{Server, Socket};
    ///
    /// phaseloop::try_run(|| {
    ///     Server::listen("127.0.0.1:7000", |socket: Socket| {
    ///         socket.on_line(|socket, line| _ = socket.write(line.to_uppercase() + "\n"));
    ///     })?;
    ///     Ok(())
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn on_line(&self, mut listener: impl FnMut(&Socket, &str) + 'static) {
        // The start of a line whose end has not come yet.
        let mut unfinished = Vec::new();
        self.listen(move |socket, event| {
            let bytes = match event {
                Event::Data(bytes) => bytes,
                Event::End if !unfinished.is_empty() => b"\n",
                _ => return,
            };
            for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                if socket.0.is_closing_or_closed() {
                    return;
                }
                unfinished.extend_from_slice(piece);
                let line = unfinished.strip_suffix(b"\n").unwrap_or(&unfinished);
                let length = line.strip_suffix(b"\r").unwrap_or(line).len();
                if length > Socket::MAX_LINE {
                    let message = format!("a line is longer than {} bytes", Socket::MAX_LINE);
                    socket.close(Some(io::Error::new(io::ErrorKind::InvalidData, message)));
                } else if piece.ends_with(b"\n") {
                    let line = std::mem::take(&mut unfinished);
                    listener(socket, &String::from_utf8_lossy(&line[..length]));
                }
            }
        });
        self.start_reading();
    }
}
