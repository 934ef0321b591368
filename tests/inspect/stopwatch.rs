//! The split of each phase's time, its file, and the comparison of two.

use crate::observed_by;
use phaseloop::inspect::{Figure, Metrics, Stopwatch, Timings};
use phaseloop::observe::{Activity, Event, Now, Observer};
use phaseloop::{Clock, Phase, Promise, Runtime, Wait, next_tick, set_immediate, set_timeout};
use phaseloop::{spawn, time};
use serde_json::{Value, json};
use std::io::ErrorKind;
use std::process::Command;
use std::time::{Duration, Instant};
use support::{example, ms};

/// Five laps on the real clock, in the first version of the format.
const VERSION_1: &str = include_str!("timings_v1.json");

fn load(bytes: impl AsRef<[u8]>) -> std::io::Result<Timings> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("saved.json"), bytes).unwrap();
    Timings::load(folder.path().join("saved.json"))
}

fn edited(edit: impl FnOnce(&mut Value)) -> std::io::Result<Timings> {
    let mut json = serde_json::from_str(VERSION_1).unwrap();
    edit(&mut json);
    load(json.to_string())
}

/// The stored timings, with laps whose check phase has so many microseconds of code.
fn with_laps(micros: &[u64], cost_per_callback: u64) -> Timings {
    let timings = edited(|json| {
        let mut lap = json["laps"][0].take();
        json["cost_per_callback"] = cost_per_callback.into();
        json["laps"] = Value::from_iter(micros.iter().map(|micros| {
            lap["check code"] = json!([micros * 1000, 0]);
            lap.clone()
        }));
    });
    timings.unwrap()
}

fn changed(before: &Timings, after: &Timings) -> Option<Vec<Figure>> {
    Some(after.compare_with(before).changes()?.iter().map(|it| it.figure).collect())
}

fn overhead_example(arguments: &[&str]) -> String {
    let output = Command::new(example("overhead")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

const TRUE_SPLIT: [(Phase, u64, u64); 3] =
    [(Phase::Timers, 6, 300), (Phase::Check, 10, 200), (Phase::Close, 6, 100)];

#[test]
fn the_example_has_exactly_its_true_split_on_the_virtual_clock() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("before.json");
    let file = path.to_str().unwrap();
    overhead_example(&["--virtual", file]);
    let timings = Timings::load(file).unwrap();
    for (phase, callbacks, micros) in TRUE_SPLIT {
        let it = timings.phase(phase);
        assert_eq!((it.callbacks, it.code), (callbacks, Duration::from_micros(micros)), "{phase}");
        assert_eq!(it.overhead + it.measuring, Duration::ZERO);
    }
    // The timers are due after 2 ms, of which the other two phases have taken 0.3.
    assert_eq!((timings.laps(), timings.asleep()), (50, Duration::from_micros(1700)));

    assert!(overhead_example(&["--virtual", file]).ends_with("beyond the noise: 0.\n"));
    let slower = overhead_example(&["--virtual", file, "30"]);
    let marked: Vec<_> = slower.lines().filter(|it| it.ends_with('%')).collect();
    assert!(marked[0].starts_with("check code") && marked[0].ends_with("+50.0%"), "{slower}");
    assert!(marked[1].starts_with("asleep") && marked.len() == 2, "{slower}");
}

/// A loaded machine can only add to a time.
#[test]
fn the_example_has_at_least_its_true_split_on_the_real_clock() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("before.json");
    assert!(overhead_example(&[path.to_str().unwrap()]).contains("ns a callback"));
    let timings = Timings::load(path).unwrap();
    for (phase, callbacks, micros) in TRUE_SPLIT {
        let it = timings.phase(phase);
        assert_eq!(it.callbacks, callbacks, "{phase}");
        assert!(
            it.code + it.measuring >= Duration::from_micros(micros) * 9 / 10,
            "{phase}: {it:?}"
        );
    }
}

/// A lap is far shorter than a time slice, so on a loaded machine too the median one runs undisturbed.
#[test]
fn on_the_real_clock_code_is_not_taken_for_overhead() {
    let (stopwatch, busy) = (Stopwatch::new().unwrap(), Duration::from_micros(100));
    let mut runtime = Runtime::builder().observer(stopwatch.clone()).build().unwrap();
    for _ in 0..201 {
        runtime.run(|| drop(set_immediate(move || next_tick(move || time::busy(busy))))).unwrap();
        stopwatch.lap();
    }
    let check = stopwatch.timings().phase(Phase::Check);
    assert!(check.code > busy / 2 && check.code < busy * 2, "{check:?}");
    assert!(check.overhead < busy / 2, "{check:?}");
}

