//! From addresses to functions and lines, and which of those are the program's own.
//!
//! A frame is told by its file: Rust's library, cargo's downloads and this crate are libraries, and
//! all other Rust is the program. A frame with no file is told by the crate in its function's name.
//!
//! Debug information has the paths of the machine that built the program. To shorten them, the
//! monitor keeps the stack of the call that started it. That shows where this crate's source lay and,
//! beside the caller's short path from `#[track_caller]`, where the program's did.

use super::sys::{self, Addresses, MAX_DEPTH};
use foldhash::HashMap;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// The file of `MonitorBuilder::listen`, within this crate.
const LISTEN_FILE: &str = "src/inspect/monitor/mod.rs";

/// What stands in the path of a library's file, and how many folders then come before its name.
const LIBRARY_FOLDERS: [(&str, usize); 6] = [
    ("/rustc/", 2),
    ("/rustlib/src/rust/library/", 0),
    ("/rust/deps/", 0),
    ("/registry/src/", 1),
    ("/git/checkouts/", 0),
    ("/vendor/", 0),
];

pub(super) struct Symbols {
    /// The stack of the call that started the monitor, and that call's place.
    start: (Addresses, &'static Location<'static>),
    layout: OnceLock<Layout>,
    /// An address has several frames if functions were inlined there.
    known: Mutex<HashMap<usize, Vec<Arc<Frame>>>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Stack {
    /// Innermost first.
    pub frames: Vec<Arc<Frame>>,
    /// Whether the program has line tables. Without them, its inlined functions have no frames.
    pub has_lines: bool,
}

/// One call of a function. It prints as `function at file.rs:LINE`, without what is not known.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub function: Option<String>,
    /// `file.rs:LINE`, if the build has line tables.
    pub place: Option<String>,
    pub owner: Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Program,
    /// This crate.
    Runtime,
    /// `core` and `alloc`, whose adapters stand between any two functions that matter.
    Core,
    Library,
}

/// A frame as the debug information has it.
#[derive(Default)]
struct Symbol {
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

/// Where the sources lay when the program was built.
#[derive(Default)]
struct Layout {
    program_folder: Option<String>,
    /// `listen` is generic, so it is compiled with the program, and has lines if the program has.
    runtime_folder: Option<String>,
    program_crate: Option<String>,
}

impl Symbols {
    /// This only keeps some addresses. No debug information is read until a stack is asked for.
    pub fn new(caller: &'static Location<'static>) -> Self {
        let (layout, known) = Default::default();
        Symbols { start: (sys::own_stack(0..usize::MAX), caller), layout, known }
    }

    /// The stack of a loop's thread, without the code that started the loop.
    pub fn of_thread(&self, addresses: &[usize]) -> Stack {
        let Stack { mut frames, has_lines } = self.whole(addresses);
        // That code is in every stack, and must not be blamed when a library holds the loop.
        if addresses.len() < MAX_DEPTH
            && let Some(run) = frames.iter().rposition(|frame| frame.owner == Owner::Runtime)
        {
            frames.truncate(run);
        }
        Stack { frames, has_lines }
    }

    /// The stack of a waker's clone, without the frames that took it.
    pub fn of_wait(&self, addresses: &[usize]) -> Stack {
        let Stack { mut frames, has_lines } = self.whole(addresses);
        let is_of_clone = |frame: &&Arc<Frame>| {
            frame.owner == Owner::Core
                || frame.owner == Owner::Runtime && frame.to_string().contains("probe")
        };
        frames.drain(..frames.iter().take_while(is_of_clone).count());
        Stack { frames, has_lines }
    }

    /// The first call reads the debug information, which can take seconds.
    fn whole(&self, addresses: &[usize]) -> Stack {
        let layout = self.layout.get_or_init(|| {
            let symbols = self.start.0.iter().flat_map(|&address| look_up(address));
            Layout::find(&Vec::from_iter(symbols), &self.start.1.file().replace('\\', "/"))
        });
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut frames = Vec::new();
        for &address in addresses {
            let describe = |symbol| Arc::new(layout.describe(symbol));
            let find = || look_up(address).into_iter().map(describe).collect();
            frames.extend_from_slice(known.entry(address).or_insert_with(find));
        }
        Stack { frames, has_lines: layout.runtime_folder.is_some() }
    }
}

fn look_up(address: usize) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        symbols.push(Symbol {
            function: symbol
                .name()
                .map(|name| shorten(&format!("{name:#}")))
                .filter(|it| !it.is_empty()),
            file: symbol.filename().map(|file| file.to_string_lossy().replace('\\', "/")),
            line: symbol.lineno().filter(|&line| line > 0),
        });
    });
    if symbols.is_empty() { vec![Symbol::default()] } else { symbols }
}

