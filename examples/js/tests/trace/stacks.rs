//! The calls that are steps, with their names, lines and stacks.

use crate::data::Data;
use crate::trace;
use std::process::Command;

fn calls(source: &str) -> Vec<String> {
    Data::of(&trace("", source).1).calls().map(|(_, stack)| stack.join(" ")).collect()
}

#[test]
fn each_log_has_the_stack_of_its_moment() {
    let expected = [
        "console.log:6 console.log (script):6",
        "console.log:3 console.log second:3 (script):7",
        "console.log:8 console.log (script):8",
    ];
    assert_eq!(calls(include_str!("../../puzzles/call-stack.js")), expected);
}

#[test]
fn a_call_of_several_lines_stands_where_it_opens() {
    let source =
        "const delay = 5, say = console.log; console.info('é', String(delay)); console.warn(1);
        function later(callback) {
          setTimeout(() => {
            callback(')'); // setTimeout(
          }, Math.max(delay,
            1));
        }
        later(
          function named() {
            say(
              /[(]/.source, String(delay));
          },
          delay);
        Promise.resolve()
          .then(
            String);";
    let expected = [
        "console.info:1 console.info (script):1",
        "console.warn:1 console.warn (script):1",
        "setTimeout:3 setTimeout later:3 (script):8",
        "then:15 then (script):15",
        // The engine's line fits both `say` and `String`.
        "console.log:? named:? (anonymous):4",
    ];
    assert_eq!(calls(source), expected);
    assert_eq!(calls(&source.replace('\n', "\r\n")), expected);
}

#[test]
fn a_deep_stack_says_that_it_is_cut() {
    let calls = calls("function down(n) { n ? down(n - 1) : console.log(n) }\ndown(20); down(200)");
    assert_eq!(calls[0].matches("down:1").count(), 21);
    assert!(calls[0].ends_with("(script):2") && calls[1].ends_with("down:1 ?"), "{calls:?}");
}

#[test]
fn tracing_leaves_a_scripts_own_stack_settings_alone() {
    let source = "Error.stackTraceLimit = 1; console.log('a'); console.log(Error.stackTraceLimit);
        Error.prepareStackTrace = () => 'mine'; console.log('b');
        Error = undefined; setTimeout(() => console.log('c'));";
    assert_eq!(trace("", source).0, "a\n1\nb\nc\n");
    assert!(
        calls(source).iter().all(|call| call.contains("(script)") || call.contains("(anonymous)"))
    );
}

#[test]
fn an_await_and_a_throw_have_the_stacks_of_their_moments() {
    let awaits = calls(include_str!("../traces/nested-awaits.js"));
    assert!(awaits.contains(&"await:3 inner:3 middle:9 outer:15 (script):19".into()), "{awaits:?}");
    let throws = calls(include_str!("../traces/throws.js"));
    assert!(throws.last().unwrap().ends_with(" of undefined:4 parse:4 handle:9"), "{throws:?}");
}

#[test]
fn code_with_no_file_has_frames_with_no_lines() {
    assert_eq!(
        calls("eval('(function made() { console.log(1) })()')"),
        ["console.log:? made (eval) (script):1"]
    );
}

#[test]
fn a_script_cannot_tell_that_its_awaits_are_traced() {
    let source = "const show = (value) => console.log(value);
        async function all(x) {
          show(await(x).length); show(await [x][0]); show(await -1 + 3); show(await `${x}`.length);
          show(await new Map([[1, 2]]).size); show(await await x ? 'yes' : 'no'); show((await x)[0]);
          show(await /* why */ { then: (done) => done('thenable') } // and
          );
          for await (const each of [x]) show(await each)
          try { await x.missing(); } catch (error) { show(error.message); }
          class Own extends Promise { constructor(f) { show('made'); super(f); } }
          await Own.resolve().then(() => {}).finally(() => {});
        }
        function sloppy() { var await = (x) => x + 1; return await(1); }
        all('ab'); show(sloppy()); show(all.toString()); show(Object.getOwnPropertyNames(globalThis).length);";
    let mut plain = Command::new(env!("CARGO_BIN_EXE_phaseloop-js"));
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, source).unwrap();
    let plain = plain.arg("--virtual-clock").arg(script.path()).output().unwrap();
    assert!(plain.status.success(), "{plain:?}");
    assert_eq!(trace("", source).0, String::from_utf8(plain.stdout).unwrap());
    assert_eq!(calls(source).iter().filter(|call| call.starts_with("await:")).count(), 11);
}
