//! `/metrics`, in Prometheus's text format.
//!
//! The only labels are a loop's number, a phase, a status and a bucket. No text of a program or its
//! clients gets in, so the number of series is bounded, and nothing needs escaping.

use super::census::Census;
use super::loops::Loop;
use super::state::Reading;
use crate::inspect::distribution::Distribution;
use crate::inspect::snapshot::{PHASES, PhaseMetrics, Snapshot};
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::time::Duration;

/// The upper bounds of every histogram's buckets.
const BUCKETS: [Duration; 16] = {
    const fn us(micros: u64) -> Duration {
        Duration::from_micros(micros)
    }
    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }
    [
        us(100),
        us(250),
        us(500),
        ms(1),
        us(2500),
        ms(5),
        ms(10),
        ms(25),
        ms(50),
        ms(100),
        ms(250),
        ms(500),
        ms(1000),
        ms(2500),
        ms(5000),
        ms(10_000),
    ]
};

/// A name without its prefix, the help text, and how to get the value.
type Metric<Source> = (&'static str, &'static str, fn(&Source) -> f64);
type Histogram = (&'static str, &'static str, fn(&Snapshot) -> &Distribution);

const PER_PHASE: [Metric<PhaseMetrics>; 2] = [
    ("phase_seconds_total", "Time awake in a phase, with its ticks and microtasks.", |it| {
        it.time.as_secs_f64()
    }),
    ("callbacks_total", "Callbacks begun in a phase.", |it| it.callbacks as f64),
];

const PER_LOOP: [Metric<Sample>; 12] = [
    ("turns_total", "Turns begun.", |it| it.reading.metrics.turns as f64),
    ("busy_seconds_total", "Time awake. Its rate is the utilisation.", |it| {
        it.reading.metrics.busy().as_secs_f64()
    }),
    ("asleep_seconds_total", "Time asleep in the poll phase.", |it| {
        it.reading.metrics.asleep.as_secs_f64()
    }),
    ("utilisation_ratio", "Time awake over time awake and asleep, since the start.", |it| {
        it.reading.metrics.utilisation()
    }),
    ("held_seconds", "How long the turn under way has been awake.", |it| {
        it.reading.held.as_secs_f64()
    }),
    ("stalls_total", "Stalls reported.", |it| it.reading.stall_count as f64),
    ("tasks", "Unfinished tasks.", |it| it.census.tasks as f64),
    ("timers", "Timeouts, intervals and sleeps.", |it| it.census.timers as f64),
    ("connections", "Open connections: accepted, made or adopted.", |it| {
        it.census.connections as f64
    }),
    ("http_requests_in_flight", "HTTP requests that are being answered.", |it| {
        it.census.requests as f64
    }),
    ("pool_queued_jobs", "Pool jobs that wait for a worker.", |it| {
        it.reading.metrics.pool_queue as f64
    }),
    ("pool_running_jobs", "Pool jobs that a worker has taken up.", |it| {
        it.census.running_jobs as f64
    }),
];

const HISTOGRAMS: [Histogram; 3] = [
    ("loop_delay_seconds", "How long each turn was awake.", |it| &it.loop_delay),
    ("timer_lateness_seconds", "From a timer's deadline to its callback.", |it| &it.timer_lateness),
    ("pool_wait_seconds", "How long each pool job waited for a worker.", |it| &it.pool_wait),
];

struct Sample {
    number: usize,
    reading: Reading,
    census: Census,
}

struct Exposition(Vec<Sample>);

pub(super) fn metrics(loops: &[Arc<Loop>]) -> String {
    let samples = loops.iter().map(|one| {
        let census = Census::of(one.entries().iter());
        Sample { number: one.number, reading: one.state().read(), census }
    });
    Exposition(samples.collect()).to_string()
}

impl Display for Exposition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, help, get) in PER_PHASE {
            write_head(f, name, help, "counter")?;
            for Sample { number, reading, .. } in &self.0 {
                for phase in PHASES {
                    let value = get(&reading.metrics.phase(phase));
                    writeln!(f, r#"phaseloop_{name}{{loop="{number}",phase="{phase}"}} {value}"#)?;
                }
            }
        }
        for (name, help, get) in PER_LOOP {
            write_head(f, name, help, if name.ends_with("_total") { "counter" } else { "gauge" })?;
            for sample in &self.0 {
                writeln!(f, r#"phaseloop_{name}{{loop="{}"}} {}"#, sample.number, get(sample))?;
            }
        }
        write_head(
            f,
            "tokio_tasks",
            "Unfinished tasks of tokio's, on a loop that has tokio.",
            "gauge",
        )?;
        for Sample { number, reading, .. } in &self.0 {
            let mut count = reading.tokio_tasks.iter();
            count.try_for_each(|count| {
                writeln!(f, r#"phaseloop_tokio_tasks{{loop="{number}"}} {count}"#)
            })?;
        }
        write_head(f, "http_requests_total", "HTTP requests that have been answered.", "counter")?;
        for Sample { number, reading, .. } in &self.0 {
            for (status, count) in &reading.answers {
                let labels = format!(r#"loop="{number}",status="{status}""#);
                writeln!(f, "phaseloop_http_requests_total{{{labels}}} {count}")?;
            }
        }
        for (name, help, get) in HISTOGRAMS {
            write_head(f, name, help, "histogram")?;
            for Sample { number, reading, .. } in &self.0 {
                write_histogram(f, name, *number, get(&reading.metrics))?;
            }
        }
        Ok(())
    }
}

fn write_head(f: &mut Formatter<'_>, name: &str, help: &str, kind: &str) -> fmt::Result {
    writeln!(f, "# HELP phaseloop_{name} {help}\n# TYPE phaseloop_{name} {kind}")
}

fn write_histogram(
    f: &mut Formatter<'_>,
    name: &str,
    number: usize,
    times: &Distribution,
) -> fmt::Result {
    for bound in BUCKETS {
        let (seconds, count) = (bound.as_secs_f64(), times.count_up_to(bound));
        writeln!(f, r#"phaseloop_{name}_bucket{{loop="{number}",le="{seconds}"}} {count}"#)?;
    }
    let (count, sum) = (times.count(), times.sum().as_secs_f64());
    writeln!(f, r#"phaseloop_{name}_bucket{{loop="{number}",le="+Inf"}} {count}"#)?;
    writeln!(f, r#"phaseloop_{name}_sum{{loop="{number}"}} {sum}"#)?;
    writeln!(f, r#"phaseloop_{name}_count{{loop="{number}"}} {count}"#)
}
