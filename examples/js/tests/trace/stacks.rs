//! The calls that are steps, with their names, lines and stacks.

use crate::data::Data;
use crate::trace;

fn calls(source: &str) -> Vec<String> {
    Data::of(&trace("", source).1).calls().map(|(_, stack)| stack.join(" ")).collect()
}

#[test]
fn each_log_has_the_stack_of_its_moment() {
    let expected = [
        "console.log:6 (script):6",
        "console.log:3 second:3 (script):7",
        "console.log:8 (script):8",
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
        "console.info:1 (script):1",
        "console.warn:1 (script):1",
        "setTimeout:3 later:3 (script):8",
        "then:15 (script):15",
        "say:10 named:10 (anonymous):4",
    ];
    assert_eq!(calls(source), expected);
    assert_eq!(calls(&source.replace('\n', "\r\n")), expected);
}

#[test]
fn a_deep_stack_says_that_it_is_cut() {
    let calls = calls("function down(n) { n ? down(n - 1) : console.log(n) }\ndown(20); down(200)");
    assert_eq!(calls[0].matches("down:1").count(), 21);
    assert!(calls[0].ends_with("(script):2") && calls[1].contains("(and more)"), "{calls:?}");
}

#[test]
fn tracing_leaves_a_scripts_own_stack_settings_alone() {
    let source = "Error.stackTraceLimit = 1; console.log('a'); console.log(Error.stackTraceLimit);
        Error.prepareStackTrace = () => 'mine'; console.log('b');
        Error = undefined; setTimeout(() => console.log('c'));";
    assert_eq!(trace("", source).0, "a\n1\nb\nc\n");
}
