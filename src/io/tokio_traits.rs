//! tokio's I/O traits, for a type that has those of futures-io.

/// Implements tokio's `AsyncRead`.
macro_rules! tokio_read {
    ($reader:ty) => {
        #[cfg(feature = "tokio-io")]
        impl tokio::io::AsyncRead for $reader {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut tokio::io::ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                // The buffer has to be zeroed, and `read_to_end` may offer far more than one call fills.
                let unfilled = buf.initialize_unfilled_to(buf.remaining().min(1 << 20));
                AsyncRead::poll_read(self, cx, unfilled).map_ok(|count| buf.advance(count))
            }
        }
    };
}

/// Implements tokio's `AsyncWrite`. Shutting down calls the method `$shutdown` of futures-io's trait.
macro_rules! tokio_write {
    ($writer:ty, $shutdown:ident) => {
        #[cfg(feature = "tokio-io")]
        impl tokio::io::AsyncWrite for $writer {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                AsyncWrite::poll_write(self, cx, buf)
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                AsyncWrite::poll_flush(self, cx)
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                AsyncWrite::$shutdown(self, cx)
            }
        }
    };
}

pub(crate) use {tokio_read, tokio_write};
