//! A call stack as a script's author knows it: the script's own functions, without the library's.

use super::Place;
use super::call_lines::{Call, Clues, call_at};
use crate::host::Host;
use crate::modules::LIBRARY_PREFIX;
use crate::stacks::{Frame, MOST_FRAMES, Role};
use phaseloop::inspect::Label;
use rquickjs::{Array, Ctx, Result};

pub const ANONYMOUS: &str = "(anonymous)";

/// QuickJS's name for the file of code in `eval` or `new Function`.
const EVAL_FILE: &str = "<input>";

#[derive(Default)]
pub struct CallStack {
    /// Innermost first.
    frames: Vec<ScriptFrame>,
    /// What the innermost is calling.
    callee: Option<Callee>,
    /// Whether there may be frames beneath these.
    is_cut: bool,
}

pub struct ScriptFrame {
    pub name: String,
    pub is_top_level: bool,
    /// `None` in code that has no file.
    place: Option<Place>,
    label: Label,
}

struct Callee {
    /// The function's own name.
    name: Option<String>,
    /// The call as the script has it, such as `port.close`, if it is certain which call that is.
    written: Option<String>,
    is_built_in: bool,
}

/// A loop makes the same few calls over and over, so each is looked for once.
fn call_of(host: &Host, file: &str, frame: &Frame, callee: Option<String>) -> Call {
    let clues = Clues { row: frame.point().row, function_row: frame.function_row, callee };
    let mut known = host.tracer.calls.borrow_mut();
    let call = known.entry((file.into(), clues)).or_insert_with_key(|(_, clues)| {
        host.code.read(file, frame.point(), |code| call_at(code, clues)).unwrap_or_default()
    });
    call.clone()
}

impl CallStack {
    /// The running code's. `name` is the library's name for the function that the script has called.
    /// `None` if nothing is being recorded.
    pub fn here(host: &Host, ctx: &Ctx, name: Option<&str>) -> Option<Self> {
        host.tracer.recording()?;
        let unknown = || CallStack { is_cut: true, ..CallStack::default() };
        // This fails if the stack or the heap is used up.
        let frames = host.stacks.frames(ctx).inspect_err(|_| drop(ctx.catch()));
        Some(frames.ok().flatten().map_or_else(unknown, |frames| Self::of(host, &frames, name)))
    }

    pub fn of_error(host: &Host, sites: &Array) -> Result<Self> {
        Frame::all_of(sites).map(|frames| Self::of(host, &frames, None))
    }

    fn of(host: &Host, frames: &[Frame], name: Option<&str>) -> Self {
        let mut stack = CallStack { is_cut: frames.len() == MOST_FRAMES, ..CallStack::default() };
        for (index, frame) in frames.iter().enumerate() {
            let Some(file) = frame.file.as_deref() else { continue };
            let is_stand_in =
                frame.role == Role::Module && host.tracer.stand_ins.borrow().contains(file);
            let has_source = host.tracer.file_name(file).is_some();
            if !(has_source || file == EVAL_FILE) || is_stand_in || frame.role == Role::Parser {
                continue;
            }
            let above = index.checked_sub(1).map(|above| &frames[above]);
            let is_ours =
                |it: &Frame| it.file.as_ref().is_some_and(|it| it.starts_with(LIBRARY_PREFIX));
            // Many of the library's functions have no name of their own.
            let given = name.filter(|_| stack.frames.is_empty() && above.is_some_and(is_ours));
            let callee =
                above.and_then(|it| it.name.as_deref()).or_else(|| given?.rsplit('.').next());
            // A loop resumes a generator with no frame for its `next`.
            let callee = if above.is_some_and(|it| it.is_generator) {
                Some("[Symbol.iterator]")
            } else {
                callee
            };
            let callee = callee.or(above.map(|_| "")).map(String::from);
            let Call { line, written } = call_of(host, file, frame, callee);
            if let Some(above) = above.filter(|_| stack.frames.is_empty()) {
                let is_built_in = above.file.is_none();
                stack.callee = Some(Callee { name: above.name.clone(), written, is_built_in });
            }
            let name = match frame.role {
                Role::Function => frame.name.as_deref().unwrap_or(ANONYMOUS),
                _ if has_source => "(script)",
                _ => "(eval)",
            };
            let place = has_source.then(|| Place(Some(file.into()), line.unwrap_or(0)));
            let label =
                if has_source { host.tracer.placed(name, place.clone()) } else { name.into() };
            let is_top_level = frame.role != Role::Function;
            stack.frames.push(ScriptFrame { name: name.into(), is_top_level, place, label });
        }
        stack
    }

    pub fn has_script(&self) -> bool {
        !self.frames.is_empty()
    }

    /// Whether it is certain that none of the script's code is running.
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && !self.is_cut
    }

    pub fn top(&self) -> Option<&ScriptFrame> {
        self.frames.first()
    }

    pub fn bottom(&self) -> Option<&ScriptFrame> {
        self.frames.last().filter(|_| !self.is_cut)
    }

    /// Where the innermost function stands.
    pub fn place(&self) -> Option<Place> {
        self.top()?.place.clone()
    }

    /// The innermost function is at `line`, and calls nothing that the script has written.
    pub fn stop_at(&mut self, host: &Host, line: u32) {
        self.callee = None;
        if let Some(ScriptFrame { name, place: Some(place), label, .. }) = self.frames.first_mut() {
            place.1 = line;
            *label = host.tracer.placed(name.as_str(), Some(place.clone()));
        }
    }

    /// The name of the function that the script has called.
    pub fn callee_name(&self) -> Option<&str> {
        self.callee.as_ref()?.name.as_deref()
    }

    /// The script's call as it is written.
    pub fn written(&self) -> Option<&str> {
        self.callee.as_ref()?.written.as_deref()
    }

    /// That, unless a built-in function has made the call that matters, as in `forEach(console.log)`.
    pub fn title(&self) -> Option<&str> {
        self.written().filter(|_| self.callee.as_ref().is_some_and(|it| !it.is_built_in))
    }

    /// The frames to show, innermost first.
    pub fn labels(&self) -> Vec<Label> {
        let frames = self.frames.iter().map(|frame| frame.label.clone());
        let unknown = self.is_cut.then(Label::default);
        self.written().map(Label::from).into_iter().chain(frames).chain(unknown).collect()
    }
}
