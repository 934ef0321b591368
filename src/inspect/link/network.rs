//! The links of one explored run, which move one message at a time.
//!
//! The network acts only in its `before_jump` hook, when the loop and tokio have nothing more to do.
//! Each call takes the first of these steps that applies:
//!
//! 1. Read what has been sent. If more may follow, let the loop run again.
//! 2. Pass a new connection on to its server.
//! 3. Move one message. The explorer chooses whose, and whether a fault befalls it.
//! 4. Wait for the servers that may still answer, and then let the clock move.
//!
//! Stored schedules depend on the order of the options in each [`Fork`], and on the steps that the
//! [`Pilot`] is told.

use super::connection::Message;
use super::gate::Gate;
use super::route::Route;
use super::sockets::Sockets;
use super::story::Direction::{self, ToClient, ToServer};
use super::story::{Name, Story};
use crate::observe::{self, Event, Jump};
use crate::set_timeout;
use std::cell::{Cell, RefCell};
use std::mem::take;
use std::net::TcpListener;
use std::rc::Rc;
use std::time::Duration;

/// tokio polls its sockets after its tasks, so it may have work though it seems idle. Before the clock
/// moves, it gets this many more passes.
const IDLE_PASSES: usize = 1;

/// A choice for the explorer. Option 0 is what happens unasked, and is free.
#[derive(Clone, Copy)]
pub(in crate::inspect) struct Fork {
    pub options: usize,
    /// What any other option costs.
    pub cost: Cost,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::inspect) enum Cost {
    Free,
    Switch,
    Fault,
}

/// What the network needs of the explorer's run.
pub(in crate::inspect) trait Pilot {
    fn choose(&self, fork: Fork) -> usize;

    /// A message has moved. `step` tells which, if anything was being varied, by facts that stay the
    /// same from one run to the next.
    fn note_message(&self, step: Option<u64>);
}

/// What may still be varied on one link, or the most that could on all links of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::inspect) struct Allowance {
    pub reorders: bool,
    pub cuts: usize,
    pub delays: usize,
    pub delay: Duration,
    pub splits: usize,
}

impl Allowance {
    pub fn combine(self, other: Self, count: fn(usize, usize) -> usize) -> Self {
        Allowance {
            reorders: self.reorders || other.reorders,
            cuts: count(self.cuts, other.cuts),
            delays: count(self.delays, other.delays),
            delay: self.delay.max(other.delay),
            splits: count(self.splits, other.splits),
        }
    }

    /// What may befall a message of this length.
    fn fates(&self, length: usize) -> Vec<Fate> {
        let mut fates = vec![Fate::Pass];
        if self.cuts > 0 {
            fates.push(Fate::Cut(0));
            fates.extend((length > 0).then_some(Fate::Cut(length)));
            fates.extend((length > 1).then_some(Fate::Cut(length / 2)));
        }
        fates.extend((self.delays > 0).then_some(Fate::Delay));
        if self.splits > 0 && length > 1 {
            fates.extend([1, length / 2, length - 1].map(Fate::Split));
        }
        fates.dedup();
        fates
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Pass,
    /// After so many bytes.
    Cut(usize),
    Delay,
    Split(usize),
}

/// A message that could go next.
#[derive(Clone, Copy)]
struct Candidate {
    name: Name,
    /// Its connection's index in the gate.
    index: usize,
    direction: Direction,
    rank: u64,
}

pub(in crate::inspect) struct Network {
    /// Identifies the search or replay.
    search: u64,
    clock: Rc<Cell<Duration>>,
    has_links: Cell<bool>,
    has_tokio: Cell<bool>,
    sockets: RefCell<Sockets>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    gates: Vec<Gate>,
    /// By link: what is left, and the most that there has been.
    allowances: Vec<(Allowance, Allowance)>,
    story: Story,
    sealed: u64,
    /// How many steps in a row have found nothing to do.
    idle_passes: usize,
    /// The connection that went last, among those that are reordered.
    last: Option<Name>,
    /// The link whose server was sent the latest message, if that went to a server.
    last_asked: Option<usize>,
    /// The connections that have had a message since something was first varied.
    cast: Option<Vec<Name>>,
    has_outside_server: bool,
}

/// The network of an explored loop, and its pilot.
type Explored = (Rc<Network>, Rc<dyn Pilot>);

thread_local! {
    /// Set while that loop is running.
    static CURRENT: RefCell<Option<Explored>> = const { RefCell::new(None) };
}

/// What the explorer calls.
impl Network {
    pub fn new(search: u64) -> Rc<Self> {
        let state = State::default();
        Rc::new(Network {
            search,
            clock: state.story.clock.clone(),
            has_links: Cell::new(false),
            has_tokio: Cell::new(false),
            sockets: RefCell::default(),
            state: RefCell::new(state),
        })
    }

    /// The explored loop begins to run. Links that are made from now on join this network.
    pub fn enter(self: &Rc<Self>, pilot: Rc<dyn Pilot>) {
        #[cfg(feature = "tokio")]
        self.has_tokio.set(tokio::runtime::Handle::try_current().is_ok());
        CURRENT.set(Some((self.clone(), pilot)));
    }

