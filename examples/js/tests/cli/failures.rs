//! How a run ends when something is wrong, or the script says so.

use crate::command::{run, run_file, run_files};

#[test]
fn a_failure_names_its_file_line_and_cause_and_exits_with_1() {
    let failures = [
        ("throw new TypeError('boom')", "TypeError: boom"),
        ("throw 'text'", "Uncaught 'text'"),
        ("setImmediate(() => { throw { code: 7 }; })", "Uncaught { code: 7 }"),
        ("queueMicrotask(() => missing())", "missing is not defined"),
        ("Promise.reject(new Error('no'))", "Error: no"),
        ("Promise.reject(42).then(() => {})", "the reason \"42\""),
        ("(async () => { await 1; throw 'late'; })()", "the reason \"late\""),
        ("new Promise((_, no) => setImmediate(no, 'x')).then(() => {})", "the reason \"x\""),
        ("require('fs').promises.stat('missing')", "ENOENT"),
        ("const { a } = undefined", "TypeError"),
        ("const b = this.no.b", "TypeError"),
        ("for (const each of 1);", "TypeError"),
        ("if (null.c);", "TypeError"),
        ("let a = (;", "SyntaxError"),
        ("if (true) {", "SyntaxError: Unexpected end of input"),
        ("function f() { await 1; }", "only in an async function"),
        ("await 1; throw new Error('in a module')", "Error: in a module"),
        ("console.log(“hi”)", "smart quotes"),
        ("console.log(\u{200b}1)", "a zero-width space (U+200B) in column 13"),
        ("function f(a: number): void {}", "TypeScript"),
        ("interface Point { x: number }", "TypeScript"),
        ("const p = new Promise<void>((done) => done())", "TypeScript"),
        ("process.abort()", "TypeError: process.abort is not a function"),
        ("require('fs').watch('.', () => {})", "TypeError: (...).watch is not a function"),
        (
            "const { scrypt } = require('crypto'); scrypt(String(1), () => {})",
            ": scrypt is not a function",
        ),
        ("fetch('/')", "phaseloop-js has no fetch"),
        ("process.stdin.resume()", "does not support process.stdin"),
        (
            "require('fs').readdirSync('.', { recursive: true })",
            "the option 'recursive' of fs.readdir",
        ),
        ("document.title", "--page"),
        ("require('http')", "'http'. phaseloop-js has only: assert, "),
        ("(function again() { again(); })()", "RangeError: Maximum call stack size exceeded"),
    ];
    for (line, cause) in failures {
        let ran = run("", &format!("setTimeout(() => console.log('WRONG'), 1e6);\n{line}\n"));
        assert!(ran.errors.starts_with(&format!("[stdin]:2\n{line}\n")), "{ran:?}");
        assert!(ran.errors.contains(cause), "{ran:?}");
        assert_eq!((ran.code, &*ran.out), (Some(1), ""), "{line}");
    }
}

#[test]
fn endless_recursion_is_a_range_error_wherever_it_runs() {
    let source = "const bus = new (require('events'))().on('x', () => bus.emit('x'));
        let nested = [];
        for (let i = 0; i < 200000; i++) nested = [nested];
        const custom = { [Symbol.for('nodejs.util.inspect.custom')]: () => console.log(custom) };
        const attempts = [() => bus.emit('x'), () => nested.flat(Infinity), () => console.log(custom)];
        for (const attempt of attempts) {
            try { attempt(); } catch (error) { console.log(error.name); }
        }
        (async function again() { await again(); })().catch((error) => console.log(error.name));";
    assert_eq!(run("", source).lines(), ["RangeError"; 4]);
}

#[test]
fn exit_codes_and_last_words_are_nodes() {
    let endings = [
        ("process.exitCode = 2", 2, "exit 2\n"),
        ("process.exit()", 0, "exit 0\n"),
        ("process.nextTick(wrong); try { process.exit(3); } finally { wrong(); }", 3, "exit 3\n"),
        ("new Promise(() => process.exit(4)); wrong()", 4, "exit 4\n"),
        (
            "(async () => process.exit(await '5'))().catch(wrong); queueMicrotask(wrong)",
            5,
            "exit 5\n",
        ),
        (
            "setInterval(wrong, 1e6); setImmediate(process.exit, 6); setImmediate(wrong)",
            6,
            "exit 6\n",
        ),
        ("process.on('beforeExit', wrong); throw 1", 1, "exit 1\n"),
        ("process.on('exit', () => (process.exitCode = 9)); throw 1", 9, "exit 1\n"),
        ("process.on('exit', () => process.exit(8)).on('exit', wrong)", 8, "exit 0\n"),
        ("process.on('uncaughtException', () => { throw 2; }); throw 1", 7, ""),
    ];
    for (ending, code, out) in endings {
        let source = format!(
            "const wrong = () => console.log('WRONG');
            process.on('exit', (code) => console.log('exit', code));
            {ending}"
        );
        let ran = run("", &source);
        assert_eq!((ran.code, &*ran.out), (Some(code), out), "{ending}");
    }
}

#[test]
fn bad_input_is_refused_before_the_script_runs() {
    let refusals = [
        ("--profile deno", "node, phase-boundary, browser"),
        ("--trace out.png", ".html, .json or .txt"),
        ("--page outer", "a dot and a class name"),
        ("--click .inner", "--page"),
        ("--page .outer --click .inner", "cannot click .inner: the page is .outer"),
        ("--replay 1", "is not a schedule"),
        ("--compare --explore", "cannot be used with"),
    ];
    for (options, cause) in refusals {
        let ran = run(options, "console.log('WRONG')");
        assert!(ran.errors.contains(cause) && ran.out.is_empty() && ran.code > Some(0), "{ran:?}");
    }
    let missing = run_file("", "missing.js".as_ref());
    assert!(missing.errors.starts_with("phaseloop-js: cannot read missing.js: "), "{missing:?}");
    assert_eq!(missing.code, Some(1));
    assert!(run("", "1\0;\0").errors.contains("must be UTF-8 text"));
}

#[test]
fn a_markdown_fence_and_a_typescript_file_are_named() {
    for pasted in ["```js\nconsole.log(1)\n```\n", "Try:\n```\nconsole.log(`a`)\n```"] {
        let ran = run("", pasted);
        assert!(ran.errors.contains("is a Markdown code fence") && ran.out.is_empty(), "{ran:?}");
    }
    assert!(run_files("", &[("a.ts", "")]).errors.contains("it is TypeScript"));
}

#[test]
fn a_script_that_catches_a_missing_function_is_told_its_name() {
    let source =
        "const bus = {};\ntry { bus.fire(1); } catch (error) { console.log(error.message); }";
    assert_eq!(run("", source).lines(), ["bus.fire is not a function"]);
}
