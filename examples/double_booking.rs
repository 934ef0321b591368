//! Two customers book the last seat. A search of their messages finds that both can get it, and finds
//! no such order once the booking is one step.
//!
//! ```text
//! cargo run --features inspect --example double_booking
//! ```

use phaseloop::inspect::{Explorer, Link};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::{Builder, Reason, spawn};
use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

/// Stands in for a database, which could as well be another process. It knows who has the seat.
fn start_store() -> io::Result<SocketAddr> {
    async fn serve(client: TcpStream, seat: Rc<RefCell<String>>) -> Result<(), Reason> {
        while let Some(request) = client.read_chunk().await? {
            match str::from_utf8(&request)?.split_once(' ') {
                Some(("SET", name)) => *seat.borrow_mut() = name.into(),
                Some(("SET-IF-FREE", name)) if *seat.borrow() == "free" => {
                    *seat.borrow_mut() = name.into()
                }
                _ => {}
            }
            let answer = seat.borrow().clone();
            client.write_all(answer.as_bytes()).await?;
        }
        Ok(())
    }

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (address, seat) = (listener.local_addr()?, Rc::new(RefCell::new(String::from("free"))));
    spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            spawn(serve(client, seat.clone()));
        }
    });
    Ok(address)
}

async fn ask(store: &TcpStream, request: &str) -> Result<String, Reason> {
    store.write_all(request.as_bytes()).await?;
    Ok(String::from_utf8(store.read_chunk().await?.unwrap_or_default())?)
}

#[derive(Clone, Copy)]
enum Booking {
    /// The planted race: the seat may be taken between the two.
    CheckThenSet,
    OneStep,
}

/// Returns whether the customer is told that the seat is theirs.
async fn book(store: TcpStream, name: &str, booking: Booking) -> Result<bool, Reason> {
    Ok(match booking {
        Booking::CheckThenSet => {
            ask(&store, "GET").await? == "free"
                && ask(&store, &format!("SET {name}")).await? == name
        }
        Booking::OneStep => ask(&store, &format!("SET-IF-FREE {name}")).await? == name,
    })
}

/// Returns how many tickets were sold.
fn sell(builder: Builder, booking: Booking) -> usize {
    let sale = async {
        let link = Link::to(start_store()?)?;
        link.reorder();
        let ann = TcpStream::connect(link.local_addr()).await?;
        let bob = TcpStream::connect(link.local_addr()).await?;
        let (ann, bob) = (spawn(book(ann, "ann", booking)), spawn(book(bob, "bob", booking)));
        Ok::<_, Reason>(usize::from(ann.await??) + usize::from(bob.await??))
    };
    let sold = builder.build().and_then(|mut runtime| runtime.block_on(sale));
    sold.expect("the loop runs").expect("no connection is cut")
}

fn main() {
    let explorer = Explorer::new();
    for (title, booking) in
        [("Check, then set", Booking::CheckThenSet), ("One step", Booking::OneStep)]
    {
        let found = explorer.explore(|builder| sell(builder, booking));
        println!("{title}: {found}");
        match found.outcomes().get(&2) {
            Some(schedule) => {
                let story = explorer.examine(schedule, |builder| sell(builder, booking)).story;
                println!("The seat is sold twice under the schedule {schedule}:\n{story}");
            }
            None => println!("The seat is never sold twice."),
        }
    }
}
