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

fn relative_links(page: &str) -> impl Iterator<Item = &str> {
    let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    links.filter(|link| !link.contains("://"))
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let crate_root = fs::read_to_string(root().join("src/lib.rs")).unwrap();
    for (path, _) in pages().iter().filter(|(_, text)| text.contains("```rust")) {
        let include = format!("include_str!(\"../{}\")", path.display()).replace('\\', "/");
        assert!(crate_root.contains(&include), "src/lib.rs lacks {include}");
    }
}

#[test]
fn every_relative_link_leads_to_a_file() {
    for (path, text) in pages() {
        for target in relative_links(&text).filter_map(|link| link.split('#').next()) {
            assert!(
                root().join(&path).with_file_name("").join(target).exists(),
                "{path:?} links to {target}"
            );
        }
    }
}

#[test]
fn every_link_to_a_section_finds_its_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    for (path, text) in pages() {
        for (file, section) in relative_links(&text).filter_map(|link| link.split_once('#')) {
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let page = fs::read_to_string(root().join(target)).unwrap_or_default();
            let mut headings = page.lines().filter(|line| line.starts_with('#'));
            assert!(headings.any(|it| anchor(it) == section), "{path:?} links to {file}#{section}");
        }
    }
}

#[test]
fn a_reader_who_comes_from_node_is_led_to_the_channels() {
    let page = fs::read_to_string(root().join("docs/node-and-libuv.md")).unwrap();
    assert!(relative_links(&page).any(|link| link == "ecosystem.md#channels-and-locks"));
}