    pub fn leave(&self) {
        CURRENT.set(None);
    }

    pub fn observe(&self, event: &Event, now: Duration) {
        self.clock.set(now);
        self.sockets.borrow_mut().observe(event);
    }

    pub fn has_links(&self) -> bool {
        self.has_links.get()
    }

    pub fn has_tokio(&self) -> bool {
        self.has_tokio.get()
    }

    /// Whether something whose timing is not varied could reach the loop by a descriptor.
    pub fn is_bypassed(&self) -> bool {
        let sockets = self.sockets.borrow();
        sockets.any_bypass_links() || !self.has_tokio() && sockets.any_foreign_client()
    }

    pub fn has_outside_server(&self) -> bool {
        self.state.borrow().has_outside_server
    }

    /// Whether a server spoke when it was taken to be at rest.
    pub fn was_late(&self) -> bool {
        self.state.borrow().gates.iter().any(|gate| gate.was_late)
    }

    /// The most that could be varied, if there was a link.
    pub fn bounds(&self) -> Option<Allowance> {
        let state = self.state.borrow();
        let most = state.allowances.iter().map(|(_, most)| *most);
        most.reduce(|all, one| all.combine(one, usize::saturating_add))
    }

    pub fn story(&self) -> String {
        self.state.borrow().story.to_string()
    }
}

/// What a `Link` calls.
impl Network {
    pub(super) fn current() -> Option<Explored> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Returns the link's index.
    #[track_caller]
    pub(super) fn add(
        self: &Rc<Self>,
        pilot: Rc<dyn Pilot>,
        route: Rc<Route>,
        listener: TcpListener,
    ) -> usize {
        if !self.has_links.replace(true) {
            let owner = CloseOnDrop(self.clone());
            observe::before_jump(move || owner.step(&*pilot));
        }
        let (mut state, mut sockets) = (self.state.borrow_mut(), self.sockets.borrow_mut());
        sockets.of_links.insert(route.address);
        sockets.servers.insert(route.server);
        state.story.add_link(route.clone());
        state.allowances.push(Default::default());
        let index = state.gates.len();
        state.gates.push(Gate::new(route, listener, self.search, index));
        index
    }

    pub(super) fn allow(&self, link: usize, change: impl FnOnce(&mut Allowance)) {
        let state = &mut *self.state.borrow_mut();
        let (left, most) = &mut state.allowances[link];
        change(left);
        *most = most.combine(*left, usize::max);
        if *left != Allowance::default() {
            state.story.begin_varying();
            state.cast.get_or_insert_default();
        }
    }

    pub(super) fn cut(&self, link: usize) {
        let State { gates, story, .. } = &mut *self.state.borrow_mut();
        self.sockets.borrow_mut().clients.extend(gates[link].accept());
        gates[link].connections.iter().for_each(|it| story.tell(it.name, "CUT by the test"));
        gates[link].cut_all();
    }

    pub(super) fn close(&self, link: usize) {
        self.cut(link);
        self.state.borrow_mut().gates[link].close();
    }
}

/// The hook owns this, so that the links end with the runtime.
struct CloseOnDrop(Rc<Network>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.state.borrow_mut().gates.iter_mut().for_each(Gate::close);
    }
}

impl CloseOnDrop {
    fn step(&self, pilot: &dyn Pilot) -> Jump {
        let (network, state) = (&self.0, &mut *self.0.state.borrow_mut());
        let mut is_unfinished = false;
        for gate in &mut state.gates {
            let clients = gate.accept();
            is_unfinished |= !clients.is_empty() | gate.exchange(network.has_tokio());
            network.sockets.borrow_mut().clients.extend(clients);
        }
        let idle_passes = take(&mut state.idle_passes);
        if is_unfinished {
            return Jump::Postpone(Duration::ZERO);
        }
        state.seal();
        if state.connect(&network.sockets) {
            return Jump::Cancel;
        }
        while let Some(candidate) = state.pick(pilot) {
            if state.send(candidate, pilot) {
                return Jump::Cancel;
            }
            state.seal();
        }
        if network.has_tokio() && idle_passes < IDLE_PASSES {
            state.idle_passes = idle_passes + 1;
            return Jump::Postpone(Duration::ZERO);
        }
        let last_asked = state.last_asked;
        let mut gates = state.gates.iter_mut().enumerate();
        let has_heard = gates.any(|(link, gate)| gate.hold_clock(last_asked != Some(link)));
        if has_heard { Jump::Postpone(Duration::ZERO) } else { Jump::Allow }
    }
}

impl State {
    /// Makes a message of all that each side has sent since its last one.
    fn seal(&mut self) {
        for connection in self.gates.iter_mut().flat_map(|gate| &mut gate.connections) {
            for direction in [ToClient, ToServer] {
                let lane = connection.lane_mut(direction);
                if !lane.arriving.is_empty() {
                    self.sealed += 1;
                    lane.queue.push_back(Message { rank: self.sealed, ..take(&mut lane.arriving) });
                }
            }
        }
    }

