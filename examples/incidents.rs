//! A server with three faults, to find with the monitor. `docs/inspect.md` walks through them.
//!
//! ```text
//! cargo run --features http,inspect --example incidents -- 127.0.0.1:3000 127.0.0.1:9229
//! ```

use phaseloop::http::{Request, Response, Server};
use phaseloop::inspect::Monitor;
use phaseloop::{Promise, Reason, Runtime, fs, spawn, spawn_blocking};
use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

async fn route(request: Request) -> Result<Response, Reason> {
    match request.uri().path() {
        "/report" => report(),
        "/transfer" => transfer().await?,
        "/thumbnails" => thumbnails().await?,
        "/file" => drop(fs::read(std::env::current_exe()?).await?),
        _ => {}
    }
    Ok(Response::new("done\n".into()))
}

/// Blocks the loop's thread, as a synchronous database driver would.
fn report() {
    sleep(Duration::from_secs(5));
}

/// Each half waits for the other to go first.
async fn transfer() -> Result<(), Reason> {
    let (debited, debit) = Promise::with_resolvers();
    let (credited, credit) = Promise::with_resolvers();
    let debiting = spawn(async move {
        credited.await.map(|()| debit.resolve(())) // The debit waits for the credit,
    });
    let crediting = spawn(async move {
        debited.await.map(|()| credit.resolve(())) // and the credit for the debit.
    });
    debiting.await??;
    crediting.await?
}

/// Starts more slow jobs than the pool has workers.
async fn thumbnails() -> Result<(), Reason> {
    let resize = |_| spawn_blocking(|| sleep(Duration::from_secs(5)));
    for job in Vec::from_iter((0..12).map(resize)) {
        job.await?;
    }
    Ok(())
}

fn serve(address: &str, monitor: &str) -> Result<(), Reason> {
    let monitor = Monitor::listen(monitor)?;
    Ok(Runtime::builder().observer(monitor.observer()).build()?.try_run(|| {
        let server = Server::listen(address, route)?;
        eprintln!("the monitor is at http://{}/", monitor.local_addr()?);
        println!("listening on {}", server.local_addr()?);
        Ok(())
    })?)
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [address, monitor] = &args[..] else {
        eprintln!("usage: incidents 127.0.0.1:PORT 127.0.0.1:MONITOR_PORT");
        return ExitCode::FAILURE;
    };
    if let Err(error) = serve(address, monitor) {
        eprintln!("incidents: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
