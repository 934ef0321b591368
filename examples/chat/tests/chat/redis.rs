use crate::{Peer, Program, chat, check_burst};
use async_tungstenite::tungstenite::Message;
use std::path::Path;
use std::process::{Command, Stdio};
use support::{ServerProcess, ms, wait_until};

/// On a Unix socket, whose name nobody else can take during a restart.
fn url(folder: &Path) -> String {
    format!("redis+unix://{}/redis.sock", folder.display())
}

fn subscribers(folder: &Path) -> redis::RedisResult<usize> {
    let mut connection = redis::Client::open(url(folder))?.get_connection()?;
    let counted =
        redis::cmd("PUBSUB").arg(&["NUMSUB", "chat"]).query::<(String, usize)>(&mut connection);
    Ok(counted?.1)
}

fn start_redis(folder: &Path) -> Program {
    let mut command = Command::new("redis-server");
    command.args(["--port", "0", "--unixsocket", "redis.sock", "--save", ""]).current_dir(folder);
    let redis = Program(command.stdout(Stdio::null()).spawn().unwrap());
    wait_until("Redis answers", || subscribers(folder).is_ok());
    redis
}

fn two_servers(folder: &Path) -> [ServerProcess; 2] {
    [(); 2].map(|()| ServerProcess::start(chat().args(["--redis", &url(folder)])))
}

#[test]
#[ignore = "needs redis-server"]
fn two_servers_share_one_room_from_the_moment_they_listen() {
    let folder = tempfile::tempdir().unwrap();
    let _redis = start_redis(folder.path());
    let servers = two_servers(folder.path());
    assert_eq!(subscribers(folder.path()).unwrap(), 2);
    check_burst(servers.iter().chain(&servers).map(Peer::join).collect());
}

#[test]
#[ignore = "needs redis-server"]
fn the_room_outlives_a_restart_of_redis() {
    let folder = tempfile::tempdir().unwrap();
    let redis = start_redis(folder.path());
    let servers = two_servers(folder.path());
    let [mut near, mut far] = servers.each_ref().map(Peer::join);
    far.say("before");
    assert_eq!([near.hear(), far.hear()], ["before"; 2]);

    let mut page = Peer::resume(&servers[1]);
    assert!(page.hear().ends_with(" before"));

    drop(redis);
    std::thread::sleep(ms(300));
    near.say("meanwhile");
    let _redis = start_redis(folder.path());
    assert_eq!(near.hear(), "meanwhile");
    assert_eq!(page.next(), Message::binary("gap"));

    wait_until("both have subscribed", || subscribers(folder.path()).unwrap() == 2);
    far.say("after");
    assert_eq!(near.hear(), "after");
    // The far server may have subscribed too late for the message that waited.
    let heard = std::iter::repeat_with(|| far.hear()).find(|text| text != "meanwhile");
    assert_eq!(heard.unwrap(), "after");
}
