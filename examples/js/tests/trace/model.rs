//! Traces of random `async` programs, against a plain model of Node's queues.

use crate::data::Data;
use crate::trace;
use std::collections::VecDeque;
use std::ops::Range;

const GATES: usize = 3;

/// The queues, in the order that Node looks at them, by their names in a trace.
const QUEUES: [&str; 3] = ["tick", "microtask", "immediate"];
const TICKS: usize = 0;
const MICROTASKS: usize = 1;
const IMMEDIATES: usize = 2;

/// One statement of an async function.
enum Statement {
    Log(usize),
    AwaitValue,
    /// A gate is a promise that any function may await or fulfil.
    AwaitGate(usize),
    OpenGate(usize),
    Call(Vec<Statement>),
    AwaitCall(Vec<Statement>),
    /// A call that schedules a function, and the queue that it uses.
    Schedule(&'static str, usize, Vec<Statement>),
}

fn random_body(random: &mut fastrand::Rng, depth: u32) -> Vec<Statement> {
    let statement =
        |random: &mut fastrand::Rng| match random.usize(..if depth == 0 { 7 } else { 14 }) {
            0..3 => Statement::Log(random.usize(..1000)),
            3..5 => Statement::AwaitValue,
            5 => Statement::AwaitGate(random.usize(..GATES)),
            6 => Statement::OpenGate(random.usize(..GATES)),
            7..9 => Statement::Call(random_body(random, depth - 1)),
            9 => Statement::AwaitCall(random_body(random, depth - 1)),
            10 => Statement::Schedule("process.nextTick", TICKS, random_body(random, depth - 1)),
            11 => Statement::Schedule("queueMicrotask", MICROTASKS, random_body(random, depth - 1)),
            12 => Statement::Schedule(
                "Promise.resolve().then",
                MICROTASKS,
                random_body(random, depth - 1),
            ),
            _ => Statement::Schedule("setImmediate", IMMEDIATES, random_body(random, depth - 1)),
        };
    (0..random.usize(1..6)).map(|_| statement(random)).collect()
}

fn call(body: &[Statement]) -> String {
    let text = |statement: &Statement| match statement {
        Statement::Log(number) => format!("console.log({number});\n"),
        Statement::AwaitValue => "await null;\n".into(),
        Statement::AwaitGate(gate) => format!("await gates[{gate}].promise;\n"),
        Statement::OpenGate(gate) => format!("gates[{gate}].resolve();\n"),
        Statement::Call(body) => call(body),
        Statement::AwaitCall(body) => format!("await {}", call(body)),
        Statement::Schedule(name, _, body) => format!("{name}(() => {{\n{}}});\n", call(body)),
    };
    format!("(async () => {{\n{}}})();\n", String::from_iter(body.iter().map(text)))
}

/// What is left of a function, and the promise that it fulfils when it ends.
type Rest<'a> = (&'a [Statement], usize);

#[derive(Default)]
struct Model<'a> {
    /// For each promise, the functions that await it. `None` once it is fulfilled.
    promises: Vec<Option<Vec<Rest<'a>>>>,
    /// Each job that was ever queued, with the callback that queued it.
    jobs: Vec<(Rest<'a>, usize)>,
    queues: [VecDeque<usize>; 3],
    /// The jobs that have run. Callback 0 is the script, so callback `n` ran `order[n - 1]`.
    order: Vec<usize>,
    /// Each number logged, with the queues at that moment.
    logs: Vec<(usize, [VecDeque<usize>; 3])>,
}

impl<'a> Model<'a> {
    fn of(functions: &'a [Vec<Statement>]) -> Self {
        let mut model = Model { promises: vec![Some(Vec::new()); GATES], ..Model::default() };
        for body in functions {
            let function = model.function(body);
            model.resume(function);
        }
        loop {
            while model.queues[..IMMEDIATES].iter().any(|queue| !queue.is_empty()) {
                while model.run_next(TICKS) {}
                while model.run_next(MICROTASKS) {}
            }
            if !model.run_next(IMMEDIATES) {
                return model;
            }
        }
    }