#[test]
fn what_is_subtracted_is_about_what_the_stopwatch_adds() {
    let stopwatch = Stopwatch::new().unwrap();
    let mut observed = Runtime::builder().observer(stopwatch.clone()).build().unwrap();
    let mut plain = Runtime::builder().build().unwrap();
    let time = |runtime: &mut Runtime| {
        let began = Instant::now();
        runtime.run(|| (0..50).for_each(|_| next_tick(|| ()))).unwrap();
        began.elapsed()
    };
    let mut added = Vec::from_iter((0..201).map(|_| {
        let added = time(&mut observed).saturating_sub(time(&mut plain));
        stopwatch.lap();
        added
    }));
    added.sort();
    let (added, subtracted) = (added[100], stopwatch.timings().phase(Phase::Script).measuring);
    assert!(subtracted > added / 5 && subtracted < added * 5, "{subtracted:?} for {added:?}");
}

#[test]
fn nested_callbacks_and_drains_count_once_and_agree_with_the_metrics() {
    let (stopwatch, metrics) = (Stopwatch::new().unwrap(), Metrics::new());
    let builder = Runtime::builder().clock(Clock::Virtual).observer(stopwatch.clone());
    let main = || {
        let (promise, resolver) = Promise::with_resolvers();
        spawn(async move {
            promise.await.unwrap();
            Activity::new("inner").run(|| time::busy(ms(4)));
        });
        set_timeout(ms(10), move || {
            time::busy(ms(2));
            resolver.resolve(())
        });
        time::busy(ms(1));
    };
    builder.observer(metrics.clone()).build().unwrap().run(main).unwrap();
    let (timings, snapshot) = (stopwatch.timings(), metrics.snapshot());
    for (phase, millis) in [(Phase::Script, 1), (Phase::Timers, 6), (Phase::Poll, 0)] {
        let (ours, theirs) = (timings.phase(phase), snapshot.phase(phase));
        assert_eq!((ours.code, ours.overhead), (ms(millis), Duration::ZERO), "{phase}");
        assert_eq!((ours.callbacks, ours.code), (theirs.callbacks, theirs.time), "{phase}");
    }
    assert_eq!((timings.turns(), timings.asleep()), (snapshot.turns, ms(9)));
}

#[test]
fn time_between_callbacks_is_overhead() {
    struct SlowToRelease;
    impl Observer for SlowToRelease {
        fn observe(&self, event: Event, _: Now<'_>) {
            if let Event::Released(_) = event {
                time::busy(ms(1));
            }
        }
    }
    let stopwatch = Stopwatch::new().unwrap();
    let builder = Runtime::builder().clock(Clock::Virtual).observer(stopwatch.clone());
    let main = || (0..3).for_each(|_| drop(set_immediate(|| time::busy(ms(5)))));
    builder.observer(SlowToRelease).build().unwrap().run(main).unwrap();
    let check = stopwatch.timings().phase(Phase::Check);
    assert_eq!((check.code, check.overhead), (ms(15), ms(3)));
}

#[test]
fn a_panic_a_manual_turn_and_a_second_loop_keep_the_figures_right() {
    let stopwatch = Stopwatch::new().unwrap();
    for _ in 0..2 {
        let mut runtime = observed_by(stopwatch.clone());
        let main = || {
            phaseloop::on_panic(drop);
            set_immediate(|| panic!("planted"));
            set_timeout(ms(50), || time::busy(ms(3)));
        };
        runtime.enter(main).unwrap();
        while runtime.turn(Wait::Block).unwrap() {}
    }
    let timings = stopwatch.timings();
    assert_eq!((timings.phase(Phase::Timers).code, timings.asleep()), (ms(6), ms(100)));
    assert_eq!(timings.phase(Phase::Poll), Default::default());
}

#[cfg(feature = "tokio")]
#[test]
fn the_tasks_of_tokio_are_no_phases_overhead() {
    let stopwatch = Stopwatch::new().unwrap();
    let builder = Runtime::builder().tokio().clock(Clock::Virtual).observer(stopwatch.clone());
    let main = async {
        let task = tokio::spawn(async {
            time::busy(ms(1));
            tokio::time::sleep(ms(20)).await;
            time::busy(ms(2));
        });
        task.await.unwrap();
        time::busy(ms(8));
    };
    builder.build().unwrap().block_on(main).unwrap();
    let timings = stopwatch.timings();
    assert_eq!((timings.tokio(), timings.asleep()), (ms(3), ms(20)));
    let poll = timings.phase(Phase::Poll);
    assert_eq!((poll.code, poll.overhead), (ms(8), Duration::ZERO));
    assert!(timings.to_string().contains("in tokio 3.000 ms"));
}