/// A function's path, without its traits, its type arguments and its closures. With those, a future's
/// name can fill a screen. `<a::B<C> as D>::poll::{{closure}}` becomes `a::B::poll`.
fn shorten(name: &str) -> String {
    let name = name.replace("->", "");
    let (mut path, mut depth, mut kept_depth) =
        (String::new(), 0, i32::from(name.starts_with('<')));
    for (at, c) in name.char_indices() {
        match c {
            '<' | '{' => depth += 1,
            '>' | '}' => (depth, kept_depth) = (depth - 1, kept_depth.min(depth - 1)),
            ' ' if depth == kept_depth && name[at..].starts_with(" as ") => kept_depth = 0,
            _ if depth == kept_depth => path.push(c),
            _ => {}
        }
    }
    Vec::from_iter(path.split("::").filter(|part| !part.is_empty())).join("::")
}

fn crate_of(function: &Option<String>) -> Option<&str> {
    let (path, _) = function.as_ref()?.split_once("::")?;
    path.rsplit(['&', ' ']).next()
}

impl Layout {
    /// `start` is the stack that started the monitor, and `caller` the short path of that call.
    fn find(start: &[Symbol], caller: &str) -> Self {
        let folder_of = |file: &str| {
            let mut folders = start.iter().filter_map(|it| it.file.as_ref()?.strip_suffix(file));
            folders.find(|folder| folder.ends_with('/')).map(str::to_owned)
        };
        let mut crates = start.iter().filter_map(|symbol| crate_of(&symbol.function));
        let is_ours =
            |name: &&str| ["backtrace", "phaseloop", "core", "alloc", "std"].contains(name);
        Layout {
            program_folder: folder_of(caller),
            runtime_folder: folder_of(LISTEN_FILE).map(|folder| folder + "src/"),
            program_crate: crates.find(|name| !is_ours(name)).map(str::to_owned),
        }
    }

    fn describe(&self, symbol: Symbol) -> Frame {
        let (owner, file) = match &symbol.file {
            Some(file) => self.judge_file(file),
            None => (self.judge_crate(crate_of(&symbol.function)), String::new()),
        };
        let place = symbol.line.filter(|_| !file.is_empty()).map(|line| format!("{file}:{line}"));
        Frame { function: symbol.function, place, owner }
    }

    /// Whose file it is, and its short path.
    fn judge_file(&self, file: &str) -> (Owner, String) {
        let within = |folder: &Option<String>| file.strip_prefix(folder.as_deref()?);
        if let Some(rest) = within(&self.runtime_folder) {
            return (Owner::Runtime, format!("phaseloop/src/{rest}"));
        }
        let short = within(&self.program_folder).unwrap_or(file);
        let rooted = format!("/{short}");
        let in_library = LIBRARY_FOLDERS.iter().find_map(|&(mark, folders)| {
            rooted.split_once(mark)?.1.splitn(folders + 1, '/').nth(folders)
        });
        // A program may have a module of its own called `vendor`, but that has no `src` folder.
        match in_library.filter(|rest| rest.contains("/src/")) {
            Some(rest) if rest.starts_with("core/") || rest.starts_with("alloc/") => {
                (Owner::Core, rest.into())
            }
            Some(rest) => (Owner::Library, rest.into()),
            None if short.ends_with(".rs") => (Owner::Program, short.into()),
            None => (Owner::Library, short.into()),
        }
    }

    fn judge_crate(&self, name: Option<&str>) -> Owner {
        match name {
            Some("phaseloop") => Owner::Runtime,
            Some("core" | "alloc") => Owner::Core,
            Some(_) if name == self.program_crate.as_deref() => Owner::Program,
            _ => Owner::Library,
        }
    }
}

