//! Cuts, delays and splits.

use super::*;

/// What an echo server on the loop has read of one request, and then what its client has.
fn exchange(faults: impl Fn(&Link)) -> impl Fn(Builder) -> String {
    move |builder| {
        run(builder, async {
            let log = Log::default();
            let link = Link::to(echo_on_loop(&log)).unwrap();
            let (client, mut pieces) = (connect(&link).await, Vec::new());
            faults(&link);
            client.write_all(b"abcd").await.unwrap();
            while let Ok(read) = time::timeout(MINUTE, client.read_chunk()).await {
                let Ok(Some(bytes)) = read else {
                    pieces.push("reset".into());
                    break;
                };
                let (text, at) = (String::from_utf8(bytes).unwrap(), time::elapsed().as_secs());
                pieces.push(if at == 0 { text } else { format!("{text}@{at}") });
            }
            time::sleep(MINUTE).await;
            format!("{} / {}", log.take().join(" "), pieces.join(" "))
        })
    }
}

#[test]
#[cfg(target_os = "linux")] // Elsewhere, a reset may discard the bytes before it.
fn a_cut_falls_before_amid_or_after_a_message_either_way() {
    let found = outcomes(Explorer::new(), exchange(|link| link.may_cut(1)));
    let (read, answered): (Vec<_>, Vec<_>) =
        found.iter().filter_map(|it| it.split_once(" / ")).unzip();
    // The server's echo takes the error of the reset, so that its next read finds a plain end.
    assert_eq!(
        read,
        ["ab end", "abcd", "abcd end", "abcd reset", "abcd reset", "abcd reset", "reset"]
    );
    assert_eq!(answered, ["reset", "abcd", "reset", "ab reset", "abcd reset", "reset", "reset"]);
}

#[test]
fn a_delay_is_on_the_loops_clock_and_may_befall_one_message_twice() {
    let delays = |count| exchange(move |link| link.may_delay(count, Duration::from_secs(10)));
    assert_eq!(outcomes(Explorer::new(), delays(1)), ["abcd / abcd", "abcd / abcd@10"]);
    assert_eq!(outcomes(Explorer::new(), delays(2))[2], "abcd / abcd@20");
}

#[test]
fn a_split_falls_at_either_end_or_in_the_middle() {
    let expected = [
        "a bcd / a bcd",
        "ab cd / ab cd",
        "abc d / abc d",
        "abcd / a bcd",
        "abcd / ab cd",
        "abcd / abc d",
        "abcd / abcd",
    ];
    assert_eq!(outcomes(Explorer::new(), exchange(|link| link.may_split(1))), expected);
}

#[test]
fn nothing_is_varied_before_the_call_or_after_pass_through() {
    let server = echo_outside();
    let program = |builder| {
        run(builder, async {
            let link = Link::to(server).unwrap();
            let works = async || ask(&connect(&link).await, "?").await.is_ok();
            let before = works().await;
            link.may_cut(2);
            let during = works().await;
            link.pass_through();
            (before, during, works().await)
        })
    };
    assert_eq!(outcomes(Explorer::new(), program), [(true, false, true), (true, true, true)]);
}

#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
fn the_summary_states_the_bounds() {
    let all = |link: &Link| {
        link.reorder();
        link.may_cut(2);
        link.may_delay(1, Duration::from_secs(10));
        link.may_split(1);
    };
    let summary = Explorer::new().switches(1).explore(exchange(all)).to_string();
    let ending = "with at most 1 switch, 2 cuts, 1 delay of 10s and 1 split, \
                  assuming no stall but 1 ms before a timer; the search was complete";
    assert!(summary.ends_with(ending), "{summary}");
    let summary = Explorer::new().explore(exchange(|_| ())).to_string();
    assert!(summary.starts_with("1 outcome in 1 run, with no reordering and"), "{summary}");
}
