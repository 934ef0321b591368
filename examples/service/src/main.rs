//! A service to copy: it stores documents in PostgreSQL, and announces each. This file starts and
//! stops it.

mod feed;
mod requests;
mod routes;
mod store;
mod webhook;

use clap::Parser;
use feed::Feed;
use phaseloop::events::AbortController;
use phaseloop::http::{self, Server};
use phaseloop::inspect::Monitor;
use phaseloop::signal::{self, Signal};
use phaseloop::{Reason, Runtime};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use store::Store;
use webhook::Webhook;

/// Stores documents in PostgreSQL, and announces each.
#[derive(Parser)]
struct Options {
    /// Where to listen, such as 127.0.0.1:3000
    address: SocketAddr,
    /// Such as postgres://user:password@localhost/name
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    database: String,
    /// Post the news of each document to this URL
    #[arg(long, value_name = "URL")]
    webhook: Option<reqwest::Url>,
    /// Serve a page, metrics and a list of tasks on this loopback address, such as 127.0.0.1:9229
    #[arg(long, value_name = "ADDRESS")]
    monitor: Option<SocketAddr>,
    /// The static files to serve
    #[arg(long, value_name = "FOLDER", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/public"))]
    public: PathBuf,
}

fn main() -> ExitCode {
    let options = Options::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    if let Err(error) = run(options) {
        eprintln!("example-service: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// This takes the place of `#[tokio::main]`.
fn run(options: Options) -> Result<(), Reason> {
    let mut builder = Runtime::builder().tokio();
    if let Some(address) = options.monitor {
        let monitor =
            Monitor::builder().on_stall(|stall| tracing::warn!("{stall}")).listen(address);
        let monitor = monitor.map_err(|error| Reason::from(error).context("--monitor"))?;
        tracing::info!("the monitor is at http://{}/", monitor.local_addr()?);
        builder = builder.observer(monitor.observer());
    }
    builder.build()?.block_on(serve(options))?
}

async fn serve(options: Options) -> Result<(), Reason> {
    if !options.public.is_dir() {
        return Err(Reason::msg(format!("--public: {} is not a folder", options.public.display())));
    }
    let webhook = options.webhook.map(Webhook::new).transpose()?;
    let store = Store::open(&options.database, webhook.is_some()).await;
    let store = store.map_err(|error| error.context("cannot open the database"))?;

    let router = http::tower(routes::router(store.clone(), Feed::new(), &options.public));
    let handler = async move |request| requests::supervise(request, &router).await;
    let server = Server::listen(options.address, handler)?;

    let stop = AbortController::new();
    let deliveries = webhook.map(|it| phaseloop::spawn(it.deliver(store.clone(), stop.signal())));

    let mut signals = signal::listen([Signal::TERM, Signal::INT])?;
    println!("listening on {}", server.local_addr()?);
    signals.recv().await?;
    // With nobody listening, a second signal ends the process at once.
    drop(signals);

    tracing::info!("shutting down");
    server.close();
    stop.abort();
    server.closed().await?;
    if let Some(deliveries) = deliveries {
        deliveries.await?;
    }
    // The database goes last, since the requests and the delivery under way still needed it.
    store.close().await;
    Ok(())
}
