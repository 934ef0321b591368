//! `fs::File`.

use futures_lite::future::poll_once;
use futures_lite::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use phaseloop::fs::File;
use std::io::SeekFrom;
use support::{Log, noise, run_async, with};
use tempfile::NamedTempFile;

async fn holding(contents: impl AsRef<[u8]>) -> (File, NamedTempFile) {
    let path = NamedTempFile::new().unwrap();
    std::fs::write(&path, contents).unwrap();
    (File::open_with(&path, std::fs::File::options().read(true).write(true)).await.unwrap(), path)
}

async fn rest(file: &mut File) -> String {
    let mut text = String::new();
    file.read_to_string(&mut text).await.unwrap();
    text
}

#[test]
fn offsets_leave_the_position_alone() {
    run_async(|| async {
        let (mut file, _path) = holding("0123456789").await;
        file.read_exact(&mut [0; 2]).await.unwrap();
        file.write_at(4, "xy").await.unwrap();
        assert_eq!(file.read_at(3, 4).await.unwrap(), b"3xy6");
        assert_eq!(file.read_at(8, usize::MAX).await.unwrap(), b"89");
        assert_eq!(file.read_at(10, 5).await.unwrap(), b"");
        assert_eq!(rest(&mut file).await, "23xy6789");
    });
}

#[test]
fn large_reads_and_writes_are_whole() {
    run_async(|| async {
        let (bytes, (mut file, _path)) = (noise(5_000_001), holding("").await);
        file.write_all(&bytes).await.unwrap();
        assert!(file.read_at(1, 4_000_000).await.unwrap() == bytes[1..4_000_001]);
        assert_eq!(file.seek(SeekFrom::Start(0)).await.unwrap(), 0);
        let mut streamed = Vec::new();
        file.read_to_end(&mut streamed).await.unwrap();
        assert!(streamed == bytes);
    });
}

#[test]
fn writes_keep_their_order_and_outlive_the_file() {
    let path = NamedTempFile::new().unwrap();
    phaseloop::run(|| {
        File::create(&path).on_done(|file| {
            let mut file = file.unwrap();
            for line in 0..500 {
                file.send(format!("{line:03}\n"));
                file.write_at(0, format!("{line:03}"));
            }
        });
    })
    .unwrap();
    let expected: String = [499].into_iter().chain(1..500).map(|n| format!("{n:03}\n")).collect();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
}

#[test]
fn a_reported_write_needs_no_flush() {
    run_async(|| async {
        let (mut file, path) = holding("").await;
        for size in 1..=50 {
            file.write_all(b"x").await.unwrap();
            assert_eq!(std::fs::metadata(&path).unwrap().len(), size);
        }
    });
}

#[test]
#[cfg(target_os = "linux")] // It needs `/dev/full`.
fn a_full_disk_fails_the_write_itself() {
    run_async(|| async {
        let mut file = File::create("/dev/full").await.unwrap();
        let results =
            [file.write_all(b"x").await, file.send("x").await, file.write_at(0, "x").await];
        for error in results.map(Result::unwrap_err) {
            assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
            assert!(error.to_string().starts_with("cannot write '/dev/full'"), "{error}");
        }
    });
}

#[test]
fn an_abandoned_read_loses_nothing() {
    run_async(|| async {
        let (mut file, path) = holding("0123456789").await;
        let mut two = [0; 2];
        assert!(poll_once(file.read(&mut [0; 8])).await.is_none());
        file.read_exact(&mut two).await.unwrap();
        assert_eq!(&two, b"01");
        file.write_all(b"x").await.unwrap();
        assert!(poll_once(file.read(&mut [0; 8])).await.is_none());
        file.send("y").await.unwrap();
        assert!(poll_once(file.read(&mut [0; 8])).await.is_none());
        assert_eq!(file.seek(SeekFrom::Current(1)).await.unwrap(), 5);
        assert_eq!(rest(&mut file).await, "56789");
        assert_eq!(std::fs::read(path).unwrap(), b"01xy456789");
    });
}

#[test]
fn an_abandoned_write_or_seek_is_not_taken_for_the_next() {
    run_async(|| async {
        let (mut file, _path) = holding("").await;
        assert!(poll_once(file.write(b"given up, ")).await.is_none());
        assert_eq!(file.write(b"next").await.unwrap(), 4);
        assert!(poll_once(file.seek(SeekFrom::Start(3))).await.is_none());
        assert_eq!(file.seek(SeekFrom::Start(0)).await.unwrap(), 0);
        assert_eq!(rest(&mut file).await, "given up, next");
    });
}

