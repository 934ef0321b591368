//! A watch follows its path through renames and links, or says that it has ended.

use crate::os::exchange;
use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use phaseloop::fs::{self, Changes, Depth};
use phaseloop::{Runtime, Wait, time::timeout, yield_now};
use std::fs::{create_dir, create_dir_all, hard_link, remove_dir, remove_dir_all};
use std::fs::{remove_file, rename, write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use support::{bounded, ms, run_async};
use tempfile::TempDir;

struct Scene(TempDir);

impl Scene {
    fn with(folders: &[&str]) -> Self {
        let scene = Scene(tempfile::tempdir().unwrap());
        folders.iter().for_each(|folder| create_dir_all(scene.at(folder)).unwrap());
        scene
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn watch(&self, name: &str) -> Changes {
        fs::changes(self.at(name), Depth::Recursive).unwrap()
    }

    /// Points `link` at `target` in one step.
    fn swap(&self, link: &str, target: impl AsRef<Path>) {
        symlink(target, self.at("next")).unwrap();
        rename(self.at("next"), self.at(link)).unwrap();
    }

    /// All that has happened so far. The kernel has queued it, so a few turns bring it.
    async fn news(&self, changes: &mut Changes) -> Vec<String> {
        let (mut news, mut quiet_turns) = (Vec::new(), 0);
        while quiet_turns < 4 {
            quiet_turns += 1;
            match poll_once(changes.next()).await {
                None => yield_now().await,
                Some(None) => return [news, vec!["end".to_owned()]].concat(),
                Some(Some(Err(error))) => news.push(format!("{:?}", error.kind())),
                Some(Some(Ok(change))) => {
                    let path = change.path.strip_prefix(&self.0).unwrap();
                    news.push(format!("{:?} {}", change.kind, path.display()));
                    quiet_turns = 0;
                }
            }
        }
        news
    }
}

#[test]
fn a_file_behind_swapped_links_is_followed() {
    run_async(|| async {
        let scene = Scene::with(&["v0"]);
        write(scene.at("v0/conf"), "").unwrap();
        scene.swap("data", "v0");
        scene.swap("conf", "data/conf");
        let mut changes = scene.watch("conf");
        for (old, new) in [("v0", "v1"), ("v1", "v2")] {
            create_dir(scene.at(new)).unwrap();
            write(scene.at(new).join("conf"), "").unwrap();
            scene.swap("data", scene.at(new));
            remove_dir_all(scene.at(old)).unwrap();
            assert_eq!(scene.news(&mut changes).await, ["Created conf"]);
            write(scene.at("conf"), "edited").unwrap();
            assert_eq!(scene.news(&mut changes).await, ["Modified conf"]);
        }
        scene.swap("data", "data");
        assert_eq!(scene.news(&mut changes).await, ["Removed conf"]);
        scene.swap("data", "v2/../v2/.");
        assert_eq!(scene.news(&mut changes).await, ["Created conf"]);
    });
}

#[test]
fn a_file_is_heard_by_any_name_and_awaited_until_its_folder_goes() {
    run_async(|| async {
        let scene = Scene::with(&["in", "out"]);
        write(scene.at("out/file"), "").unwrap();
        hard_link(scene.at("out/file"), scene.at("in/file")).unwrap();
        let mut changes = scene.watch("in/file");
        write(scene.at("out/file"), "by its other name").unwrap();
        assert_eq!(scene.news(&mut changes).await, ["Modified in/file"]);
        remove_file(scene.at("in/file")).unwrap();
        assert_eq!(scene.news(&mut changes).await, ["Removed in/file"]);
        write(scene.at("out/file"), "no longer ours").unwrap();
        write(scene.at("in/file"), "back").unwrap();
        assert_eq!(scene.news(&mut changes).await, ["Created in/file", "Modified in/file"]);
        exchange(&scene.at("out/file"), &scene.at("in/file"));
        assert_eq!(scene.news(&mut changes).await.last().unwrap(), "Created in/file");
        remove_dir_all(scene.at("in")).unwrap();
        assert_eq!(scene.news(&mut changes).await, ["Removed in/file", "NotFound", "end"]);
    });
}

#[test]
fn a_folder_behind_a_swapped_link_is_followed() {
    run_async(|| async {
        let scene = Scene::with(&["one/old", "two/new"]);
        scene.swap("current", "one");
        let mut changes = scene.watch("current");
        scene.swap("current", "two");
        assert_eq!(scene.news(&mut changes).await, ["Created current", "Created current/new"]);
        create_dir(scene.at("one/old/unseen")).unwrap();
        create_dir(scene.at("two/new/seen")).unwrap();
        assert_eq!(scene.news(&mut changes).await, ["Created current/new/seen"]);
    });
}

#[test]
fn a_watch_ends_aloud_when_a_folder_above_it_is_renamed() {
    run_async(|| async {
        let scene = Scene::with(&["a/b/c"]);
        let mut changes = scene.watch("a/b/c");
        rename(scene.at("a"), scene.at("z")).unwrap();
        assert_eq!(scene.news(&mut changes).await, ["NotFound", "end"]);
    });
}

#[test]
fn a_folder_that_is_removed_while_in_use_is_noticed() {
    run_async(|| async {
        let scene = Scene::with(&["dist"]);
        let mut changes = scene.watch("dist");
        let _in_use = std::fs::File::open(scene.at("dist")).unwrap();
        remove_dir(scene.at("dist")).unwrap();
        create_dir_all(scene.at("dist/page")).unwrap();
        assert_eq!(scene.news(&mut changes).await, ["Created dist", "Created dist/page"]);
        let _in_use = std::fs::File::open(scene.at("dist")).unwrap();
        remove_dir_all(scene.at("dist")).unwrap();
        assert_eq!(scene.news(&mut changes).await, ["Removed dist/page", "NotFound", "end"]);
    });
}

#[test]
fn folders_that_are_exchanged_or_renamed_in_haste_stay_watched() {
    run_async(|| async {
        let scene = Scene::with(&["t/a/in-a", "t/b/in-b", "t/c/in-c", "t/empty", "t/d/in-d"]);
        let mut changes = scene.watch("t");
        exchange(&scene.at("t/a"), &scene.at("t/b"));
        create_dir(scene.at("t/new")).unwrap();
        rename(scene.at("t/c"), scene.at("t/new/c")).unwrap();
        rename(scene.at("t/d"), scene.at("t/e")).unwrap();
        rename(scene.at("t/e"), scene.at("t/empty")).unwrap();
        scene.news(&mut changes).await;
        for folder in ["t/a/in-b", "t/b/in-a", "t/new/c/in-c", "t/empty/in-d"] {
            create_dir(scene.at(folder).join("x")).unwrap();
            assert_eq!(scene.news(&mut changes).await, [format!("Created {folder}/x")]);
        }
    });
}

#[test]
fn a_recv_that_is_given_up_frees_the_loop() {
    bounded(|| {
        let (scene, mut runtime) = (Scene::with(&["t"]), Runtime::builder().build().unwrap());
        let mut changes = scene.watch("t");
        assert!(runtime.block_on(timeout(ms(1), changes.recv())).unwrap().is_err());
        assert!(!runtime.turn(Wait::No).unwrap());
    });
}

/// Gives the folder more events than the kernel queues: writes, and names that come and go.
fn flood(scene: &Scene) {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    for _ in 0..limit.trim().parse::<usize>().unwrap() / 2 + 100 {
        write(scene.at("neighbour"), ".").unwrap();
        remove_file(scene.at("neighbour")).unwrap();
    }
}

#[test]
fn busy_neighbours_are_no_change_and_hide_none() {
    run_async(|| async {
        let scene = Scene::with(&["site/pages"]);
        let files = ["conf", "site/pages/index"];
        files.iter().for_each(|name| write(scene.at(name), "").unwrap());
        let mut watches = ["conf", "site"].map(|name| (name, scene.watch(name)));
        flood(&scene);
        for (name, changes) in &mut watches {
            assert_eq!(scene.news(changes).await, [""; 0], "{name}");
        }
        flood(&scene);
        files.iter().for_each(|name| write(scene.at(name), "edited").unwrap());
        for (name, changes) in &mut watches {
            assert_eq!(scene.news(changes).await, [format!("Overflow {name}")]);
        }
    });
}
