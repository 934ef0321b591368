//! What a recorder keeps, and its text and JSON forms.

use crate::observed_by;
use phaseloop::browser::Element;
use phaseloop::inspect::{Label, Recorder, Trace};
use phaseloop::observe::{Activity, Event, Kind, Now, Observer};
use phaseloop::{Phase, Promise, next_tick, queue_microtask, spawn, time};
use phaseloop::{set_immediate, set_interval, set_timeout};
use serde_json::Value;
use std::cell::Cell;
use std::rc::Rc;
use support::{ms, with};

pub fn record(recorder: Recorder, main: impl FnOnce(Recorder)) -> Trace {
    observed_by(recorder.clone()).run(|| main(recorder.clone())).unwrap();
    recorder.trace()
}

const CHAIN_LINE: u32 = line!() + 4;

fn chain(recorder: Recorder) {
    recorder.label_next("wait");
    set_timeout(ms(5), move || {
        time::busy(ms(2));
        recorder.log("one\ntwo");
        set_immediate(|| next_tick(|| ()));
    });
}

#[test]
fn each_callback_is_kept_with_its_circumstances() {
    let trace = record(Recorder::new(), chain);
    let rows = trace.callbacks().iter().map(|it| (it.kind(), it.phase(), it.turn(), it.cause()));
    let expected = [
        (Kind::Script, Phase::Script, 0, None),
        (Kind::Timer, Phase::Timers, 1, Some(0)),
        (Kind::Immediate, Phase::Check, 2, Some(1)),
        (Kind::Tick, Phase::Check, 2, Some(2)),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    let timer = &trace.callbacks()[1];
    assert_eq!((timer.name(), timer.label()), ("set_timeout", Some("wait")));
    assert_eq!((timer.file(), timer.line()), (file!(), CHAIN_LINE));
    assert_eq!((timer.began(), timer.ended()), (ms(5), ms(7)));
    assert_eq!(timer.logs(), ["one\ntwo"]);
    assert_eq!((trace.callbacks()[2].label(), trace.dropped()), (None, 0));
}

#[test]
fn a_task_is_caused_by_whatever_woke_it() {
    let trace = record(Recorder::new(), |_| drop(spawn(async { time::sleep(ms(1)).await })));
    let rows = trace.callbacks().iter().map(|it| (it.name(), it.cause()));
    let expected = [("main", None), ("spawn", Some(0)), ("sleep", Some(1)), ("spawn", Some(2))];
    assert_eq!(Vec::from_iter(rows), expected);
}

#[test]
fn a_microtask_inside_a_users_click_is_caused_by_its_listener() {
    let trace = record(Recorder::new(), |_| {
        let button = Element::new();
        button.on("click", |_| queue_microtask(|| queue_microtask(|| ())));
        button.on("click", |_| queue_microtask(|| ()));
        button.dispatch_from_user("click");
    });
    let rows = trace.callbacks().iter().map(|it| (it.name(), it.cause()));
    let expected = [
        ("main", None),
        ("user event", Some(0)),
        ("listener", Some(1)),
        ("queue_microtask", Some(2)),
        ("queue_microtask", Some(3)),
        ("listener", Some(1)),
        ("queue_microtask", Some(5)),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    // An arrow leads to the click and to each microtask. The listeners are drawn inside the click.
    assert_eq!(trace.to_json().matches(r#""ph":"f""#).count(), 4);
}

#[test]
fn an_activity_runs_under_its_label_inside_its_caller() {
    let trace = record(Recorder::new(), |_| {
        let request = Activity::new("GET /");
        next_tick(move || request.run(|| ()));
    });
    let last = &trace.callbacks()[2];
    assert_eq!((last.kind(), last.label(), last.cause()), (Kind::Activity, Some("GET /"), Some(1)));
}

#[test]
fn a_host_gives_labels_and_positions_of_its_own() {
    let trace = record(Recorder::new(), |recorder| {
        recorder.label_running(Label::default().at("a.js", 1));
        recorder.label_next(Label::from("setImmediate").at("a.js", 2));
        set_immediate(with!(recorder => move || recorder.label_running("renamed")));
        Promise::resolve(()).then(with!(recorder => move |()| recorder.label_next("unused")));
        set_timeout(ms(1), || drop(set_immediate(|| ())));
    });
    let rows =
        Vec::from_iter(trace.callbacks().iter().map(|it| (it.label(), it.file(), it.line())));
    assert_eq!((rows[0], rows[2]), ((None, "a.js", 1), (Some("renamed"), "a.js", 2)));
    assert!(rows.iter().all(|row| row.0 != Some("unused")));
}

#[test]
fn a_full_recorder_keeps_the_beginning_and_says_so() {
    let main = |recorder: Recorder| {
        set_interval(ms(1), move |timer| {
            recorder.log(time::elapsed().as_millis());
            Promise::from_async(async { Promise::resolve(()).await });
            (time::elapsed() == ms(5)).then(|| timer.clear());
        });
    };
    let names = |trace: &Trace| Vec::from_iter(trace.callbacks().iter().map(|it| it.name()));
    let whole = record(Recorder::new(), main);
    for limit in 0.. {
        let trace = record(Recorder::with_limit(limit), main);
        assert!(names(&whole).starts_with(&names(&trace)) && trace.callbacks().len() <= limit);
        if trace.dropped() == 0 {
            return assert_eq!(trace.to_string(), whole.to_string());
        }
        let notice = format!("dropped {} later events", trace.dropped());
        assert!(trace.to_string().contains(&notice) && trace.to_json().contains(&notice));
    }
}

#[test]
fn a_long_line_counts_against_the_limit() {
    let trace = record(Recorder::with_limit(100), |recorder| recorder.log("x".repeat(20_000)));
    assert!(trace.callbacks()[0].logs().is_empty() && trace.dropped() > 0);
}

#[test]
fn the_limit_bounds_every_format_whatever_is_recorded() {
    let floods: [fn(&Recorder, usize); 5] = [
        |recorder, _| recorder.write("x"),
        |recorder, number| recorder.label_running(format!("{number:1000}")),
        |recorder, number| recorder.step("call", vec![Label::from(number.to_string()); 60]),
        |recorder, _| recorder.job("job", || ()),
        |recorder, number| {
            recorder.label_next(format!("{number:1000}"));
            next_tick(|| ());
        },
    ];
    let empty_page = Recorder::new().trace().to_html().len();
    for flood in floods {
        let main = |recorder| (0..10_000).for_each(|number| flood(&recorder, number));
        let trace = record(Recorder::with_limit(1000), main);
        assert!(trace.dropped() > 0);
        let sizes =
            [trace.to_html().len() - empty_page, trace.to_json().len(), trace.to_string().len()];
        assert!(sizes.iter().all(|&bytes| bytes < 300 * 1000), "{sizes:?}");
    }
}

#[test]
fn a_line_may_be_written_in_pieces() {
    let trace = record(Recorder::new(), |recorder| {
        ["a", "b\r\n\nc"].into_iter().for_each(|text| recorder.write(text));
        next_tick(move || recorder.write("d\ne"));
    });
    assert_eq!(trace.callbacks()[0].logs(), ["ab", "", "c"]);
    let text = trace.to_string();
    let printed = text.lines().filter_map(|row| row.trim_start().strip_prefix("> "));
    assert_eq!(Vec::from_iter(printed), ["ab", "", "cd", "e"]);
}

#[test]
fn hidden_work_takes_no_room_and_a_callback_that_has_shown_something_stays() {
    let trace = record(Recorder::with_limit(30), |recorder| {
        for _ in 0..100 {
            recorder.label_next(Label::hidden());
            queue_microtask(with!(recorder => move || {
                recorder.job("marker", || recorder.label_running(Label::hidden()));
            }));
        }
        next_tick(with!(recorder => move || recorder.label_running(Label::hidden())));
        next_tick(move || {
            recorder.log("said");
            recorder.label_running(Label::hidden());
        });
    });
    let rows = Vec::from_iter(trace.callbacks().iter().map(|it| (it.name(), it.logs().len())));
    assert_eq!((rows, trace.dropped()), (vec![("main", 0), ("next_tick", 1)], 0));
}

#[test]
fn the_end_of_a_run_is_kept_by_a_full_recorder() {
    let trace = record(Recorder::with_limit(0), |recorder| {
        recorder.fail(Label::from("first").at("a.js", 3));
        recorder.fail("second");
    });
    assert!(trace.to_string().ends_with("The run ended at a.js:3: first\n"), "{trace}");
}

#[test]
fn a_recording_can_begin_while_the_loop_runs_and_be_shown_by_another_thread() {
    struct Switch(Rc<Cell<bool>>, Recorder);

    impl Observer for Switch {
        fn observe(&self, event: Event, now: Now<'_>) {
            self.0.get().then(|| self.1.observe(event, now));
        }
    }

    let (is_on, recorder) = (Rc::new(Cell::new(false)), Recorder::new());
    let mut runtime = observed_by(Switch(is_on.clone(), recorder.clone()));
    let main = || {
        set_timeout(ms(5), || next_tick(|| ()));
        set_immediate(move || is_on.set(true));
    };
    runtime.run(main).unwrap();
    let trace = recorder.trace();
    let rows = Vec::from_iter(trace.callbacks().iter().map(|it| (it.name(), it.cause())));
    assert_eq!(rows, [("earlier work", None), ("next_tick", Some(0))]);
    assert!(std::thread::spawn(move || trace.to_html()).join().unwrap().contains("earlier work"));
}

#[test]
fn the_text_has_a_row_for_each_callback_and_line() {
    let text = record(Recorder::new(), chain).to_string();
    let rows =
        Vec::from_iter(text.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")));
    let timer = format!("2 5.000 2.000 1 timers timer wait ({}:{CHAIN_LINE}, from #1)", file!());
    assert_eq!((rows.len(), &rows[2..5]), (7, &[timer, "> one".into(), "> two".into()][..]));
}

#[test]
fn control_characters_are_shown_and_not_obeyed() {
    let trace = record(Recorder::new(), |recorder| {
        recorder.label_running("a\nb");
        recorder.log("\x1b[2J");
    });
    assert!(trace.to_string().contains(r"a\nb") && !trace.to_string().contains('\x1b'));
}

#[test]
fn the_json_nests_callbacks_in_phases_and_joins_cause_to_effect() {
    let json: Value = serde_json::from_str(&record(Recorder::new(), chain).to_json()).unwrap();
    let events = json["traceEvents"].as_array().unwrap();
    let start = |event: &Value| event["ts"].as_f64().unwrap();
    let around = |time: f64| {
        let holds = |it: &&Value| (0.0..it["dur"].as_f64().unwrap()).contains(&(time - start(it)));
        let slices = events.iter().filter(|it| it["ph"] == "X").filter(holds);
        Vec::from_iter(slices.map(|it| it["name"].as_str().unwrap())).join("/")
    };
    let ends = |end| events.iter().filter(move |it| it["ph"] == end).map(|it| around(start(it)));
    let arrows = Vec::from_iter(ends("s").zip(ends("f")).map(|(from, to)| format!("{from} {to}")));
    let expected = [
        "script/main timers/wait",
        "timers/wait check/set_immediate",
        "check/set_immediate check/next_tick",
    ];
    assert_eq!(arrows, expected);
    for phase in ["timers", "pending", "poll", "check", "close"] {
        assert!(events.iter().any(|it| it["name"] == phase && it["dur"].as_f64() > Some(0.0)));
    }
}

#[test]
fn the_extension_picks_the_format() {
    let (trace, folder) = (record(Recorder::new(), chain), tempfile::tempdir().unwrap());
    let forms =
        [("a.txt", trace.to_string()), ("a.JSON", trace.to_json()), ("a.html", trace.to_html())];
    for (name, expected) in forms {
        trace.save(folder.path().join(name)).unwrap();
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), expected);
    }
    let no_folder = std::fs::write(folder.path().join("no/a.txt"), "").unwrap_err().to_string();
    for (name, cause) in [("a.svg", ".txt, .json or .html"), ("no/a.txt", &no_folder)] {
        let error = trace.save(folder.path().join(name)).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(cause), "{error}");
        assert!(!folder.path().join(name).exists());
    }
}
