//! What the ordering corpus cannot show of promises: values, memory and stack.

use super::*;

const LINKS: u32 = 1_000_000;

#[test]
fn a_million_links_settle() {
    bounded(|| {
        let log = Log::default();
        run(|| {
            let (first, resolver) = Promise::<u32>::with_resolvers();
            (0..LINKS)
                .fold(first, |p, _| p.then(|n| n + 1))
                .then(with!(log => move |n| log.push(n)));
            resolver.resolve(0);
        })
        .unwrap();
        assert_eq!(log.take(), [LINKS.to_string()]);
    })
}

#[test]
fn a_million_links_drop_unsettled() {
    bounded(|| {
        // The resolver goes first, or else the runtime goes with the resolver in one of its callbacks.
        for resolver_goes_first in [true, false] {
            let token = Rc::new(());
            let mut runtime = Runtime::builder().build().unwrap();
            runtime
                .enter(|| {
                    let (first, resolver) = Promise::<u32>::with_resolvers();
                    (0..LINKS)
                        .fold(first, |p, _| p.then(|n| n + 1))
                        .then(with!(token => move |_| drop(token)));
                    if !resolver_goes_first {
                        set_timeout(ms(60_000), holding(resolver));
                    }
                })
                .unwrap();
            assert_eq!(Rc::strong_count(&token), if resolver_goes_first { 1 } else { 2 });
            drop(runtime);
            assert_eq!(Rc::strong_count(&token), 1);
        }
    })
}

#[test]
fn a_recursive_promise_loop_uses_no_stack() {
    fn count_down(n: u32) -> Promise<&'static str> {
        Promise::resolve(n)
            .and_then(|n| if n == 0 { Promise::resolve("zero") } else { count_down(n - 1) })
    }
    bounded(|| {
        let log = Log::default();
        run(|| drop(count_down(LINKS / 5).then(with!(log => move |s| log.push(s))))).unwrap();
        assert_eq!(log.take(), ["zero"]);
    })
}

#[test]
fn promise_values_need_not_be_clone() {
    struct Only(u32);
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let (deferred, resolver) = Promise::<Only>::with_resolvers();
                resolver.clone().adopt(Promise::resolve(Only(1)));
                resolver.resolve(Only(100)); // The first call won.
                let all = Promise::all([
                    deferred.finally(|| ()),
                    Promise::race([Promise::resolve(Only(2))]).and_then(Promise::resolve),
                    Promise::any([Promise::reject(Reason::msg("no")), Promise::resolve(Only(3))]),
                    Promise::all_settled([Promise::resolve(Only(4))])
                        .try_then(|mut results| results.remove(0)),
                    Promise::<Only>::reject(Reason::msg("no"))
                        .then_settled(|result| Ok(result.unwrap_or(Only(5)))),
                ]);
                all.then(with!(log => move |values| values.iter().for_each(|v| log.push(v.0))));
            })
            .unwrap();
        assert_eq!(log.take(), ["1", "2", "3", "4", "5"]);
    })
}

#[test]
fn a_single_consumer_gets_the_value_itself_and_clones_get_copies() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let value = vec![7u8; 64];
                let address = value.as_ptr();
                Promise::resolve(value)
                    .then(|v| v)
                    .then(with!(log => move |v| log.push(v.as_ptr() == address)));
                let shared = Promise::resolve(String::from("shared"));
                shared.clone().then(with!(log => move |s| log.push(s)));
                set_immediate(with!(log => move || drop(shared.then(move |s| log.push(s)))));
            })
            .unwrap();
        assert_eq!(log.take(), ["shared", "true", "shared"]);
    })
}

#[test]
fn a_chain_through_captured_resolvers_drops_without_recursion() {
    bounded(|| {
        let token = Rc::new(());
        let main = || {
            let (last, mut resolver) = Promise::<()>::with_resolvers();
            last.finally(holding(token.clone()));
            for _ in 0..LINKS / 5 {
                let (promise, earlier) = Promise::with_resolvers();
                promise.finally(holding(std::mem::replace(&mut resolver, earlier)));
            }
        };
        run(main).unwrap();
        assert_eq!(Rc::strong_count(&token), 1);
    });
}

#[test]
fn a_promise_that_adopts_itself_is_rejected() {
    let lines = logged(|log| {
        let (promise, resolver) = Promise::<()>::with_resolvers();
        resolver.adopt(promise.clone());
        promise.catch(with!(log => move |reason| log.push(reason)));
    });
    assert_eq!(lines, ["a promise cannot adopt itself"]);
}

#[test]
fn a_clone_that_panics_rejects_only_its_own_consumer() {
    struct Fragile;
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            panic!("boom")
        }
    }
    let lines = logged(|log| {
        let promise = Promise::resolve(Fragile);
        for consumer in [promise.clone(), promise] {
            consumer.then(|_| true).catch(|_| false).then(with!(log => move |got| log.push(got)));
        }
    });
    assert_eq!(lines, ["false", "true"]);
}
