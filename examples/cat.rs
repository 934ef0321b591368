//! Copies the named files, or else standard input, to standard output. `-` is standard input.
//!
//!     cargo run --example cat -- Cargo.toml README.md

use futures_lite::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use phaseloop::{fs, stdio};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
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
        refuse_own_output(io::stdin(), path)?;
        return copy(stdio::stdin()).await;
    }
    let file = fs::File::open(path).await.map_err(Failure::Input)?;
    refuse_own_output(&file, path)?;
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
fn refuse_own_output(input: impl AsFd, path: &Path) -> Result<(), Failure> {
    let input = nonempty_file(input);
    if input.is_some() && input == nonempty_file(io::stdout()) {
        let message = format!("cannot read '{}': it is also the output", path.display());
        return Err(Failure::Input(io::Error::other(message)));
    }
    Ok(())
}

/// The identity of a regular file that holds something.
fn nonempty_file(fd: impl AsFd) -> Option<(u64, u64)> {
    let file = std::fs::File::from(fd.as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
    (file.is_file() && file.len() > 0).then(|| (file.dev(), file.ino()))
}

async fn complain(error: &io::Error) -> ExitCode {
    let _ = stdio::stderr().send(format!("cat: {error}\n")).await;
    ExitCode::FAILURE
}