#[test]
#[cfg(target_os = "linux")] // It needs Unix's modes, and `/proc`.
fn length_permissions_times_sync_and_close() {
    use std::fs::{FileTimes, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::time::UNIX_EPOCH;
    run_async(|| async {
        let (file, path) = holding("0123456789").await;
        let changes = [
            file.set_len(4),
            file.set_permissions(Permissions::from_mode(0o604)),
            file.set_times(FileTimes::new().set_modified(UNIX_EPOCH)),
            file.sync_data(),
            file.sync_all(),
        ];
        let (metadata, closed) = (file.metadata(), file.close());
        let metadata = metadata.await.unwrap();
        assert_eq!((metadata.len(), metadata.mode() & 0o777, metadata.mtime()), (4, 0o604, 0));
        for request in changes.into_iter().chain([closed]) {
            request.await.unwrap();
        }
        let open = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
        let copies = open.filter(|fd| fd.path().read_link().is_ok_and(|to| to == path.path()));
        assert_eq!(copies.count(), 1, "only the temporary file's own is left");
    });
}

#[test]
fn what_is_awaited_is_send() {
    fn is_send<T: Send + Sync>() {}
    is_send::<File>();
    is_send::<phaseloop::Request<File>>();
    is_send::<phaseloop::fs::Changes>();
    is_send::<phaseloop::process::Child>();
    is_send::<phaseloop::signal::Signals>();
    is_send::<phaseloop::stdio::Input>();
    is_send::<phaseloop::stdio::Output>();
}

#[test]
fn a_retried_write_takes_place_once_however_it_is_cut() {
    run_async(|| async {
        for (piece, flushes) in [(1, false), (4, false), (6, true), (4, true), (9, false)] {
            let (mut file, path) = holding("").await;
            assert!(poll_once(file.write(b"abcdef")).await.is_none());
            if flushes {
                file.flush().await.unwrap();
            }
            for piece in b"abcdefabc".chunks(piece) {
                file.write_all(piece).await.unwrap();
            }
            assert_eq!(std::fs::read(path).unwrap(), b"abcdefabc", "{piece} {flushes}");
        }
    });
}

#[test]
fn after_a_seek_the_same_bytes_are_a_new_write() {
    run_async(|| async {
        let (mut file, path) = holding("......").await;
        assert!(poll_once(file.write(b"ab")).await.is_none());
        file.seek(SeekFrom::Start(4)).await.unwrap();
        file.write_all(b"ab").await.unwrap();
        assert_eq!(std::fs::read(path).unwrap(), b"ab..ab");
    });
}

#[test]
fn a_file_from_std_keeps_its_position_and_explains_its_errors() {
    run_async(|| async {
        let mut opened = std::fs::File::open("Cargo.toml").unwrap();
        std::io::Seek::seek(&mut opened, SeekFrom::Start(1)).unwrap();
        let mut file = File::from_std(opened);
        assert!(rest(&mut file).await.starts_with("package]"));
        let error = file.send("x").await.unwrap_err();
        assert!(error.to_string().starts_with("cannot write the file: "), "{error}");
    });
}

#[cfg(feature = "tokio-io")]
#[test]
fn tokios_traits_write_seek_and_read() {
    use std::future::poll_fn;
    use std::pin::Pin;
    use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
    run_async(|| async {
        let (mut file, _path) = holding("").await;
        let mut file = Pin::new(&mut file);
        assert_eq!(poll_fn(|cx| file.as_mut().poll_write(cx, b"0123456789")).await.unwrap(), 10);
        poll_fn(|cx| file.as_mut().poll_shutdown(cx)).await.unwrap();
        poll_fn(|cx| file.as_mut().poll_complete(cx)).await.unwrap();
        file.as_mut().start_seek(SeekFrom::Current(-4)).unwrap();
        assert_eq!(poll_fn(|cx| file.as_mut().poll_complete(cx)).await.unwrap(), 6);
        let mut room = [std::mem::MaybeUninit::uninit(); 8];
        let mut buffer = ReadBuf::uninit(&mut room);
        poll_fn(|cx| file.as_mut().poll_read(cx, &mut buffer)).await.unwrap();
        assert_eq!(buffer.filled(), b"6789");
    });
}

#[test]
fn a_streamed_read_follows_earlier_writes_and_lets_the_loop_turn() {
    // Only the first of these can be read from the cache, on most systems.
    let in_memory = cfg!(target_os = "linux").then(|| "/dev/shm".into());
    for folder in [std::env::temp_dir()].into_iter().chain(in_memory) {
        run_async(|| async {
            let mut file = File::from_std(tempfile::tempfile_in(folder).unwrap());
            let mut chunk = [0; 1000];
            for round in 0..100 {
                let (bytes, log) = ([round; 1000], Log::default());
                file.write_at(u64::from(round) * 1000, bytes);
                phaseloop::on_prepare(
                    with!(log => move |hook| (log.push("turned"), hook.clear()).1),
                );
                file.read_exact(&mut chunk).await.unwrap();
                assert!(chunk == bytes && log.take() == ["turned"]);
            }
            assert_eq!(file.read(&mut chunk).await.unwrap(), 0);
        });
    }
}

#[test]
#[cfg(target_os = "linux")] // Only Linux reads from the cache.
fn a_file_that_is_not_in_the_cache_is_streamed_whole() {
    run_async(|| async {
        let (bytes, (mut file, path)) = (noise(3_000_001), holding("").await);
        file.write_at(0, bytes.clone());
        file.sync_all().await.unwrap();
        crate::os::evict_from_cache(path.as_file());
        let mut streamed = Vec::new();
        file.read_to_end(&mut streamed).await.unwrap();
        assert!(streamed == bytes);
    });
}
