//! `fs::watch` and `fs::changes`.

use phaseloop::fs::{self, ChangeKind, Changes, Depth};
use phaseloop::{Wait, current_phase};
use std::fs::{File, create_dir, create_dir_all, remove_dir_all, remove_file, rename, write};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use support::{each_profile, holding, on_drop, run_async, with};
use tempfile::TempDir;

struct Watched {
    folder: TempDir,
    changes: Changes,
}

impl Watched {
    /// It holds the folder `old`.
    fn new(depth: Depth) -> Self {
        let folder = tempfile::tempdir().unwrap();
        create_dir(folder.path().join("old")).unwrap();
        Watched { changes: fs::changes(&folder, depth).unwrap(), folder }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn touch(&self, name: &str) {
        File::create_new(self.at(name)).unwrap();
    }

    /// All changes so far. They come in order, so a marker shows where they end.
    async fn news(&mut self) -> Vec<String> {
        self.touch("marker");
        remove_file(self.at("marker")).unwrap();
        let mut news = Vec::new();
        loop {
            let change = self.changes.recv().await.unwrap();
            let name = change.path.strip_prefix(&self.folder).unwrap().to_str().unwrap();
            match (change.kind, name) {
                (ChangeKind::Removed, "marker") => return news,
                (_, "marker") => {}
                (kind, name) => news.push(format!("{kind:?} {name}")),
            }
        }
    }
}

#[test]
fn a_shallow_watch_sees_only_what_the_folder_holds() {
    run_async(|| async {
        let mut it = Watched::new(Depth::Shallow);
        write(it.at("a"), "text").unwrap();
        it.touch("old/unseen");
        rename(it.at("a"), it.at("b")).unwrap();
        remove_file(it.at("b")).unwrap();
        assert_eq!(
            it.news().await,
            ["Created a", "Modified a", "Removed a", "Created b", "Removed b"]
        );
    });
}

#[test]
fn a_recursive_watch_follows_folders_as_they_come_move_and_go() {
    run_async(|| async {
        let (mut it, outside) = (Watched::new(Depth::Recursive), tempfile::tempdir().unwrap());
        it.touch("old/a");
        create_dir_all(it.at("new/deep")).unwrap();
        it.touch("new/deep/early");
        let found = ["Created old/a", "Created new", "Created new/deep", "Created new/deep/early"];
        assert_eq!(it.news().await, found);

        rename(it.at("new"), it.at("old/moved")).unwrap();
        assert_eq!(it.news().await[..2], ["Removed new", "Created old/moved"]);
        it.touch("old/moved/deep/late");
        assert_eq!(it.news().await, ["Created old/moved/deep/late"]);

        rename(it.at("old"), outside.path().join("gone")).unwrap();
        write(outside.path().join("gone/moved/deep/unseen"), "").unwrap();
        std::os::unix::fs::symlink(&outside, it.at("link")).unwrap();
        assert_eq!(it.news().await, ["Removed old", "Created link"]);
        it.touch("link/unseen");
        assert_eq!(it.news().await, [""; 0]);
    });
}

#[test]
fn a_watched_file_outlasts_saves_by_rename() {
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        let (file, draft) = (folder.path().join("file"), folder.path().join("draft"));
        write(&file, "").unwrap();
        let mut changes = fs::changes(&file, Depth::Shallow).unwrap();
        for _ in 0..3 {
            write(&draft, "new").unwrap();
            rename(&draft, &file).unwrap();
            let change = changes.recv().await.unwrap();
            assert_eq!((change.kind, &change.path), (ChangeKind::Created, &file));
        }
    });
}

#[test]
fn an_overflow_is_reported_and_the_folders_that_it_hid_are_watched() {
    run_async(|| async {
        let mut it = Watched::new(Depth::Recursive);
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        // In turns, because the kernel merges an event with an equal one just before it.
        let files = ["a", "b"].map(|name| File::create(it.at(name)).unwrap());
        for mut file in files.iter().cycle().take(limit.trim().parse().unwrap()) {
            file.write_all(b"x").unwrap();
        }
        create_dir(it.at("hidden")).unwrap();
        while it.changes.recv().await.unwrap().kind != ChangeKind::Overflow {}
        it.touch("hidden/seen");
        assert_eq!(it.news().await, ["Created hidden/seen"]);
    });
}

#[test]
fn a_folder_that_is_missing_or_goes_is_an_error() {
    run_async(|| async {
        let error = fs::changes("missing", Depth::Shallow).unwrap_err();
        assert!(error.to_string().starts_with("cannot watch 'missing': No such"), "{error}");
        let mut it = Watched::new(Depth::Recursive);
        remove_dir_all(&it.folder).unwrap();
        assert_eq!(it.changes.recv().await.unwrap().path, it.at("old"));
        assert_eq!(it.changes.recv().await.unwrap_err().kind(), ErrorKind::NotFound);
    });
}

#[test]
fn callbacks_run_in_the_poll_phase_until_close() {
    each_profile(|mut runtime, log| {
        let folder = tempfile::tempdir().unwrap();
        let on_change = with!(log => move |watch: &fs::Watch, change: std::io::Result<fs::Change>| {
            let name = change.unwrap().path.file_name().unwrap().to_owned();
            log.push(format!("{} {}", name.display(), current_phase()));
            if name == "b" {
                watch.close();
            }
        });
        runtime.enter(|| fs::watch(&folder, Depth::Shallow, on_change).unwrap()).unwrap();
        assert!(runtime.turn(Wait::No).unwrap());
        ["a", "b", "c"].iter().for_each(|name| create_dir(folder.path().join(name)).unwrap());
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["a poll", "b poll"]);
    });
}

#[test]
fn an_unreferenced_watch_lets_the_loop_end_and_goes_with_it() {
    each_profile(|mut runtime, log| {
        let (folder, unrun) = (tempfile::tempdir().unwrap(), holding(on_drop(log.says("dropped"))));
        let watch = runtime.enter(|| fs::watch(&folder, Depth::Shallow, move |_, _| unrun()));
        let watch = watch.unwrap().unwrap();
        runtime.run(|| watch.set_ref(false)).unwrap();
        drop(runtime);
        assert_eq!(log.take(), ["dropped"]);
        watch.close();
    });
}

#[test]
fn a_callback_watch_closes_when_its_folder_has_gone() {
    each_profile(|mut runtime, log| {
        let folder = tempfile::tempdir().unwrap();
        let note = with!(log => move |_: &_, change: std::io::Result<_>| {
            change.err().into_iter().for_each(|error| log.push(format!("{:?}", error.kind())));
        });
        runtime.enter(|| fs::watch(&folder, Depth::Recursive, note)).unwrap().unwrap();
        runtime.run(|| drop(folder)).unwrap();
        assert_eq!(log.take(), ["NotFound"]);
    });
}
