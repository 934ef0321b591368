//! `Socket::pipe`.

use super::*;

#[test]
fn a_pipe_queues_little_for_a_slow_reader_and_carries_a_half_close() {
    each_profile(|mut runtime, log| {
        let [(a, mut client), (b, mut target)] = [(); 2].map(|()| connected_pair(&mut runtime));
        a.pipe(&b);
        b.pipe(&a);
        let most_queued = Rc::new(Cell::new(0));
        a.on_data(with!(b, most_queued => move |_, _| most_queued.set(b.queued_bytes().max(most_queued.get()))));
        [a, b].iter().for_each(|socket| log_close(socket, &log));
        let client = thread::spawn(move || {
            client.write_all(&big_message()).unwrap();
            client.shutdown(Shutdown::Write).unwrap();
            read_all(&client)
        });
        let target = thread::spawn(move || {
            thread::sleep(ms(100));
            let intact = read_all(&target) == big_message();
            write!(target, "intact: {intact}").unwrap();
        });
        runtime.run(|| ()).unwrap();
        target.join().unwrap();
        assert_eq!(client.join().unwrap(), b"intact: true");
        assert!(most_queued.get() <= 128 << 10, "{most_queued:?}");
        assert_eq!(log.take(), ["close", "close"]);
    });
}

#[test]
fn a_reset_on_one_side_closes_the_other() {
    each_profile(|mut runtime, log| {
        let [(a, client), (b, _silent_target)] = [(); 2].map(|()| connected_pair(&mut runtime));
        a.pipe(&b);
        b.pipe(&a);
        [a, b].iter().for_each(|socket| log_close(socket, &log));
        reset(client);
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["error", "close"]);
    });
}

#[test]
fn a_source_that_waits_for_a_destroyed_destination_is_let_go() {
    each_profile(|mut runtime, log| {
        let [(source, mut writer), (destination, _never_reads)] =
            [(); 2].map(|()| connected_pair(&mut runtime));
        source.pipe(&destination);
        log_close(&source, &log);
        source.on_data(move |_, _| {
            if destination.queued_bytes() > 64 << 10 {
                set_immediate(with!(destination => move || destination.destroy()));
            }
        });
        let writer = thread::spawn(move || writer.write_all(&big_message()).unwrap());
        runtime.run(|| ()).unwrap();
        writer.join().unwrap();
        assert_eq!(log.take(), ["close"]);
    });
}

#[test]
fn piping_from_a_socket_that_is_closed_already_closes_the_destination() {
    each_profile(|mut runtime, log| {
        let [(source, _peer), (destination, _other)] =
            [(); 2].map(|()| connected_pair(&mut runtime));
        log_close(&destination, &log);
        source.destroy();
        runtime.run(|| drop(set_timeout(ms(5), move || source.pipe(&destination)))).unwrap();
        assert_eq!(log.take(), ["close"]);
    });
}
