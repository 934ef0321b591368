//! The calls that take a path.

use phaseloop::{current_phase, fs};
use std::error::Error;
use std::io::{self, ErrorKind};
use support::{each_profile, noise, run_async, with};

#[test]
fn results_come_by_callback_and_by_promise_in_the_poll_phase() {
    each_profile(|mut runtime, log| {
        let script = with!(log => move || {
            fs::exists("Cargo.toml").on_done(with!(log => move |found| {
                log.push(format!("{} {}", found.unwrap(), current_phase()));
            }));
            fs::exists("no-such-file").promise().then(move |found| log.push(found));
        });
        runtime.run(script).unwrap();
        assert_eq!(log.sorted(), ["false", "true poll"]);
    });
}

#[test]
fn what_is_written_is_read_at_every_size() {
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        #[cfg(target_os = "linux")]
        let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"not utf-8 \xff");
        #[cfg(not(target_os = "linux"))]
        let name = "not ASCII \u{e9}";
        let path = folder.path().join(name);
        for size in [3 << 20, 65_537, 4096, 1, 0] {
            fs::write(&path, noise(size)).await.unwrap();
            assert!(fs::read(&path).await.unwrap() == noise(size), "{size}");
        }
    });
}

#[test]
#[cfg(target_os = "linux")] // It needs `/proc` and a FIFO.
fn read_does_not_trust_the_size() {
    use std::io::Write;
    run_async(|| async {
        // The first says 0 bytes, and the second 4096.
        for path in ["/proc/version", "/sys/devices/system/cpu/possible"] {
            assert_eq!(fs::read(path).await.unwrap(), std::fs::read(path).unwrap());
        }
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        crate::os::make_fifo(&fifo);
        let read = fs::read(&fifo);
        let mut writer = std::fs::File::create(&fifo).unwrap();
        noise(200_000).chunks(1000).for_each(|chunk| writer.write_all(chunk).unwrap());
        drop(writer);
        assert!(read.await.unwrap() == noise(200_000));
    });
}

#[test]
fn writes_to_one_path_keep_their_order() {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..20).map(|name| folder.path().join(name.to_string())).collect();
    phaseloop::run(|| {
        paths.iter().for_each(|path| drop(fs::write(path, "start")));
        for line in 0..50 {
            paths.iter().for_each(|path| drop(fs::append(path, format!(" {line}"))));
        }
    })
    .unwrap();
    let expected = (0..50).fold("start".to_owned(), |text, line| format!("{text} {line}"));
    paths.iter().for_each(|path| assert_eq!(std::fs::read_to_string(path).unwrap(), expected));
}

#[test]
#[cfg(unix)] // It needs Unix's modes and links.
fn folders_links_and_permissions() {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(at("a/b")).await.unwrap();
        fs::create_dir(at("a/empty")).await.unwrap();
        fs::write(at("a/file"), "text").await.unwrap();
        fs::set_permissions(at("a/file"), Permissions::from_mode(0o640)).await.unwrap();
        assert_eq!(fs::copy(at("a/file"), at("copy")).await.unwrap(), 4);
        fs::rename(at("copy"), at("moved")).await.unwrap();
        assert_eq!(fs::metadata(at("moved")).await.unwrap().mode() & 0o777, 0o640);
        fs::hard_link(at("moved"), at("a/hard")).await.unwrap();
        assert_eq!(fs::metadata(at("moved")).await.unwrap().nlink(), 2);
        fs::symlink("../moved", at("a/soft")).await.unwrap();
        assert_eq!(fs::read_link(at("a/soft")).await.unwrap().as_os_str(), "../moved");
        assert_eq!(fs::canonicalize(at("a/b/../soft")).await.unwrap(), at("moved"));
        assert!(fs::symlink_metadata(at("a/soft")).await.unwrap().is_symlink());
        fs::remove_dir(at("a/empty")).await.unwrap();
        fs::remove_file(at("a/file")).await.unwrap();

        let entries = fs::read_dir(at("a")).await.unwrap();
        let names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
        assert_eq!(names, ["b", "hard", "soft"]);
        assert!(entries[0].file_type().is_dir() && entries[2].file_type().is_symlink());
        assert_eq!(entries[1].path(), at("a/hard"));

        fs::remove_dir_all(at("a")).await.unwrap();
        assert!(!fs::exists(at("a")).await.unwrap());
        assert_eq!(fs::read_to_string(at("moved")).await.unwrap(), "text");
    });
}

#[test]
fn a_copy_onto_itself_loses_nothing() {
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "text").await.unwrap();
        // On Windows, a symbolic link needs a privilege.
        let linked =
            if cfg!(unix) { fs::symlink(&file, &link) } else { fs::hard_link(&file, &link) };
        linked.await.unwrap();
        assert_eq!(fs::copy(&file, &link).await.unwrap_err().kind(), ErrorKind::InvalidInput);
        assert_eq!(fs::read(&file).await.unwrap(), b"text");
    });
}

#[test]
fn errors_keep_their_kind_and_name_the_operation_and_the_path() {
    /// `ENOENT`, and `ERROR_FILE_NOT_FOUND` on Windows.
    const NOT_FOUND: i32 = 2;
    #[track_caller]
    fn check<T: std::fmt::Debug>(result: io::Result<T>, kind: ErrorKind, start: &str) {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().starts_with(start), "{error}");
    }
    run_async(|| async {
        let missing = format!("cannot open 'missing': {}", io::Error::from_raw_os_error(NOT_FOUND));
        check(fs::read("missing").await, ErrorKind::NotFound, &missing);
        // Windows does not open a folder as a file at all.
        #[cfg(unix)]
        check(fs::read("src").await, ErrorKind::IsADirectory, "cannot read 'src'");
        check(fs::metadata("missing").await, ErrorKind::NotFound, "cannot stat 'missing'");
        check(fs::metadata("a\0b").await, ErrorKind::InvalidInput, "cannot stat 'a\0b'");
        check(
            fs::read_dir("Cargo.toml").await,
            // Wine names another fault than Windows does.
            if cfg!(wine) { ErrorKind::InvalidFilename } else { ErrorKind::NotADirectory },
            "cannot list 'Cargo.toml'",
        );
        check(fs::rename("no", "go").await, ErrorKind::NotFound, "cannot rename 'no' to 'go'");
        #[cfg(target_os = "linux")]
        check(
            fs::write("/dev/full", "x").await,
            ErrorKind::StorageFull,
            "cannot write '/dev/full'",
        );

        let binary = tempfile::NamedTempFile::new().unwrap();
        fs::write(&binary, [0xff]).await.unwrap();
        check(
            fs::read_to_string(&binary).await,
            ErrorKind::InvalidData,
            &format!("cannot read '{}'", binary.path().display()),
        );

        let error = fs::read("missing").await.unwrap_err();
        let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(cause.raw_os_error(), Some(NOT_FOUND));
    });
}
