//! Starts and stops the service. A worker on each core serves the requests, and the main loop has
//! the feed, the webhook and the signals.

use clap::Parser;
use example_service::{Feed, Store, Webhook};
use phaseloop::cluster::{Cluster, Worker};
use phaseloop::events::AbortController;
use phaseloop::inspect::Monitor;
use phaseloop::signal::{self, Signal};
use phaseloop::{Builder, Reason, Runtime, spawn, time};
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::available_parallelism;
use std::time::Duration;

const START_TIMEOUT: Duration = Duration::from_secs(10);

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
    /// How many threads serve requests
    #[arg(long, value_name = "COUNT", default_value_t = available_parallelism().unwrap_or(NonZero::<usize>::MIN))]
    workers: NonZero<usize>,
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
    let monitor = options.monitor.map(start_monitor).transpose()?;
    let runtime = move || match &monitor {
        Some(monitor) => Runtime::builder().tokio().observer(monitor.observer()),
        None => Runtime::builder().tokio(),
    };
    runtime().build()?.block_on(serve(options, runtime.clone()))?
}

fn start_monitor(address: SocketAddr) -> Result<Monitor, Reason> {
    let monitor = Monitor::builder().on_stall(|stall| tracing::warn!("{stall}")).listen(address);
    let monitor = monitor.map_err(|error| Reason::from(error).context("--monitor"))?;
    tracing::info!("the monitor is at http://{}/", monitor.local_addr()?);
    Ok(monitor)
}

async fn serve(
    Options { address, database, webhook, workers, public, .. }: Options,
    runtime: impl Fn() -> Builder + Send + Sync + 'static,
) -> Result<(), Reason> {
    if !public.is_dir() {
        return Err(Reason::msg(format!("--public: {} is not a folder", public.display())));
    }
    let webhook = webhook.map(|url| Webhook::new(url, reqwest::Client::builder())).transpose()?;
    Store::migrate(&database).await.map_err(|error| error.context("cannot open the database"))?;
    // A connection lives only as long as the tokio that opened it. The workers' may end before the
    // delivery under way does, so the main loop has a pool of its own.
    let own_store = Store::new(&database, webhook.is_some())?;
    let shared_store = Store::new(&database, webhook.is_some())?;

    let feed = Feed::default();
    let following = spawn(feed.clone().follow(own_store.clone()));
    let ready = time::timeout(START_TIMEOUT, feed.ready()).await;
    ready.map_err(|error| Reason::from(error).context("cannot listen to the database"))?;

    let serving = Arc::new(AtomicUsize::new(workers.get()));
    let work = move |Worker { listener, closing, .. }| {
        let (store, serving) = (shared_store.clone(), serving.clone());
        let server = example_service::serve(listener, store.clone(), feed.clone(), &public)?;
        server.closed().then(move |()| {
            // The pool goes last, since any worker's requests may still need it.
            if serving.fetch_sub(1, SeqCst) == 1 {
                spawn(store.close());
            }
        });
        closing.on_abort(move || server.close());
        Ok(())
    };
    let cluster =
        Cluster::builder().workers(workers.get()).runtime(runtime).listen(address, work)?;

    let stop = AbortController::new();
    let deliveries = webhook.map(|it| spawn(it.deliver(own_store.clone(), stop.signal())));

    let mut signals = signal::listen([Signal::TERM, Signal::INT])?;
    println!("listening on {}", cluster.local_addr()?);
    tokio::select! {
        signal = signals.recv() => { signal?; }
        // A worker has failed, and that has closed the others.
        _ = cluster.closed() => {}
    }
    // With nobody listening, a second signal ends the process at once.
    drop(signals);

    tracing::info!("shutting down");
    cluster.close();
    stop.abort();
    let closed = cluster.closed().await;
    if let Some(deliveries) = deliveries {
        deliveries.await?;
    }
    following.abort();
    own_store.close().await;
    closed
}
