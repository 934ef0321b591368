//! What the page asks for, and how a child process answers it.
//!
//! The child reads `JOB_FILE` in its working folder, and writes `ANSWER_FILE` there. It runs the
//! script in `SCRIPT_FOLDER`, which it makes anew for each run, so no run sees another's files.

use crate::Failure;
use crate::console::{Console, Line, Uncaught};
use crate::dice::Seed;
use crate::explore::{Outcome, Search};
use crate::host::{Pace, Ran, Setup};
use crate::limits::Limits;
use crate::modes::run_once;
use crate::options::{self, DEFAULT_BUDGET, DEFAULT_STALL_MS, DEFAULT_STARTUP_MS, Rules};
use crate::script::{self, Script};
use phaseloop::inspect::Recorder;
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

pub const JOB_FILE: &str = "job.json";
pub const ANSWER_FILE: &str = "answer.json";
pub const SCRIPT_FOLDER: &str = "files";

/// The child keeps these itself, so that it can still give its trace and say why it stopped.
const LIMITS: Limits =
    Limits { seconds: Some(5), callbacks: Some(20_000), heap_mebibytes: 256, are_options: false };

/// How much the page is sent of one run, and of one search.
const MOST_LINES: usize = 2000;
const MOST_ERRORS: usize = 20;
const MOST_ORDERS: usize = 300;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub code: String,
    profile: Rules,
    wants: Wants,
    /// Nested elements, such as `.outer/.inner`.
    #[serde(default)]
    page: String,
    #[serde(default)]
    clicks: Vec<String>,
    /// One of the explorer's schedules, to replay.
    schedule: Option<String>,
    /// Runs that are compared share these three, so that they differ by nothing but their order.
    /// The date is in milliseconds since 1970.
    date: u64,
    seed: Seed,
    #[serde(default)]
    pub pid: u32,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Wants {
    Output,
    Trace,
    Orders,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// The plain run, and then those that a search has found.
    runs: Vec<Run>,
    /// How many more the search has found.
    left_out: usize,
    /// What the search assumed, and whether it was complete.
    summary: Option<String>,
    /// The viewer's HTML.
    trace: Option<String>,
    /// Why there are no runs.
    refusal: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    lines: Vec<Line>,
    /// How many lines follow those, and their hash, by which the page can still compare them.
    more_lines: usize,
    more_hash: String,
    uncaught: Vec<Uncaught>,
    code: u8,
    /// The limit that stopped it.
    stop: Option<String>,
    schedule: Option<String>,
}

impl Answer {
    pub fn refusal(reason: impl ToString) -> Self {
        Answer { refusal: Some(reason.to_string()), ..Answer::default() }
    }
}

/// The child's whole work.
pub fn perform() -> Result<u8, Failure> {
    let home = env::current_dir()?;
    let job: Job = serde_json::from_slice(&fs::read(JOB_FILE)?)?;
    // This fails if the folder exists, so we never empty one that is not ours.
    fs::create_dir(SCRIPT_FOLDER)?;
    let answer = job.answer(&Folder(home.join(SCRIPT_FOLDER))).unwrap_or_else(Answer::refusal);
    fs::write(home.join(ANSWER_FILE), serde_json::to_vec(&answer)?)?;
    Ok(0)
}

impl Job {
    fn answer(&self, folder: &Folder) -> Result<Answer, Failure> {
        let name = if script::is_html(&self.code) { "page.html" } else { "script.js" };
        let renew_folder = || folder.renew(name, &self.code);
        renew_folder()?;
        let setup = self.setup(Script::load(name.as_ref())?)?;
        let timing = self.schedule.as_deref().map(str::parse).transpose()?;
        let ran = run_once(setup.clone(), timing.as_ref(), Console::kept())?;
        let Ran { stop, .. } = &ran;
        let plain =
            Run { stop: stop.as_ref().map(|it| it.to_string()), ..folder.run(Outcome::of(&ran)) };
        let mut answer = Answer { runs: vec![plain], ..Answer::default() };
        answer.trace = setup.recorder.as_ref().map(|it| folder.hide_in(&it.trace().to_html()));

        if self.wants == Wants::Orders && stop.is_none() {
            let search = Search {
                runs: DEFAULT_BUDGET,
                seconds: LIMITS.seconds,
                stall_millis: DEFAULT_STALL_MS,
            };
            let found = search.run(setup, renew_folder)?;
            answer.left_out = found.outcomes.len().saturating_sub(MOST_ORDERS);
            answer.runs.extend(found.outcomes.into_iter().take(MOST_ORDERS).map(
                |(outcome, timing)| Run {
                    schedule: Some(timing.to_string()),
                    ..folder.run(outcome)
                },
            ));
            answer.summary =
                Some(found.summary.unwrap_or_else(|it| folder.hide_in(&it.to_string())));
        }
        Ok(answer)
    }

    fn setup(&self, script: Script) -> Result<Setup, Failure> {
        let element = |selector: &str| {
            options::element(selector.trim())
                .map_err(|advice| format!("Nested elements cannot have “{selector}”: {advice}."))
        };
        let page = self.page.split('/').filter(|it| !it.trim().is_empty()).map(element);
        let page = page.collect::<Result<Vec<_>, _>>()?;
        let is_html = script.format == script::Format::Html;
        if is_html && !page.is_empty() {
            return Err(
                "This code is a page, and has its own elements. Empty Nested elements.".into()
            );
        }
        if !is_html && page.is_empty() && self.profile != Rules::Browser && !self.clicks.is_empty()
        {
            return Err(
                "A click needs a page. Fill in Nested elements, or choose the browser profile."
                    .into(),
            );
        }
        Ok(Setup {
            script: script.into(),
            arguments: Vec::new(),
            profile: self.profile.into(),
            pace: Pace::Virtual,
            startup: Duration::from_millis(DEFAULT_STARTUP_MS.into()),
            page,
            clicks: self.clicks.clone(),
            began: Duration::from_millis(self.date),
            seed: Some(self.seed),
            pid: self.pid,
            recorder: (self.wants == Wants::Trace).then(Recorder::new),
            limits: LIMITS,
        })
    }
}

/// The script's folder, which is also its working folder.
struct Folder(PathBuf);

impl Folder {
    /// Leaves nothing in it but the script.
    fn renew(&self, name: &str, code: &str) -> Result<(), Failure> {
        // Windows does not remove a working folder.
        env::set_current_dir(self.0.parent().unwrap_or(Path::new("..")))?;
        fs::remove_dir_all(&self.0)?;
        fs::create_dir(&self.0)?;
        env::set_current_dir(&self.0)?;
        Ok(fs::write(name, code)?)
    }

    /// The folder's random name would crowd each error, and make equal outputs differ.
    fn hide_in(&self, text: &str) -> String {
        let name = self.0.display().to_string();
        text.replace(&format!("{name}{MAIN_SEPARATOR}"), "").replace(&name, ".")
    }

    fn run(&self, Outcome { mut lines, mut uncaught, code }: Outcome) -> Run {
        uncaught.truncate(MOST_ERRORS);
        let errors = uncaught.iter_mut().map(|error| &mut error.text);
        for text in lines.iter_mut().map(|line| &mut line.text).chain(errors) {
            *text = self.hide_in(text);
        }
        let (more, mut hasher) =
            (lines.split_off(lines.len().min(MOST_LINES)), DefaultHasher::new());
        more.hash(&mut hasher);
        let (more_lines, more_hash) = (more.len(), hasher.finish().to_string());
        Run { lines, more_lines, more_hash, uncaught, code, stop: None, schedule: None }
    }
}
