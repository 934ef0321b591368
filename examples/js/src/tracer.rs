//! Gives a trace the script's names, lines and output in place of the host's.

use crate::host::{HOST, Setup};
use crate::native::Native;
use phaseloop::inspect::{Label, Recorder};
use rquickjs::Result;
use rquickjs::function::Opt;
use std::cell::Cell;
use std::path::Path;

pub struct Tracer {
    recorder: Option<Recorder>,
    /// The script's name without its folder, which would crowd every row.
    file: String,
    /// Whether the running callback has these yet. What it calls in turn must not replace them.
    has_name: Cell<bool>,
    has_line: Cell<bool>,
}

pub fn define(native: &Native) -> Result<()> {
    native.function("labelNext", |name: String, line: Opt<Option<u32>>| {
        HOST.with(|host| host.tracer.label_next(&name, line.0.flatten()));
    })?;
    native.function("labelRunning", |name: String, line: Option<u32>| {
        HOST.with(|host| host.tracer.label_running(Some(name), line));
    })?;
    native.function("noteLine", |line: u32| {
        HOST.with(|host| host.tracer.label_running(None, Some(line)));
    })
}

impl Tracer {
    pub fn new(Setup { script, recorder, .. }: &Setup) -> Self {
        let file = Path::new(&script.file).file_name().unwrap_or_default().display().to_string();
        if let Some(recorder) = recorder {
            recorder.add_source(&file, &script.source);
        }
        Tracer { recorder: recorder.clone(), file, has_name: false.into(), has_line: false.into() }
    }

    pub fn begin_callback(&self) {
        self.has_name.set(false);
        self.has_line.set(false);
    }

    pub fn label_next(&self, name: &str, line: Option<u32>) {
        if let Some(recorder) = &self.recorder {
            recorder.label_next(self.placed(name.into(), line));
        }
    }

    pub fn log(&self, text: &str) {
        if let Some(recorder) = &self.recorder {
            text.lines().for_each(|line| recorder.log(line));
        }
    }

    fn label_running(&self, name: Option<String>, line: Option<u32>) {
        let name = name.filter(|_| !self.has_name.replace(true));
        let line = line.filter(|_| !self.has_line.replace(true));
        if let Some(recorder) = &self.recorder {
            recorder.label_running(self.placed(name.map(Label::from).unwrap_or_default(), line));
        }
    }

    fn placed(&self, label: Label, line: Option<u32>) -> Label {
        match line {
            Some(line) => label.at(&self.file, line),
            None => label,
        }
    }
}
