// `process`, and the guard round every callback that the loop makes.
import { coded, expectFunction, placeIn, placeOf, refuseProperties, unsupported } from './errors.js';
import { EventEmitter } from './events.js';
import { inspect } from './inspect.js';
import { native } from './native.js';
import { handlerPlace } from './promise.js';
import { report } from './report.js';
import { asPrint, asStep, entering, labelled, noteEnding, placeOfCall } from './trace.js';

const EXIT_UNCAUGHT = 1;
const EXIT_HANDLER_FAILED = 7;

export const process = new EventEmitter();
let isExiting = false;

export const exitCode = () => process.exitCode | 0;

/** A page sets `error` and `rejection` here, because there a failure ends only its own task. */
export const pageHandlers = {};
const isPagesFailure = () => pageHandlers.error && process.listenerCount('uncaughtException') === 0;

/**
 * `callback`, ready to hand to the loop: it has a label, and what it throws is an uncaught exception.
 * The result returns whether `callback` got to its end.
 */
export function guarded(name, callback, place, note) {
  const call = labelled(name, callback, place, note);
  return (...args) => {
    try {
      call(...args);
      return true;
    } catch (error) {
      uncaught(error);
      return false;
    }
  };
}

/** The script's call that schedules `callback`, as a step. `handOver` gives the guarded callback to the loop. */
export const schedule = (name, callback, handOver) => asStep(name, (place) => handOver(guarded(name, callback, place)));

export function uncaught(error, origin = 'uncaughtException', place = placeOf(error)) {
  if (isPagesFailure()) return pageHandlers.error(error, place);
  try {
    process.emit('uncaughtExceptionMonitor', error, origin);
    if (process.emit('uncaughtException', error, origin)) return undefined;
  } catch (second) {
    report(second, placeOf(second), { endsRun: true });
    halt(EXIT_HANDLER_FAILED);
  }
  report(error, place, { endsRun: true, isRejection: origin === 'unhandledRejection' });
  process.exitCode = EXIT_UNCAUGHT;
  try {
    announceExit();
  } catch {
    // The first error has been reported, and it is the one that matters.
  }
  return halt(exitCode());
}

class UnhandledPromiseRejection extends Error {
  name = 'UnhandledPromiseRejection';
}

/** `sites` is where the promise was rejected, if that is known. */
export function unhandledRejection(reason, promise, sites, isHandledLate) {
  if (isHandledLate) {
    if (isPagesFailure()) pageHandlers.lateHandler(reason, promise);
    if (process.emit('rejectionHandled', promise) || isPagesFailure()) return;
    process.emitWarning('Promise rejection was handled asynchronously', 'PromiseRejectionHandledWarning');
    return;
  }
  if (process.emit('unhandledRejection', reason, promise)) return;
  const place = (reason instanceof Error ? placeOf(reason) : undefined) ?? placeIn(sites) ?? handlerPlace(promise);
  if (isPagesFailure()) return void pageHandlers.rejection(reason, promise, place);
  let error = reason;
  if (Object(reason) !== reason || !('stack' in reason)) {
    const text = typeof reason === 'string' ? reason : inspect(reason);
    const message = `A promise was rejected with the reason "${text}", and had no handler.`;
    error = coded(UnhandledPromiseRejection, 'ERR_UNHANDLED_REJECTION', message);
  }
  uncaught(error, 'unhandledRejection', place);
}

export function announceExit() {
  if (isExiting) return;
  isExiting = true;
  process.emit('exit', exitCode());
}

function halt(code) {
  native.halt(code);
  // QuickJS looks for an interrupt only now and then. It then unwinds past every `catch` and `finally`.
  for (;;);
}

export function printer(descriptor, name) {
  return (value) => {
    const text = String(value).toWellFormed();
    asPrint(name, () => native.print(descriptor, text));
  };
}

/** A write is done at once, as Node's to a file or a terminal is. */
function stream(fd, name) {
  const print = printer(fd, `process.${name}.write`);
  return Object.assign(new EventEmitter(), {
    fd,
    write(chunk, ...rest) {
      print(ArrayBuffer.isView(chunk) ? native.decodeUtf8(chunk) : chunk);
      if (typeof rest.at(-1) === 'function') process.nextTick(rest.at(-1));
      return true;
    },
  });
}

const nanoseconds = () => BigInt(Math.round(native.now() * 1e6));

function hrtime([seconds, nanos] = [0, 0]) {
  const span = Number(nanoseconds()) - seconds * 1e9 - nanos;
  return [Math.floor(span / 1e9), span % 1e9];
}

Object.assign(process, {
  title: 'phaseloop-js',
  argv: ['phaseloop-js', native.file, ...native.scriptArguments],
  execArgv: [],
  env: Object.fromEntries(native.environment()),
  pid: native.pid,
  platform: { windows: 'win32', macos: 'darwin' }[native.system] ?? native.system,
  arch: { x86_64: 'x64', aarch64: 'arm64' }[native.processor] ?? native.processor,
  // The Node whose behaviour the host follows.
  version: 'v24.0.0-phaseloop',
  versions: { node: '24.0.0-phaseloop' },
  exitCode: undefined,
  stdout: stream(1, 'stdout'),
  stderr: stream(2, 'stderr'),
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
  uptime: () => native.now() / 1000,
  cwd: () => native.workingFolder(),

  memoryUsage() {
    const bytes = native.heapBytes();
    return { rss: bytes, heapTotal: bytes, heapUsed: bytes, external: 0, arrayBuffers: 0 };
  },

  nextTick(callback, ...args) {
    expectFunction(callback);
    if (!isExiting) schedule('process.nextTick', () => entering(callback)(...args), native.nextTick);
  },

  exit(code) {
    if (code !== undefined) process.exitCode = code;
    asStep('process.exit', (place) => {
      noteEnding('process.exit was called', place, 'process.exit was called, so the run ends here.', false);
    }, 'It ends the run. Only the exit listeners are still called.');
    announceExit();
    halt(exitCode());
  },

  emitWarning(message, ...rest) {
    const { type = 'Warning', code, detail } = typeof rest[0] === 'object' ? rest[0] : { type: rest[0], code: rest[1] };
    const fields = { name: type, ...(typeof code === 'string' && { code }), ...(detail && { detail }) };
    const warning = message instanceof Error ? message : Object.assign(new Error(message), fields);
    process.nextTick(() => {
      const lines = [`${warning.code ? `[${warning.code}] ` : ''}${warning}`, warning.detail];
      process.stderr.write(`${lines.filter(Boolean).join('\n')}\n`);
      process.emit('warning', warning);
    });
  },
});
refuseProperties(process, 'process', ['stdin']);

const isSignal = (event) => typeof event === 'string' && /^SIG[A-Z0-9]+$/.test(event);

process.on('newListener', (event) => {
  if (event === 'multipleResolves') throw unsupported(`the '${event}' event`);
  if (!isSignal(event) || process.listenerCount(event) > 0) return;
  native.onSignal(event, guarded(event, () => process.emit(event, event), placeOfCall()));
});
process.on('removeListener', (event) => isSignal(event) && process.listenerCount(event) === 0 && native.offSignal(event));
