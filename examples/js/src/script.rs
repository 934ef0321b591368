//! A script's text, where it came from, and what kind of code it is.

use crate::Failure;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

pub struct Script {
    /// `__filename`.
    pub file: String,
    pub source: String,
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    CommonJs,
    Module,
    /// Neither the name nor a `package.json` says which. As in Node, it is then CommonJS unless it
    /// has syntax that only a module may.
    Ambiguous,
    Json,
    Html,
}

impl Script {
    /// Reads a file, or standard input for `-`.
    pub fn load(path: &Path) -> Result<Self, Failure> {
        Self::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()).into())
    }

    fn read(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes)?;
            let source = text_of(&bytes)?;
            let format = if is_html(&source) { Format::Html } else { Format::Ambiguous };
            return Ok(Script { file: "[stdin]".into(), source, format });
        }
        let (source, file) = (text_of(&fs::read(path)?)?, resolve(&env::current_dir()?, path));
        Ok(Script { source, format: format_of(&file)?, file: file.display().to_string() })
    }
}

/// Whether code that has no file name is a page.
pub fn is_html(code: &str) -> bool {
    code.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}').starts_with('<')
}

fn text_of(bytes: &[u8]) -> io::Result<String> {
    if bytes.contains(&0) {
        return Err(io::Error::other("it has NUL bytes, and a script must be UTF-8 text"));
    }
    Ok(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned())
}

/// `path` from `folder`, with no `.` or `..` left, so that one file has one name.
pub fn resolve(folder: &Path, path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}

fn format_of(file: &Path) -> io::Result<Format> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str().unwrap_or_default() {
        "cjs" => Ok(Format::CommonJs),
        "mjs" => Ok(Format::Module),
        "json" => Ok(Format::Json),
        "html" | "htm" => Ok(Format::Html),
        "ts" | "mts" | "cts" | "tsx" => Err(io::Error::other(
            "it is TypeScript, and phaseloop-js runs only JavaScript: remove the types, and name it .js",
        )),
        _ => format_of_package(&fs::canonicalize(file).unwrap_or_else(|_| file.into())),
    }
}

/// The `type` in the nearest `package.json`.
fn format_of_package(file: &Path) -> io::Result<Format> {
    let mut manifests = file.ancestors().skip(1).map(|folder| folder.join("package.json"));
    let Some(manifest) = manifests.find(|it| it.is_file()) else { return Ok(Format::Ambiguous) };
    let package: serde_json::Value = serde_json::from_str(&text_of(&fs::read(&manifest)?)?)
        .map_err(|error| io::Error::other(format!("{} is invalid: {error}", manifest.display())))?;
    Ok(match package["type"].as_str() {
        Some("module") => Format::Module,
        Some("commonjs") => Format::CommonJs,
        _ => Format::Ambiguous,
    })
}