#[test]
fn only_a_change_beyond_the_noise_is_marked() {
    let steady = with_laps(&[2000, 2010, 2020, 2030, 9000], 100);
    let against = |micros: &[u64], cost| changed(&steady, &with_laps(micros, cost));
    assert_eq!(against(&[3000; 5], 100), Some(vec![Figure::Code(Phase::Check)]));
    assert_eq!(against(&[1000; 5], 100), Some(vec![Figure::Code(Phase::Check)]));
    // Within a tenth, within the laps' own spread, and on a machine that is as much slower.
    assert_eq!(against(&[2150; 5], 100), Some(vec![]));
    assert_eq!(against(&[2000, 2500, 3000, 3500, 4000], 100), Some(vec![]));
    assert_eq!(against(&[3000; 5], 150), Some(vec![]));
}

#[test]
fn a_count_has_changed_only_if_no_lap_of_one_side_has_it_like_the_other() {
    let with_turns = |turns: [u64; 5]| {
        edited(|json| (0..5).for_each(|lap| json["laps"][lap]["turns"] = turns[lap].into()))
            .unwrap()
    };
    assert_eq!(changed(&with_turns([100; 5]), &with_turns([101; 5])), Some(vec![Figure::Turns]));
    assert_eq!(changed(&with_turns([1; 5]), &with_turns([2, 2, 1, 2, 2])), Some(vec![]));
}

#[test]
fn unknown_noise_is_said_and_nothing_is_marked() {
    let before = with_laps(&[2000; 5], 100);
    let on_virtual_clock = edited(|json| json["clock"] = "virtual".into()).unwrap();
    for (after, why) in [(with_laps(&[9000; 4], 100), "one has 4"), (on_virtual_clock, "virtual")] {
        let table = after.compare_with(&before).to_string();
        assert!(table.contains(why) && !table.contains('%'), "{table}");
        assert_eq!(changed(&before, &after), None);
    }
}

#[test]
fn a_time_that_is_lost_in_the_cost_of_measuring_shows_as_a_bound() {
    let timings = edited(|json| {
        json["laps"] = json!([json["laps"][0]]);
        json["laps"][0]["idle overhead"] = json!([10_500_000, 10_000_000]);
    });
    let table = timings.unwrap().to_string();
    assert!(table.lines().any(|it| it.starts_with("idle") && it.contains(" <3.500 ")), "{table}");
}

#[test]
fn version_1_opens_whole_and_saves_the_same() {
    let timings = load(VERSION_1).unwrap();
    assert_eq!((timings.laps(), timings.phase(Phase::Close).callbacks), (5, 30));
    let file = tempfile::NamedTempFile::new().unwrap();
    timings.save(&file).unwrap();
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(json(&std::fs::read_to_string(&file).unwrap()), json(VERSION_1));
    let from_notepad = format!("\u{feff}{:#}\n", json(VERSION_1)).replace('\n', "\r\n");
    assert_eq!(load(from_notepad).unwrap(), timings);
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let utf16 = Vec::from_iter("\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes));
    let cases = [
        (load(""), "empty"),
        (load(&VERSION_1[..500]), "cut short"),
        (load("phase callbacks"), "not JSON"),
        (load("[".repeat(100_000)), "recursion limit"),
        (load(utf16), "UTF-16"),
        (load("[1]"), "not written by `Timings::save`"),
        (edited(|json| json["version"] = 2.into()), "has version 2"),
        (edited(|json| json["clock"] = "sundial".into()), "`clock`"),
        (edited(|json| json["laps"] = json!([])), "`laps`"),
        (edited(|json| json["laps"][1]["poll code"][0] = (-1).into()), "`poll code` of lap 2"),
    ];
    for (loaded, cause) in cases {
        let error = loaded.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert!(["saved.json", cause].iter().all(|it| error.to_string().contains(it)), "{error}");
    }
    let error = Timings::load("nowhere.json").unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("nowhere.json"));
}

#[test]
fn the_largest_numbers_in_a_file_overflow_nothing() {
    let huge = edited(|json| {
        let laps = json["laps"].as_array_mut().unwrap().iter_mut();
        for value in laps.flat_map(|lap| lap.as_object_mut().unwrap().values_mut()) {
            *value = if value.is_array() { json!([u64::MAX, 1]) } else { json!(u64::MAX) };
        }
    });
    let huge = huge.unwrap();
    assert!(huge.to_string().contains(&u64::MAX.to_string()));
    assert!(huge.compare_with(&load(VERSION_1).unwrap()).to_string().contains("new"));
}
