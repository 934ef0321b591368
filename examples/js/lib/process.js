// `process`, and the guard round every callback that the loop makes.
import { coded, expectFunction, lineIn, lineOf } from './errors.js';
import { EventEmitter } from './events.js';
import { inspect } from './inspect.js';
import { native } from './native.js';
import { handlerLines } from './promise.js';
import { labelled, noteCall, noteError } from './trace.js';

const EXIT_UNCAUGHT = 1;
const EXIT_HANDLER_FAILED = 7;

export const process = new EventEmitter();
let isExiting = false;

export const exitCode = () => process.exitCode | 0;

/** `callback`, ready to hand to the loop: it has a label, and what it throws is an uncaught exception. */
export function guarded(name, callback, line) {
  const call = labelled(name, callback, line);
  return (...args) => {
    try {
      call(...args);
    } catch (error) {
      uncaught(error, 'uncaughtException', lineOf(error) ?? lineIn(native.thrownAt(error)));
    }
  };
}

function uncaught(error, origin, line) {
  try {
    process.emit('uncaughtExceptionMonitor', error, origin);
    if (process.emit('uncaughtException', error, origin)) return;
  } catch (second) {
    report(second, lineOf(second) ?? lineIn(native.thrownAt(second)));
    halt(EXIT_HANDLER_FAILED);
  }
  report(error, line);
  process.exitCode = EXIT_UNCAUGHT;
  try {
    announceExit();
  } catch {
    // The first error is the one to tell.
  }
  halt(exitCode());
}

function report(error, line) {
  const lines = native.source.trimEnd().split(/\r\n?|[\n\u2028\u2029]/);
  let text = error instanceof Error ? inspect(error) : `Uncaught ${inspect(error)}`;
  // An unclosed bracket is noticed past the end, in the function that wraps the script.
  if (line > lines.length) [line, text] = [lines.length, 'SyntaxError: Unexpected end of input'];
  const place = line ? `${native.file}:${line}\n${lines[line - 1].trimEnd()}` : native.file;
  noteError(text, line, true);
  native.print(2, `${place}\n\n${text}\n${advice(error, place)}`.toWellFormed());
}

function advice(error, place) {
  if (error instanceof SyntaxError && /\n.*\b(import|export|await)\b/.test(place)) {
    return 'Scripts run as CommonJS: use `require`, and `await` only in an async function.\n';
  }
  if (error instanceof ReferenceError && /^(document|window|MutationObserver) /.test(error.message)) {
    return 'A page needs an option such as `--page .outer/.inner`.\n';
  }
  return '';
}

class UnhandledPromiseRejection extends Error {
  name = 'UnhandledPromiseRejection';
}

/** `sites` is where the promise was rejected, if that is known. */
export function unhandledRejection(reason, promise, sites, isHandledLate) {
  if (isHandledLate) return void process.emit('rejectionHandled', promise);
  if (process.emit('unhandledRejection', reason, promise)) return;
  let error = reason;
  if (Object(reason) !== reason || !('stack' in reason)) {
    const text = typeof reason === 'string' ? reason : inspect(reason);
    const message = `A promise was rejected with the reason "${text}", and had no handler.`;
    error = coded(UnhandledPromiseRejection, 'ERR_UNHANDLED_REJECTION', message);
  }
  uncaught(error, 'unhandledRejection', lineOf(reason) ?? lineIn(sites) ?? handlerLines.get(promise));
}

function announceExit() {
  if (isExiting) return;
  isExiting = true;
  process.emit('exit', exitCode());
}

/** The loop has run dry for good. */
export const finish = guarded('exit', announceExit);

function halt(code) {
  native.halt(code);
  // QuickJS looks for an interrupt only now and then. It unwinds past every `catch` and `finally`.
  for (;;);
}

export function printer(descriptor) {
  return (text) => {
    noteCall();
    native.print(descriptor, String(text).toWellFormed());
  };
}

function stream(descriptor) {
  const print = printer(descriptor);
  return {
    write(text, ...rest) {
      print(text);
      if (typeof rest.at(-1) === 'function') process.nextTick(rest.at(-1));
      return true;
    },
  };
}

const nanoseconds = () => BigInt(Math.round(native.now() * 1e6));

function hrtime([seconds, nanos] = [0, 0]) {
  const span = Number(nanoseconds()) - seconds * 1e9 - nanos;
  return [Math.floor(span / 1e9), span % 1e9];
}

Object.assign(process, {
  argv: ['phaseloop-js', native.file],
  env: {},
  exitCode: undefined,
  stdout: stream(1),
  stderr: stream(2),
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
  uptime: () => native.now() / 1000,

  nextTick(callback, ...args) {
    expectFunction(callback);
    if (!isExiting) native.nextTick(guarded('process.nextTick', () => callback(...args)));
  },

  exit(code) {
    if (code !== undefined) process.exitCode = code;
    announceExit();
    halt(exitCode());
  },

  emitWarning(message, name = 'Warning') {
    const warning = message instanceof Error ? message : Object.assign(new Error(message), { name });
    process.nextTick(() => {
      process.stderr.write(`${warning}\n`);
      process.emit('warning', warning);
    });
  },
});
