//! The echo and HTTP servers.

use hyper::header::{CONTENT_TYPE, HeaderValue};
use peers::loopback;
use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Poll, ready};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::spawn_local;

pub fn listen(port: u64) -> TcpListener {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(loopback(port)).unwrap();
    socket.listen(1024).unwrap()
}

pub async fn echo(listener: TcpListener) {
    let shared: &'static _ = Box::leak(Box::new(RefCell::new(vec![0; 65536])));
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        let _ = stream.set_nodelay(true);
        spawn_local(echo_one(stream, shared));
    }
}

/// One buffer for all. `poll_read`, unlike `try_read`, skips the EAGAIN read after a short one.
async fn echo_one(mut stream: TcpStream, shared: &RefCell<Vec<u8>>) -> io::Result<()> {
    loop {
        let unsent = poll_fn(|cx| -> Poll<io::Result<Option<Vec<u8>>>> {
            let mut shared = shared.borrow_mut();
            loop {
                let mut buf = ReadBuf::new(&mut shared);
                ready!(Pin::new(&mut stream).poll_read(cx, &mut buf))?;
                let got = buf.filled();
                if got.is_empty() {
                    return Poll::Ready(Ok(None));
                }
                let sent = stream.try_write(got).unwrap_or(0); // write_all below reports a real error
                if sent < got.len() {
                    return Poll::Ready(Ok(Some(got[sent..].to_vec())));
                }
            }
        });
        let Some(unsent) = unsent.await? else { return Ok(()) };
        stream.write_all(&unsent).await?;
    }
}

pub async fn http(listener: TcpListener) {
    let mut http = hyper::server::conn::http1::Builder::new();
    // The timer turns the header timeout on.
    http.pipeline_flush(true).timer(hyper_util::rt::TokioTimer::new());
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        let _ = stream.set_nodelay(true);
        let hello = hyper::service::service_fn(|_| async {
            let mut response = hyper::Response::new(http_body_util::Full::new(
                bytes::Bytes::from_static(b"Hello, World!"),
            ));
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
            Ok::<_, std::convert::Infallible>(response)
        });
        spawn_local(http.serve_connection(hyper_util::rt::TokioIo::new(stream), hello));
    }
}
