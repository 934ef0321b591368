//! The notes server, end to end.

use std::path::Path;
use std::process::Command;
use support::ServerProcess;
use support::client::{Client, ask, complaint, get, post, terminate};

fn notes(address: &str, file: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_example-notes"));
    command.arg(address).arg(file);
    command
}

fn start(folder: &Path) -> ServerProcess {
    ServerProcess::start(&mut notes("127.0.0.1:0", &folder.join("notes.db")))
}

#[test]
fn a_note_comes_back_exactly_and_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = start(folder.path());
    let texts = ["plain", "", "'); DROP TABLE notes; --", "\u{feff}<b>é\r\n\0 and on", "007"];
    for (id, text) in (1..).zip(texts) {
        let created = ask(server.address, post("/notes", text));
        assert_eq!(created.summary(), (201, &*format!(r#"{{"id":{id}}}"#)));
        let note = ask(server.address, get(&format!("/notes/{id}")));
        assert_eq!(note.summary(), (200, text));
        assert_eq!(note.header("content-type"), Some("text/plain; charset=utf-8"));
    }
    // Windows cannot ask another process to shut down.
    if cfg!(unix) {
        terminate(&server.child);
        assert!(server.child.wait().unwrap().success());
    }
}

#[test]
fn bad_requests_are_refused_and_store_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    assert_eq!(ask(server.address, post("/notes", b"caf\xe9")).status, 400);
    assert_eq!(ask(server.address, post("/notes", vec![b'x'; 3 << 20])).status, 413);
    assert_eq!(ask(server.address, get("/notes/one")).status, 400);
    assert_eq!(ask(server.address, get("/notes/1")).summary(), (404, "there is no note 1\n"));
}

#[test]
fn notes_acknowledged_to_many_clients_survive_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path());
    let address = server.address;
    let write = move |writer: usize| {
        let mut client = Client::connect(address);
        let add = |text: String| {
            let created = client.send(post("/notes", &text)).reply();
            let created: serde_json::Value = serde_json::from_slice(&created.body).unwrap();
            (created["id"].as_i64().unwrap(), text)
        };
        (0..10).map(|note| format!("note {note} of {writer}")).map(add).collect::<Vec<_>>()
    };
    let writers = [0, 1, 2, 3, 4, 5].map(|writer| std::thread::spawn(move || write(writer)));
    let acknowledged = writers.map(|writer| writer.join().unwrap()).concat();
    drop(server); // SIGKILL

    let server = start(folder.path());
    for (id, text) in acknowledged {
        assert_eq!(ask(server.address, get(&format!("/notes/{id}"))).text(), text);
    }
}

#[test]
fn bad_arguments_get_one_line_and_spoil_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (letter, text) = (folder.path().join("letter.txt"), "Dear reader, this is no database.");
    std::fs::write(&letter, text).unwrap();
    assert!(
        complaint(&mut notes("127.0.0.1:0", &letter))
            .contains("letter.txt: file is not a database")
    );
    assert_eq!(std::fs::read_to_string(letter).unwrap(), text);
    assert!(
        complaint(&mut notes("nonsense", &folder.path().join("notes.db"))).contains("nonsense")
    );
}
