//! The page: listeners, observers, and their place among promise jobs.

use crate::command::{run, run_files};

fn on_page(options: &str, script: &str) -> String {
    let source = format!(
        "const [outer, inner] = ['.outer', '.inner'].map((name) => document.querySelector(name));
        const say = (word) => () => console.log(word);
        {script}"
    );
    let options = format!("--profile browser --page .outer/.inner {options}");
    run(&options, &source).lines().join(" ")
}

#[test]
fn an_observer_keeps_its_place_among_promise_jobs() {
    let script = "new MutationObserver(say('observer')).observe(outer, { attributes: true });
        Promise.resolve().then(say('a')).then(say('c'));
        outer.setAttribute('x', 1);
        queueMicrotask(say('b'));";
    assert_eq!(on_page("", script), "a observer b c");
}

#[test]
fn an_event_goes_down_and_then_up() {
    let script = "for (const each of [document, outer, inner]) {
            const name = each.className || 'document';
            each.addEventListener('click', say(`up-${name}`));
            each.addEventListener('click', say(`down-${name}`), true);
        }";
    let order = "down-document down-outer down-inner up-inner up-outer up-document";
    assert_eq!(on_page("--click .inner", script), order);
}

#[test]
fn listeners_can_be_stopped_removed_and_used_up() {
    let script = "const [twice, gone] = [say('single'), say('WRONG')];
        let clicks = 0;
        inner.addEventListener('click', say('once'), { once: true });
        for (const listener of [twice, twice, gone]) inner.addEventListener('click', listener);
        inner.removeEventListener('click', gone);
        inner.onclick = (event) => {
            if (++clicks === 1) event.stopPropagation();
            if (clicks === 2) event.stopImmediatePropagation();
        };
        inner.addEventListener('click', say('last'));
        outer.addEventListener('click', function ({ target, currentTarget }) {
            console.log(target === inner && currentTarget === outer && this === outer);
        });";
    let clicks = "--click .inner --click .inner --click .inner";
    assert_eq!(on_page(clicks, script), "once single last single single last true");
}

#[test]
fn a_listener_that_throws_costs_no_other() {
    let script = "process.on('uncaughtException', (error) => console.log(error));
        inner.addEventListener('click', () => { throw 'thrown'; });
        outer.addEventListener('click', say('outer'));
        inner.click();
        console.log('end');";
    assert_eq!(on_page("--click .inner", script), "thrown outer end thrown outer");
}

#[test]
fn one_observer_hears_many_elements_in_one_call() {
    let script = "const text = (all) => all.map((it) => `${it.target.className}:${it.oldValue}`).join();
        const observer = new MutationObserver((records) => {
            console.log(text(records));
            observer.disconnect();
            outer.setAttribute('x', 'unheard');
        });
        observer.observe(outer, { subtree: true, attributeOldValue: true, attributeFilter: ['x'] });
        inner.setAttribute('x', 1);
        console.log(text(observer.takeRecords()));
        inner.setAttribute('x', 2);
        inner.setAttribute('y', 3);
        outer.setAttribute('x', 4);
        console.log(inner.getAttribute('x'), inner.getAttribute('z'), document.querySelector('.no'));";
    assert_eq!(on_page("", script), "inner:null 2 null null inner:1,outer:null");
}

#[test]
fn a_script_may_exit_from_a_listener_with_work_of_every_kind_waiting() {
    let script = "new MutationObserver(say('WRONG')).observe(outer, { attributes: true });
        const { port1, port2 } = new MessageChannel();
        port1.postMessage(port2);
        require('fs').readFile('.', say('WRONG'));
        Promise.reject(setTimeout(say('WRONG')));
        outer.setAttribute('x', 1);
        inner.onclick = () => process.exit();
        outer.onclick = say('WRONG');
        inner.click();
        console.log('WRONG');";
    assert_eq!(on_page("", script), "");
}

#[test]
fn a_page_may_have_ids_and_tags() {
    let script = "document.getElementById('go').onclick = ({ target }) => console.log(target.tagName);
        document.querySelector('ul > button.big').addEventListener('click', () => console.log('big'));";
    let ran = run("--profile browser --page ul/button#go.big --click #go", script);
    assert_eq!(ran.lines(), ["BUTTON", "big"]);
}

#[test]
fn an_html_file_loads_its_scripts_and_reports_their_lines() {
    let page = "\u{feff}<!doctype html>\r\n<script src=late.js defer></script><script src='js/now.js'></script>\r\n\
        <!-- <script>hidden</script> -->\r\n<script>\r\nmissing();\r\n</script>\r\n\
        <script type=module>import { word } from './js/word.js'; console.log(word);</script>";
    let files = [
        ("page.html", page),
        ("late.js", "console.log('deferred', now)"),
        ("js/now.js", "var now = 'now'; console.log(now)"),
        ("js/word.js", "export const word = 'imported';"),
    ];
    let ran = run_files("", &files);
    assert_eq!((ran.code, &*ran.out), (Some(1), "now\ndeferred now\nimported\n"), "{ran:?}");
    assert!(ran.errors.contains("page.html:5\nmissing();\n\nUncaught ReferenceError"), "{ran:?}");
}

#[test]
fn what_a_page_lacks_is_refused_by_name() {
    let refusals = [
        ("", "<script src='https://example.invalid/a.js'></script>", "a script from the network"),
        (
            "",
            "<script>document.createElement('img').onload = () => {}</script>",
            "'load' event of <img>",
        ),
        ("", "<body><script>document.body.offsetWidth</script>", "Element.offsetWidth"),
        ("", "<script>document.querySelector('a:hover')</script>", "the selector 'a:hover'"),
        (
            "",
            "<script>document.head.append(document.createElement('script'))</script>",
            "a <script>",
        ),
        (
            "",
            "<script>new MutationObserver(() => {}).observe(document, {})</script>",
            "'childList'",
        ),
        ("", "<script type=module>import 'node:fs'</script>", "Cannot find module 'node:fs'"),
        ("--click #none", "<p>", "cannot click #none"),
    ];
    for (options, page, cause) in refusals {
        let ran = run(options, page);
        assert!(ran.errors.contains(cause) && ran.code == Some(1), "{ran:?}");
    }
}