    /// Connects one new client to its server. Returns whether there was one.
    fn connect(&mut self, sockets: &RefCell<Sockets>) -> bool {
        for (link, gate) in self.gates.iter_mut().enumerate() {
            let Some(index) = gate.connections.iter().position(|it| it.server.is_none()) else {
                continue;
            };
            let name = gate.connections[index].name;
            match gate.connect(index) {
                Ok(address) => drop(sockets.borrow_mut().of_links.insert(address)),
                Err(error) => self.story.tell(name, format_args!("cannot connect: {error}")),
            }
            self.has_outside_server |= gate.is_outside();
            self.last_asked = Some(link);
            return true;
        }
        false
    }

    /// Whose message goes next. Unasked, that is the connection that went last, or else the oldest.
    fn pick(&mut self, pilot: &dyn Pilot) -> Option<Candidate> {
        let open = self.gates.iter().filter(|gate| !gate.route.is_held.get());
        let mut ready = Vec::new();
        for (index, connection) in open.flat_map(|gate| gate.connections.iter().enumerate()) {
            for direction in [ToClient, ToServer] {
                let (name, message) = (connection.name, connection.lane(direction).ready());
                ready.extend(message.map(|it| Candidate { name, index, direction, rank: it.rank }));
            }
        }
        ready.sort_by_key(|candidate| candidate.rank);
        if let Some(plain) = ready.iter().find(|it| !self.allowances[it.name.link].0.reorders) {
            return Some(*plain);
        }
        ready.sort_by_key(|candidate| Some(candidate.name) != self.last);
        let mut names = Vec::new();
        for candidate in &ready {
            if !names.contains(&candidate.name) {
                names.push(candidate.name);
            }
        }
        let cost = if Some(*names.first()?) == self.last { Cost::Switch } else { Cost::Free };
        let name = names[choose(pilot, names.len(), cost)];
        self.last = Some(name);
        // Both of its sides may have a message.
        ready.retain(|candidate| candidate.name == name);
        Some(ready[choose(pilot, ready.len(), Cost::Switch)])
    }

    /// Returns false if only a server outside the loop can have noticed.
    fn send(
        &mut self,
        Candidate { name, index, direction, .. }: Candidate,
        pilot: &dyn Pilot,
    ) -> bool {
        let (gate, (left, _)) = (&mut self.gates[name.link], &mut self.allowances[name.link]);
        let is_outside = gate.is_surely_outside();
        let lane = gate.connections[index].lane_mut(direction);
        let mut message = lane.queue.pop_front().expect("a candidate has a message");
        pilot.note_message(self.cast.as_mut().map(|cast| {
            // A connection's number depends on the set-up, which may differ in a first run.
            let part = cast.iter().position(|it| *it == name).unwrap_or(cast.len());
            cast.extend((part == cast.len()).then_some(name));
            (part as u64) << 2 | (direction as u64) << 1 | u64::from(message.end.is_some())
        }));
        self.last_asked = (direction == ToServer).then_some(name.link);

        let fates = left.fates(message.bytes.len());
        let fate = fates[choose(pilot, fates.len(), Cost::Fault)];
        let is_private =
            fate == Fate::Pass && direction == ToServer && message.end.is_none() && is_outside;
        let (story, length) = (&mut self.story, message.bytes.len());
        let mut tell = |prefix: &dyn std::fmt::Display| {
            story.tell(name, format_args!("{direction} {prefix}{message}"))
        };
        match fate {
            Fate::Pass => tell(&""),
            Fate::Cut(0) => tell(&"CUT, and this is lost: "),
            Fate::Cut(bytes) if bytes == length => tell(&"CUT just after this: "),
            Fate::Cut(bytes) => tell(&format_args!("CUT after {bytes} of {length} bytes: ")),
            Fate::Delay => tell(&format_args!("DELAYED by {:?}: ", left.delay)),
            Fate::Split(bytes) => tell(&format_args!("SPLIT after {bytes} of {length} bytes: ")),
        }
        match fate {
            Fate::Pass => {
                if !gate.deliver(index, direction, message, true) {
                    self.story.tell(name, "   (the server is silent)");
                }
            }
            Fate::Cut(bytes) => {
                left.cuts -= 1;
                message.bytes.truncate(bytes);
                if bytes > 0 {
                    gate.deliver(
                        index,
                        direction,
                        Message { end: None, ..message },
                        bytes == length,
                    );
                }
                gate.cut(name);
            }
            Fate::Delay => {
                left.delays -= 1;
                lane.queue.push_front(message);
                let is_delayed = lane.is_delayed.clone();
                is_delayed.set(true);
                set_timeout(left.delay, move || is_delayed.set(false)).set_ref(false);
            }
            Fate::Split(bytes) => {
                left.splits -= 1;
                let piece =
                    Message { bytes: message.bytes.drain(..bytes).collect(), ..Message::default() };
                lane.queue.push_front(message);
                gate.deliver(index, direction, piece, false);
            }
        }
        !is_private
    }
}

fn choose(pilot: &dyn Pilot, options: usize, cost: Cost) -> usize {
    if options > 1 { pilot.choose(Fork { options, cost }) } else { 0 }
}
