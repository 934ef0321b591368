//! The periodic job, against a webhook that the test plays.

use super::*;

pub struct Receiver(TcpListener);

pub struct Call {
    connection: Client,
    pub news: String,
}

impl Receiver {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Receiver(listener)
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook", self.0.local_addr().unwrap())
    }

    pub fn next_call(&self) -> Call {
        let mut accepted = None;
        wait_until("the webhook is called", || {
            accepted = self.0.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let mut connection = Client(BufReader::new(stream));
        assert_eq!(connection.line(), "POST /hook HTTP/1.1");
        let headers = std::iter::repeat_with(|| connection.line()).take_while(|it| !it.is_empty());
        let length = headers.filter_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        let length = length.last().unwrap();
        Call { news: String::from_utf8(connection.take(length)).unwrap(), connection }
    }
}

impl Call {
    fn answer(mut self, status: &str) {
        let head = format!(
            "HTTP/1.1 {status}\r\nLocation: /moved\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        );
        self.connection.send(head);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_is_retried_after_a_timeout_and_an_error_even_during_a_shutdown() {
    let (postgres, receiver) = (Postgres::new(), Receiver::new());
    let service = Service::start(&postgres, &["--webhook", &receiver.url()]);
    let created = ask(service.address, post("/documents", "news"));

    let unanswered = receiver.next_call();
    service.terminate();
    receiver.next_call().answer("500 Internal Server Error");
    let last = receiver.next_call();
    assert_eq!([&unanswered.news, &last.news], [created.text(); 2]);
    last.answer("204 No Content");
    assert!(!service.logged("TimedOut").contains("/hook"), "a URL may hold a secret");

    service.assert_exits_cleanly();
    assert_eq!(postgres.query("SELECT count(*) FROM outbox"), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn news_that_is_refused_is_kept_for_later_and_holds_up_no_other() {
    let (postgres, receiver) = (Postgres::new(), Receiver::new());
    let service = Service::start(&postgres, &["--webhook", &receiver.url()]);
    let [first, second] = ["a", "b"].map(|body| ask(service.address, post("/documents", body)));

    // A call that followed a redirect would fail `next_call`.
    for status in ["301 Moved Permanently", "307 Temporary Redirect", "304 Not Modified"] {
        receiver.next_call().answer(status);
    }
    let call = receiver.next_call();
    assert_eq!(call.news, second.text());
    call.answer("200 OK");
    assert!(service.logged("put off").contains("304"));

    postgres.query(&format!("UPDATE outbox SET due = now() WHERE document = {}", id_of(&first)));
    assert_eq!(receiver.next_call().news, first.text());
}