    fn run_next(&mut self, queue: usize) -> bool {
        let Some(job) = self.queues[queue].pop_front() else { return false };
        self.order.push(job);
        self.resume(self.jobs[job].0);
        true
    }

    fn function(&mut self, body: &'a [Statement]) -> Rest<'a> {
        self.promises.push(Some(Vec::new()));
        (body, self.promises.len() - 1)
    }

    fn resume(&mut self, (body, promise): Rest<'a>) {
        for (index, statement) in body.iter().enumerate() {
            let rest = (&body[index + 1..], promise);
            match statement {
                Statement::Log(number) => self.logs.push((*number, self.queues.clone())),
                Statement::AwaitValue => return self.queue(MICROTASKS, rest),
                Statement::AwaitGate(gate) => return self.wait_for(*gate, rest),
                Statement::OpenGate(gate) => self.fulfil(*gate),
                Statement::Call(body) | Statement::AwaitCall(body) => {
                    let callee = self.function(body);
                    self.resume(callee);
                    if matches!(statement, Statement::AwaitCall(_)) {
                        return self.wait_for(callee.1, rest);
                    }
                }
                Statement::Schedule(_, queue, body) => {
                    let callback = self.function(body);
                    self.queue(*queue, callback);
                }
            }
        }
        self.fulfil(promise);
    }

    fn queue(&mut self, queue: usize, rest: Rest<'a>) {
        self.queues[queue].push_back(self.jobs.len());
        self.jobs.push((rest, self.order.len()));
    }

    fn wait_for(&mut self, promise: usize, rest: Rest<'a>) {
        match &mut self.promises[promise] {
            Some(waiters) => waiters.push(rest),
            None => self.queue(MICROTASKS, rest),
        }
    }

    fn fulfil(&mut self, promise: usize) {
        for rest in self.promises[promise].take().into_iter().flatten() {
            self.queue(MICROTASKS, rest);
        }
    }
}

#[test]
fn causes_and_queues_are_those_of_the_model() {
    assert!(check(0..4) > 100, "the programs are too small to show much");
}

#[test]
#[ignore = "slow: it traces many programs"]
fn causes_and_queues_are_those_of_the_model_in_many_programs() {
    assert!(check(4..30) > 1000, "the programs are too small to show much");
}

/// Returns how many callbacks the programs have had.
fn check(seeds: Range<u64>) -> usize {
    let mut callbacks = 0;
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let functions = [(); 4].map(|()| random_body(&mut random, 3));
        let gates = format!(
            "const gates = Array.from({{ length: {GATES} }}, () => Promise.withResolvers());\n"
        );
        let source = gates + &String::from_iter(functions.iter().map(|body| call(body)));
        let (model, (output, page)) = (Model::of(&functions), trace("", &source));
        let data = Data::of(&page);

        let printed = String::from_iter(model.logs.iter().map(|(number, _)| format!("{number}\n")));
        assert_eq!(output, printed, "seed {seed}:\n{source}");
        let causes = model.order.iter().map(|&job| Some(model.jobs[job].1));
        assert_eq!(
            data.causes(),
            Vec::from_iter([None].into_iter().chain(causes)),
            "seed {seed}:\n{source}"
        );

        let logs =
            Vec::from_iter(data.calls().filter(|(_, stack)| stack[0].starts_with("console.log:")));
        assert_eq!(logs.len(), model.logs.len(), "seed {seed}:\n{source}");
        for ((step, _), (_, queues)) in logs.iter().zip(&model.logs) {
            for (kind, queue) in QUEUES.iter().zip(queues) {
                let shown =
                    data.queue(kind, *step).into_iter().map(|callback| model.order[callback - 1]);
                assert_eq!(
                    VecDeque::from_iter(shown),
                    *queue,
                    "{kind}, step {step}, seed {seed}:\n{source}"
                );
            }
        }
        callbacks += model.order.len();
    }
    callbacks
}
