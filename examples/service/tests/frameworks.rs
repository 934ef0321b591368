//! tonic, and the parts of axum that need tokio, on phaseloop's server. These tests are in this package
//! because it has the heavy dependencies.

use axum::Router;
use axum::extract::{ConnectInfo, Request, WebSocketUpgrade};
use axum::routing::{any, get, post};
use bytes::{Buf, BufMut, Bytes};
use futures_util::{StreamExt, stream};
use phaseloop::http::{self, Server};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::time::{sleep, timeout};
use phaseloop::{Reason, Runtime};
use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::time::Duration;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::{Grpc, StreamingService, UnaryService};
use tonic::transport::Endpoint;
use tonic::{Status, Streaming};

const IDLE: Duration = Duration::from_millis(300);

fn with_server(
    handler: impl AsyncFn(http::Request) -> Result<http::Response, Reason> + 'static,
    test: impl AsyncFnOnce(SocketAddr) -> Result<(), Reason>,
) {
    let run = async {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Server::builder().idle_timeout(IDLE).serve(listener, handler)?;
        timeout(Duration::from_secs(90), test(server.local_addr()?)).await?
    };
    Runtime::builder().tokio().build().unwrap().block_on(run).unwrap().unwrap();
}

/// Messages that are one number each, so that no protobuf compiler is needed.
#[derive(Clone, Copy)]
struct Numbers;

impl Codec for Numbers {
    type Encode = u32;
    type Decode = u32;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Numbers
    }

    fn decoder(&mut self) -> Self {
        Numbers
    }
}

impl Encoder for Numbers {
    type Item = u32;
    type Error = Status;

    fn encode(&mut self, number: u32, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_u32(number);
        Ok(())
    }
}

impl Decoder for Numbers {
    type Item = u32;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<u32>, Status> {
        Ok(Some(buffer.get_u32()))
    }
}

/// Doubles one number, or each of a stream.
struct Double;

impl UnaryService<u32> for Double {
    type Response = u32;
    type Future = Ready<tonic::Result<tonic::Response<u32>>>;

    fn call(&mut self, request: tonic::Request<u32>) -> Self::Future {
        ready(Ok((request.into_inner() * 2).into()))
    }
}

impl StreamingService<u32> for Double {
    type Response = u32;
    type ResponseStream = stream::BoxStream<'static, tonic::Result<u32>>;
    type Future = Ready<tonic::Result<tonic::Response<Self::ResponseStream>>>;

    fn call(&mut self, request: tonic::Request<Streaming<u32>>) -> Self::Future {
        ready(Ok(request.into_inner().map(|number| Ok(number? * 2)).boxed().into()))
    }
}

#[test]
fn tonics_calls_work_and_a_two_way_stream_may_be_quiet() {
    let router = Router::new()
        .route("/m.M/One", post(async |it: Request| Grpc::new(Numbers).unary(Double, it).await))
        .route(
            "/m.M/Each",
            post(async |it: Request| Grpc::new(Numbers).streaming(Double, it).await),
        );
    with_server(http::tower(router), async |address| {
        let channel = Endpoint::from_shared(format!("http://{address}"))?.connect().await?;
        let mut client = tonic::client::Grpc::new(channel);
        client.ready().await?;
        let one = client.unary(tonic::Request::new(21), "/m.M/One".parse()?, Numbers).await?;
        assert_eq!(one.into_inner(), 42);

        let slowly = stream::iter([1, 2]).then(async |number| (sleep(IDLE * 3).await, number).1);
        client.ready().await?;
        let each = client.streaming(tonic::Request::new(slowly), "/m.M/Each".parse()?, Numbers);
        let doubled: Vec<_> = each.await?.into_inner().map(Result::unwrap).collect().await;
        assert_eq!(doubled, [2, 4]);
        Ok(())
    });
}

#[test]
fn connect_info_has_the_clients_address() {
    let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
    let app = Router::new().route("/", get(peer));
    let handler = http::tower(app.into_make_service_with_connect_info::<SocketAddr>());
    with_server(handler, async |address| {
        let client = TcpStream::connect(address).await?;
        client.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
        let answer = String::from_utf8(client.read_chunk().await?.unwrap())?;
        assert!(answer.ends_with(&format!("\r\n\r\n{}", client.local_addr()?)), "{answer}");
        Ok(())
    });
}

#[test]
fn a_websocket_works_over_http2_and_may_be_quiet() {
    let echo = async |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async |mut socket| {
            while let Some(Ok(message)) = socket.recv().await {
                socket.send(message).await.unwrap();
            }
        })
    };
    let app = Router::new().route("/", any(echo));
    with_server(http::tower(app.into_make_service()), async |address| {
        let (mut client, connection) =
            h2::client::handshake(TcpStream::connect(address).await?).await?;
        phaseloop::spawn(connection);
        while !client.is_extended_connect_protocol_enabled() {
            sleep(Duration::from_millis(1)).await;
        }
        let request = Request::connect("http://localhost/")
            .extension(h2::ext::Protocol::from_static("websocket"))
            .header("sec-websocket-version", "13");
        let (response, mut to_server) = client.send_request(request.body(())?, false)?;
        let mut from_server = response.await?.into_body();
        sleep(IDLE * 3).await;
        // The text "hi", under a mask of zeros.
        to_server.send_data(Bytes::from_static(b"\x81\x82\0\0\0\0hi"), false)?;
        assert_eq!(from_server.data().await.unwrap()?, &b"\x81\x02hi"[..]);
        Ok(())
    });
}
