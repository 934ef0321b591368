//! Copies the named files, or else standard input, to standard output. `-` is standard input.
//!
//!     cargo run --example cat -- Cargo.toml README.md

use futures_lite::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use phaseloop::{fs, stdio};
use same_file::Handle;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// A bad input spoils only itself; a bad output ends everything.
enum Failure {
    Input(io::Error),
    Output(io::Error),
}

fn main() -> Result<ExitCode, phaseloop::Error> {
    let mut paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.is_empty() {
        paths.push("-".into());
    }
    phaseloop::block_on(async {
        let mut code = ExitCode::SUCCESS;
        for path in &paths {
            match cat(path).await {
                Ok(()) => {}
                // The reader has all that it wants, as `head` does.
                Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => break,
                Err(Failure::Output(error)) => return complain(&error).await,
                Err(Failure::Input(error)) => code = complain(&error).await,
            }
        }
        code
    })
}

async fn cat(path: &Path) -> Result<(), Failure> {
    if path == Path::new("-") {
        refuse_own_output(Handle::stdin(), path)?;
        return copy(stdio::stdin()).await;
    }
    let file = fs::File::open(path).await.map_err(Failure::Input)?;
    refuse_own_output(handle_of(&file), path)?;
    copy(file).await
}

/// Each chunk is written before the next is read, so a slow reader costs no memory.
async fn copy(mut input: impl AsyncRead + Unpin) -> Result<(), Failure> {
    let (mut output, mut chunk) = (stdio::stdout(), vec![0; 128 << 10]);
    loop {
        match input.read(&mut chunk).await.map_err(Failure::Input)? {
            0 => return Ok(()),
            count => output.write_all(&chunk[..count]).await.map_err(Failure::Output)?,
        }
    }
}

/// `cat log >> log` would go on until the disk is full.
fn refuse_own_output(input: io::Result<Handle>, path: &Path) -> Result<(), Failure> {
    let input = nonempty_file(input);
    if input.is_some() && input == nonempty_file(Handle::stdout()) {
        let message = format!("cannot read '{}': it is also the output", path.display());
        return Err(Failure::Input(io::Error::other(message)));
    }
    Ok(())
}

/// The identity of a regular file that holds something.
fn nonempty_file(handle: io::Result<Handle>) -> Option<Handle> {
    handle.ok().filter(|it| it.as_file().metadata().is_ok_and(|it| it.is_file() && it.len() > 0))
}

fn handle_of(file: &fs::File) -> io::Result<Handle> {
    #[cfg(unix)]
    let borrowed = std::os::fd::AsFd::as_fd(file);
    #[cfg(windows)]
    let borrowed = std::os::windows::io::AsHandle::as_handle(file);
    Handle::from_file(borrowed.try_clone_to_owned()?.into())
}

async fn complain(error: &io::Error) -> ExitCode {
    let _ = stdio::stderr().send(format!("cat: {error}\n")).await;
    ExitCode::FAILURE
}
