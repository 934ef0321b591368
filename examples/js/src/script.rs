//! A script's text, and where it came from.

use crate::Failure;
use std::io::Read;
use std::path::Path;
use std::{env, fs, io};

pub struct Script {
    /// `__filename`.
    pub file: String,
    /// `__dirname`.
    pub directory: String,
    pub source: String,
}

impl Script {
    /// Reads a file, or standard input for `-`.
    pub fn load(path: &Path) -> Result<Self, Failure> {
        Self::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()).into())
    }

    fn read(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        let (file, directory) = if path == Path::new("-") {
            io::stdin().read_to_end(&mut bytes)?;
            ("[stdin]".into(), env::current_dir()?)
        } else {
            bytes = fs::read(path)?;
            let file = std::path::absolute(path)?;
            (file.display().to_string(), file.parent().unwrap_or(&file).to_owned())
        };
        if bytes.contains(&0) {
            return Err(io::Error::other("it has NUL bytes, and a script must be UTF-8 text"));
        }
        let source = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
        Ok(Script { file, directory: directory.display().to_string(), source })
    }

    /// The script as the function of a CommonJS module, with every line where it was.
    pub fn as_function(&self) -> String {
        let comment = if self.source.starts_with("#!") { "//" } else { "" };
        let parameters = "exports, require, module, __filename, __dirname";
        format!("(function ({parameters}) {{{comment}{}\n}})", self.source)
    }
}
