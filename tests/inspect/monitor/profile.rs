//! `/profile`.

use super::*;

#[test]
fn a_bad_query_is_told_what_is_allowed() {
    let watched = Watched::new();
    let cases = [
        ("ms=60001", "ms must be a whole number from 1 to 60000\n"),
        ("format=png", "format must be svg or folded\n"),
        ("seconds=1", "the parameters are: ms, loop, format\n"),
    ];
    for (query, advice) in cases {
        assert_eq!(watched.get(&format!("/profile?{query}")).summary(), (400, advice));
    }
    assert_eq!(watched.get("/profile?loop=1").status, 404);
}

#[cfg(not(target_os = "linux"))]
#[test]
fn other_systems_say_that_they_have_none() {
    assert_eq!(Watched::new().get("/profile?ms=1").status, 501);
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;
    use phaseloop::observe::Activity;
    use std::hint::black_box;

    fn parse() {
        (0..200_000).for_each(|n| _ = black_box(n));
    }

    fn render() {
        (0..200_000).for_each(|n| _ = black_box(n));
    }

    /// Keeps the timers phase busy with one function, and the check phase with another.
    fn work(watched: &Watched, label: &'static str) {
        watched.on_loop(move || {
            phaseloop::set_interval(ms(1), |_| parse());
            phaseloop::on_check(move |_| Activity::new(label).run(render));
        });
    }

    #[test]
    fn each_sample_is_under_the_phase_and_the_label_that_it_was_taken_in() {
        let watched = Watched::new();
        work(&watched, "GET /a;b\nc");
        wait_until("both have been sampled", || {
            let reply = watched.get("/profile?ms=500&format=folded");
            [("::parse ", "timers;(no label);"), ("::render ", "check;GET /a,b\u{fffd}c;")]
                .iter()
                .all(|(function, start)| {
                    let lines =
                        Vec::from_iter(reply.text().lines().filter(|it| it.contains(function)));
                    for line in &lines {
                        assert!(line.starts_with(start) && line.contains(file!()), "{line}");
                        assert!(line.rsplit_once(' ').unwrap().1.parse::<u32>().unwrap() > 0);
                    }
                    !lines.is_empty()
                })
        });
    }

    #[test]
    #[ignore = "slow: it samples for seconds"]
    fn a_label_stays_text_in_the_flame_graph() {
        let watched = Watched::new();
        work(&watched, "</text><script>\0");
        wait_until("it has been sampled", || {
            let reply = watched.get("/profile?ms=300");
            assert!(!reply.text().contains("</text><script>") && !reply.text().contains('\0'));
            reply.header("content-type") == Some("image/svg+xml")
                && reply.text().contains("&lt;/text&gt;&lt;script&gt;")
        });
    }

    #[test]
    #[ignore = "slow: it samples for seconds"]
    fn a_loop_that_never_returns_is_sampled_too() {
        let watched = Watched::new();
        let gate = watched.gate.clone();
        watched.on_loop(|| {
            drop(set_immediate(move || {
                while !gate.is_open() {
                    render()
                }
            }))
        });
        wait_until("it has been sampled", || {
            let reply = watched.get("/profile?ms=300&format=folded");
            reply
                .text()
                .lines()
                .any(|line| line.starts_with("check;") && line.contains("::render "))
        });
    }

    #[test]
    #[ignore = "slow: it samples for seconds"]
    fn a_sample_in_the_middle_of_a_panic_does_no_harm() {
        use std::panic::{catch_unwind, resume_unwind};
        let (watched, mut samples) = (Watched::new(), 0);
        let gate = watched.gate.clone();
        let panic_for_ever = move || {
            while !gate.is_open() {
                catch_unwind(|| resume_unwind(Box::new(()))).unwrap_err();
            }
        };
        watched.on_loop(|| drop(set_immediate(panic_for_ever)));
        wait_until("there are many samples", || {
            let reply = watched.get("/profile?ms=500&format=folded");
            let counts =
                reply.text().lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<u32>());
            samples += counts.map(Result::unwrap).sum::<u32>();
            samples >= 400
        });
    }

    #[test]
    fn an_idle_loop_has_no_samples_and_is_not_woken() {
        let watched = Watched::new();
        let turns =
            watched.once("it sleeps", |it| it["state"] == "asleep")["totals"]["turns"].clone();
        assert!(watched.get("/profile?ms=100").text().contains("no sample"));
        assert_eq!(watched.loops()[0]["totals"]["turns"], turns);
    }
}
