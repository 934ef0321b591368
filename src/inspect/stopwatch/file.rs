//! Timings as a file. [`Timings::save`] describes the format.

use super::lap::{Figure, Lap, Total};
use super::timings::Timings;
use crate::Clock;
use serde_json::{Value, json};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;
use std::time::Duration;

const FORMAT: &str = "phaseloop timings";
const VERSION: u64 = 1;
const CLOCKS: [(Clock, &str); 2] = [(Clock::Real, "real"), (Clock::Virtual, "virtual")];

impl Timings {
    /// Writes every lap to a file, in place of what was there. Later releases can load it.
    ///
    /// It is JSON, with `format`, `version` (1), `clock`, `cost_per_callback` and `laps`. A lap has
    /// each [`Figure`] by its name: a count as a number, and a time as a pair of all the time that
    /// passed and the stopwatch's share of that. Times are in nanoseconds.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let clock = CLOCKS.iter().find(|it| it.0 == self.clock).map(|it| it.1);
        let json = json!({
            "format": FORMAT,
            "version": VERSION,
            "clock": clock,
            "cost_per_callback": self.cost_per_callback().as_nanos() as u64,
            "laps": Value::from_iter(self.laps.iter().map(lap_to_json)),
        });
        fs::write(&path, format!("{json}\n")).map_err(|error| at(path.as_ref(), error))
    }

    /// Reads what [`save`](Timings::save) has written.
    ///
    /// # Errors
    /// If the file cannot be read, or with [`ErrorKind::InvalidData`] if it is damaged, is something
    /// else, or has a later version. The message names the file and the cause.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        read_json(path).and_then(|json| from_json(&json)).map_err(|error| at(path, error))
    }
}

fn lap_to_json(lap: &Lap) -> Value {
    Value::from_iter(Figure::all().map(|figure| {
        let Total { gross, measuring } = lap[figure];
        (
            figure.to_string(),
            if figure.is_count() { json!(gross) } else { json!([gross, measuring]) },
        )
    }))
}

/// It parses as it reads, so that a huge file of something else is refused at its first bytes.
fn read_json(path: &Path) -> io::Result<Value> {
    let mut file = BufReader::new(File::open(path)?);
    match file.fill_buf()? {
        [0xEF, 0xBB, 0xBF, ..] => file.consume(3),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            return Err(invalid("it is UTF-16: save it as UTF-8"));
        }
        _ => {}
    }
    serde_json::from_reader(file).map_err(|error| match error {
        _ if error.is_io() => error.into(),
        _ if error.is_eof() => invalid("it is empty, or has been cut short"),
        _ => invalid(format!("it is not JSON: {error}")),
    })
}

fn from_json(json: &Value) -> io::Result<Timings> {
    if json["format"] != FORMAT {
        return Err(invalid("it was not written by `Timings::save`"));
    }
    let wrong = |field: &str| invalid(format!("`{field}` is missing or wrong"));
    let version = json["version"].as_u64().ok_or_else(|| wrong("version"))?;
    if version != VERSION {
        return Err(invalid(format!(
            "it has version {version}, and this phaseloop reads {VERSION}"
        )));
    }
    let (clock, _) =
        CLOCKS.into_iter().find(|it| json["clock"] == it.1).ok_or_else(|| wrong("clock"))?;
    let cost = json["cost_per_callback"].as_u64().ok_or_else(|| wrong("cost_per_callback"))?;
    let laps = json["laps"].as_array().filter(|it| !it.is_empty()).ok_or_else(|| wrong("laps"))?;
    let laps = laps.iter().zip(1..).map(|(lap, number)| {
        lap_from_json(lap)
            .map_err(|it| invalid(format!("`{it}` of lap {number} is missing or wrong")))
    });
    Ok(Timings::new(laps.collect::<Result<_, _>>()?, clock, Duration::from_nanos(cost)))
}

/// The error is the figure that cannot be read.
fn lap_from_json(json: &Value) -> Result<Lap, Figure> {
    let mut lap = Lap::default();
    for figure in Figure::all() {
        let value = &json[figure.to_string()];
        let pair = match figure.is_count() {
            true => value.as_u64().zip(Some(0)),
            false => value[0].as_u64().zip(value[1].as_u64()),
        };
        let (gross, measuring) = pair.ok_or(figure)?;
        lap[figure] = Total { gross, measuring };
    }
    Ok(lap)
}

fn invalid(cause: impl Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("cannot be read as timings: {cause}"))
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
