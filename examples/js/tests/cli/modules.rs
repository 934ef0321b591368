//! Which files are modules.

use crate::command::{run, run_files};

const ORDER: &str =
    "process.nextTick(console.log, 'tick'); queueMicrotask(() => console.log('job'));";
const AS_MODULE: [&str; 2] = ["job", "tick"];
const AS_COMMONJS: [&str; 2] = ["tick", "job"];

#[test]
fn the_name_or_the_nearest_package_says_what_a_file_is() {
    let module = ("package.json", "\u{feff}{ \"type\": \"module\" }\r\n");
    let cases = [
        ("a.js", vec![module], AS_MODULE),
        ("deep/er/a.js", vec![module], AS_MODULE),
        ("a.cjs", vec![module], AS_COMMONJS),
        ("inner/a.js", vec![module, ("inner/package.json", "{}")], AS_COMMONJS),
        ("a.mjs", vec![("package.json", r#"{ "type": "commonjs" }"#)], AS_MODULE),
    ];
    for (name, mut files, order) in cases {
        files.insert(0, (name, ORDER));
        assert_eq!(run_files("", &files).lines(), order, "{name}");
    }
    let broken = run_files("", &[("a.js", ORDER), ("package.json", "{")]);
    assert!(broken.errors.contains("package.json is invalid"), "{broken:?}");
}

#[test]
fn pasted_code_is_a_module_only_if_it_must_be() {
    for line in ["import 'node:fs';", "export {};", "await 0;", "import.meta.url;"] {
        assert_eq!(run("", &format!("{ORDER} {line}")).lines(), AS_MODULE, "{line}");
    }
    for line in ["import('node:fs');", "async () => await 0;", "// import export"] {
        assert_eq!(run("", &format!("{ORDER} {line}")).lines(), AS_COMMONJS, "{line}");
    }
}

#[test]
fn an_await_that_never_ends_exits_with_13() {
    let ran = run("", "process.on('exit', console.log); await new Promise(() => {});");
    assert_eq!((ran.code, &*ran.out), (Some(13), "13\n"));
    assert!(ran.errors.contains("unsettled top-level await"), "{ran:?}");
}

#[test]
fn an_error_in_another_file_names_that_file() {
    for main in ["require('./part.js')", "import './part.js'"] {
        let ran = run_files("", &[("main.js", main), ("part.js", "\nnull.x;")]);
        assert!(ran.errors.contains("part.js:2\nnull.x;\n"), "{ran:?}");
        assert_eq!(ran.code, Some(1));
    }
}

#[test]
fn a_failed_import_that_is_caught_is_no_failure() {
    let main = "for (const name of ['./throws.mjs', './broken.mjs', './throws.mjs']) {
        await import(name).catch((error) => console.log(error.name));
    }";
    let files = [("main.mjs", main), ("throws.mjs", "null.x"), ("broken.mjs", "let = (")];
    assert_eq!(run_files("", &files).lines(), ["TypeError", "SyntaxError", "TypeError"]);
}

#[test]
fn files_may_require_or_import_each_other() {
    let common = [
        ("a.js", "exports.early = 1; require('./b'); exports.late = 2;"),
        ("b.js", "console.log(require('./a.js'));"),
    ];
    assert_eq!(run_files("", &common).lines(), ["{ early: 1 }"]);
    let modules = [
        ("a.mjs", "import './b.mjs'; export function a() {} console.log('a');"),
        ("b.mjs", "import { a } from './a.mjs'; console.log('b', typeof a);"),
    ];
    assert_eq!(run_files("", &modules).lines(), ["b function", "a"]);
}
