//! Every case in `cases/`.

use crate::script::{list, ms, play, text};
use phaseloop::Runtime;
use serde_json::Value;
use support::bounded;

fn replay(file: &'static str, count: usize) {
    bounded(move || {
        let path = format!("{}/tests/ordering/cases/{file}", env!("CARGO_MANIFEST_DIR"));
        let source = std::fs::read_to_string(path).unwrap();
        assert_eq!(source.lines().count(), count);
        for line in source.lines() {
            let case: &Value = Box::leak(Box::new(serde_json::from_str(line).unwrap()));
            let (lines, times): (Vec<_>, Vec<_>) =
                play(case, Runtime::builder()).unwrap().into_iter().unzip();
            #[cfg(feature = "tokio")]
            {
                let hosted = play(case, Runtime::builder().tokio()).unwrap();
                assert_eq!(
                    hosted.into_iter().unzip(),
                    (lines.clone(), times.clone()),
                    "{} with tokio",
                    case["name"]
                );
            }
            assert_eq!(
                lines,
                list(&case["expect"]).iter().map(text).collect::<Vec<_>>(),
                "{}",
                case["name"]
            );
            if !case["at"].is_null() {
                assert_eq!(
                    times,
                    list(&case["at"]).iter().map(ms).collect::<Vec<_>>(),
                    "{}",
                    case["name"]
                );
            }
        }
    });
}

#[test]
fn classic() {
    replay("classic.jsonl", 48);
}

#[test]
fn phase_boundary() {
    replay("phase_boundary.jsonl", 419);
}

#[test]
fn node() {
    replay("node.jsonl", 600);
}

#[test]
fn browser() {
    replay("browser.jsonl", 200);
}
