//! The manual holds together: its snippets are compiled, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The README and each page under `docs/`, by its path from the root.
fn pages() -> Vec<(PathBuf, String)> {
    let names = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let paths = names.map(|name| Path::new("docs").join(name)).chain(["README.md".into()]);
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    paths
        .filter(is_page)
        .map(|path| (path.clone(), fs::read_to_string(root().join(path)).unwrap()))
        .collect()
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let crate_root = fs::read_to_string(root().join("src/lib.rs")).unwrap();
    for (path, _) in pages().iter().filter(|(_, text)| text.contains("```rust")) {
        let include = format!("include_str!(\"../{}\")", path.display());
        assert!(crate_root.contains(&include), "src/lib.rs lacks {include}");
    }
}

#[test]
fn every_relative_link_leads_to_a_file() {
    for (path, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                root().join(&path).with_file_name("").join(target).exists(),
                "{path:?} links to {target}"
            );
        }
    }
}