impl Stack {
    pub fn program_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().map(|frame| &**frame).filter(|frame| frame.owner == Owner::Program)
    }

    /// The program's innermost frame that has a line or, in a build with no lines, its innermost.
    pub fn line(&self) -> Option<&Frame> {
        let with_line = self.program_frames().find(|frame| frame.place.is_some());
        with_line.or_else(|| self.program_frames().next())
    }

    /// The library's function that the program is in, such as a lock or a sleep.
    pub fn library_call(&self) -> Option<&Frame> {
        self.inside_program_line().next_back()
    }

    /// How far that library had got when it called another. This tells a query that waits for one of
    /// a pool's connections from one that waits for the database.
    pub fn library_exit(&self) -> Option<&Frame> {
        let (call, innermost) = (self.library_call()?, self.inside_program_line().next()?);
        let library = crate_of(&call.function)?;
        let exit = self.inside_program_line().find(|it| crate_of(&it.function) == Some(library))?;
        (exit != innermost && exit.function != call.function).then_some(exit)
    }

    fn inside_program_line(&self) -> impl DoubleEndedIterator<Item = &Frame> {
        let line = self.frames.iter().position(|frame| frame.owner == Owner::Program).unwrap_or(0);
        self.frames[..line].iter().map(|frame| &**frame).filter(|frame| frame.owner != Owner::Core)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.function, &self.place) {
            (Some(function), Some(place)) => write!(f, "{function} at {place}"),
            (Some(known), None) | (None, Some(known)) => f.write_str(known),
            (None, None) => f.write_str("(unknown)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARGO: &str = "/home/u/.cargo/registry/src/index-1";

    fn symbol(function: &str, file: Option<&str>) -> Symbol {
        Symbol { function: Some(shorten(function)), file: file.map(Into::into), line: Some(7) }
    }

    fn built_in(folder: &str) -> Layout {
        let listen = format!("{CARGO}/phaseloop-0.2.0/{LISTEN_FILE}");
        let main = format!("{folder}/src/main.rs");
        let start = [symbol("phaseloop::listen", Some(&listen)), symbol("shop::main", Some(&main))];
        Layout::find(&start, "src/main.rs")
    }

    #[test]
    fn a_file_is_the_programs_unless_it_is_a_librarys_wherever_the_program_was_built() {
        // The last is where `cargo install` builds.
        for folder in ["/srv/shop", "", "/home/u", "/vendor/shop", &format!("{CARGO}/shop-1.0.0")] {
            let cases = [
                (format!("{folder}/src/pay.rs"), Owner::Program, "src/pay.rs"),
                (format!("{folder}/src/vendor/pay.rs"), Owner::Program, "src/vendor/pay.rs"),
                (format!("{folder}/db/src/lib.rs"), Owner::Program, "db/src/lib.rs"),
                (format!("{folder}/vendor/h2/src/lib.rs"), Owner::Library, "h2/src/lib.rs"),
                (format!("{folder}/c/sqlite3.c"), Owner::Library, "c/sqlite3.c"),
                (format!("{CARGO}/h2-0.4.1/src/lib.rs"), Owner::Library, "h2-0.4.1/src/lib.rs"),
                (format!("{CARGO}/phaseloop-0.2.0/src/a.rs"), Owner::Runtime, "phaseloop/src/a.rs"),
                ("/rustc/5980/library/std/src/fs.rs".into(), Owner::Library, "std/src/fs.rs"),
                ("/rustc/5980/library/core/src/pin.rs".into(), Owner::Core, "core/src/pin.rs"),
            ];
            for (file, owner, short) in cases {
                let frame = built_in(folder).describe(symbol("f", Some(&file)));
                assert_eq!(
                    (frame.owner, frame.place),
                    (owner, Some(format!("{short}:7"))),
                    "{file}"
                );
            }
        }
    }

    #[test]
    fn a_name_keeps_only_its_path() {
        let cases = [
            ("<a::B<C<D>> as e::F<G>>::poll::{{closure}}", "a::B::poll"),
            ("a::B<T>::get", "a::B::get"),
            ("a::<impl b::C for D>::get", "a::get"),
            ("<a::B>::get::<fn() -> u8>", "a::B::get"),
            ("poll<fn(a::B) -> c::{async_fn_env#0}>", "poll"),
            ("{async_fn#0}<a::B>", ""),
        ];
        cases.into_iter().for_each(|(name, short)| assert_eq!(shorten(name), short));
    }

    #[test]
    fn without_line_tables_a_frame_is_told_by_its_crate() {
        let names = ["backtrace::trace", "phaseloop::listen", "shop::main", "std::rt::start"];
        let layout = Layout::find(&names.map(|name| symbol(name, None)), "src/main.rs");
        let cases = [
            ("shop::pay::{{closure}}", Owner::Program),
            ("<shop::Cart as core::future::Future>::poll", Owner::Program),
            ("<hyper::Conn<shop::Cart>>::poll", Owner::Library),
            ("phaseloop::spawn", Owner::Runtime),
            ("clock_nanosleep", Owner::Library),
        ];
        for (name, owner) in cases {
            let frame = layout.describe(symbol(name, None));
            assert_eq!((frame.owner, frame.place), (owner, None), "{name}");
        }
    }
}
