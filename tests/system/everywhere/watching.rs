//! Watching. Systems merge and repeat changes in their own ways, so each test awaits one among others.

use phaseloop::current_phase;
use phaseloop::fs::{self, ChangeKind, ChangeKind::*, Changes, Depth};
use std::fs::{create_dir, remove_dir_all, remove_file, rename, write};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use support::{each_profile, run_async, with};

/// Returns the paths of the changes that came before it.
async fn hear(changes: &mut Changes, kind: ChangeKind, path: &Path) -> Vec<PathBuf> {
    let mut before = Vec::new();
    loop {
        let change = changes.recv().await.unwrap();
        if (change.kind, &*change.path) == (kind, path) {
            return before;
        }
        before.push(change.path);
    }
}

#[test]
fn a_file_in_a_subfolder_is_created_modified_renamed_and_removed() {
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        let [sub, old, new] = ["sub", "sub/old", "sub/new"].map(|name| folder.path().join(name));
        // Wine watches only those subfolders that it has seen appear.
        if !cfg!(wine) {
            create_dir(&sub).unwrap();
        }
        let mut changes = fs::changes(&folder, Depth::Recursive).unwrap();
        if cfg!(wine) {
            create_dir(&sub).unwrap();
            hear(&mut changes, Created, &sub).await;
        }
        write(&old, "").unwrap();
        hear(&mut changes, Created, &old).await;
        write(&old, "text").unwrap();
        hear(&mut changes, Modified, &old).await;
        rename(&old, &new).unwrap();
        hear(&mut changes, Removed, &old).await;
        hear(&mut changes, Created, &new).await;
        remove_file(&new).unwrap();
        hear(&mut changes, Removed, &new).await;
    });
}

#[test]
fn a_shallow_watch_hears_neither_subfolders_nor_neighbours() {
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        std::fs::create_dir_all(at("top/sub")).unwrap();
        let mut changes = fs::changes(at("top"), Depth::Shallow).unwrap();
        ["top/sub/deep", "beside", "top/marker"]
            .map(at)
            .iter()
            .for_each(|it| write(it, "").unwrap());
        let before = hear(&mut changes, Created, &at("top/marker")).await;
        assert!(before.iter().all(|path| *path == at("top/sub")), "{before:?}");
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
            assert!(!hear(&mut changes, Created, &file).await.contains(&draft));
        }
    });
}

#[test]
fn a_missing_folder_is_an_error() {
    let error = fs::changes("missing", Depth::Shallow).unwrap_err();
    assert!(error.to_string().starts_with("cannot watch 'missing': "), "{error}");
}

fn assert_watch_ends(take_away: fn(&Path)) {
    run_async(async move || {
        let above = tempfile::tempdir().unwrap();
        let folder = above.path().join("folder");
        create_dir(&folder).unwrap();
        let mut changes = fs::changes(&folder, Depth::Recursive).unwrap();
        take_away(&folder);
        while !changes.recv().await.is_err_and(|error| error.kind() == ErrorKind::NotFound) {}
    });
}

#[test]
fn a_folder_that_is_moved_ends_its_watch() {
    assert_watch_ends(|folder| rename(folder, folder.with_file_name("moved")).unwrap());
}

#[test]
#[cfg_attr(wine, ignore = "Wine puts off removing a folder for as long as it is watched")]
fn a_folder_that_is_removed_ends_its_watch() {
    assert_watch_ends(|folder| remove_dir_all(folder).unwrap());
}

#[test]
fn a_callback_runs_in_the_poll_phase_until_close() {
    each_profile(|mut runtime, log| {
        let folder = tempfile::tempdir().unwrap();
        let on_change = with!(log => move |watch: &fs::Watch, _| {
            log.push(current_phase());
            watch.close();
        });
        runtime.enter(|| fs::watch(&folder, Depth::Shallow, on_change).unwrap()).unwrap();
        ["a", "b"].iter().for_each(|name| create_dir(folder.path().join(name)).unwrap());
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["poll"]);
    });
}
