//! The page, in Chromium.

use crate::network::Network;
use crate::{Peer, chat, chat_at};
use serde_json::json;
use std::net::SocketAddr;
use support::webdriver::Browser;
use support::{ServerProcess, wait_until};

struct Page(Browser);

impl Page {
    fn open(address: SocketAddr) -> Self {
        let page = Page(Browser::start());
        page.0.open(&format!("http://{address}/"));
        page.wait_for_state("Connected");
        page
    }

    fn wait_for_state(&self, state: &str) {
        wait_until(state, || self.0.text("#state").starts_with(state));
    }

    fn send(&self, text: &str) {
        self.0.evaluate(&format!("document.querySelector('input').value = {}", json!(text)));
        self.0.evaluate("document.querySelector('button').click()");
    }

    /// Waits until the log has `count` rows and the outbox none. Gives the rows.
    fn log(&self, count: usize) -> Vec<String> {
        let lengths = || ["#log p", "#unsent p"].map(|rows| self.0.texts(rows).len());
        wait_until("the messages have come", || matches!(lengths(), [rows, 0] if rows >= count));
        let rows =
            "[...document.querySelectorAll('#log *')].map((it) => it.className || it.textContent)";
        serde_json::from_value(self.0.evaluate(rows)).unwrap()
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_page_sends_and_shows_markup_as_text() {
    let server = ServerProcess::start(&mut chat());
    let (mut peer, page) = (Peer::join(&server), Page::open(server.address));
    page.send("<b>typed</b>");
    assert_eq!(peer.hear(), "<b>typed</b>");
    peer.say("<b>é</b> &amp; <img src=x>");
    assert_eq!(page.log(2), ["<b>typed</b>", "<b>é</b> &amp; <img src=x>"]);

    drop(server);
    wait_until("nothing can be sent", || page.0.texts("button:disabled").len() == 1);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_log_follows_new_messages_until_the_reader_scrolls_up() {
    let server = ServerProcess::start(&mut chat());
    let (mut peer, page) = (Peer::join(&server), Page::open(server.address));
    page.0.resize(390, 500);
    for round in 1..=20 {
        page.send("mine");
        peer.say("theirs");
        page.log(2 * round);
        wait_until("the last message shows", || page.0.is_in_view("#log p:last-child"));
    }
    page.0.evaluate("document.getElementById('log').scrollTop = 0");
    peer.say("unread");
    page.log(41);
    assert!(page.0.is_in_view("#log p:first-child"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_message_sent_during_a_cut_arrives_once_and_the_gap_is_marked() {
    let server = ServerProcess::start(&mut chat());
    let (mut peer, network) = (Peer::join(&server), Network::to(server.address));
    let page = Page::open(network.address);

    // The server gets the first message, but the page does not hear it back. It never gets the second.
    network.lose(false, true);
    page.send("heard");
    assert_eq!(peer.hear(), "heard");
    network.lose(true, true);
    page.send("cut off");
    peer.say("meanwhile");
    page.wait_for_state("Disconnected");
    assert_eq!(page.0.texts("#unsent p"), ["heard", "cut off"]);

    network.lose(false, false);
    assert_eq!([peer.hear(), peer.hear()], ["meanwhile", "cut off"]);
    assert_eq!(page.log(4), ["gap", "heard", "meanwhile", "cut off"]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs Chromium and chromedriver"]
fn what_two_pages_send_to_a_stopped_server_reaches_both_once() {
    let server = ServerProcess::start(&mut chat());
    let pages = [(); 2].map(|()| Page::open(server.address));
    let signal = |name: &str| {
        let kill = format!("kill -{name} {}", server.child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    };
    signal("STOP");
    pages[0].send("one");
    pages[1].send("two");
    pages.iter().for_each(|page| page.wait_for_state("Disconnected"));
    signal("CONT");
    pages[0].log(3);
    pages[0].send("the end");
    let [first, second] = pages.each_ref().map(|page| page.log(4));
    assert_eq!(first, second);
    assert!(first == ["gap", "one", "two", "the end"] || first == ["gap", "two", "one", "the end"]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn after_a_restart_the_last_page_back_hears_the_first() {
    let server = ServerProcess::start(&mut chat());
    let (address, network) = (server.address, Network::to(server.address));
    let (early, late) = (Page::open(address), Page::open(network.address));
    network.lose(true, true);
    drop(server);
    early.wait_for_state("Disconnected");
    let _server = ServerProcess::start(&mut chat_at(&address.to_string()));
    early.wait_for_state("Connected");
    early.send("anyone there?");
    assert_eq!(early.log(2), ["gap", "anyone there?"]);
    late.wait_for_state("Disconnected");
    network.lose(false, false);
    assert_eq!(late.log(2), ["gap", "anyone there?"]);
}
