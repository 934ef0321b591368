// Steps, names and lines for `--trace`. Without it, nothing here does anything.
// A place is a line of the main script, or a pair of a file and a line.
import { native } from './native.js';

const { isTracing } = native;

/** The place of the script's running call. The loop's current callback takes it, if it has none. */
export const noteLine = () => (isTracing ? native.noteLine() : undefined);

/** Like `noteLine`, and makes the call a step. With no `name`, it is named as the script wrote it. */
export const noteCall = (name) => (isTracing ? native.noteCall(name) : undefined);

/** Makes a step of an error that nothing caught. Call it before the error is printed. */
export function noteError(text, line, endsRun, file) {
  if (!isTracing) return;
  native.noteError(text.split('\n', 1)[0].toWellFormed(), line && file ? [file, line] : line, endsRun);
}

/** Leaves the running callback, which is only the host's plumbing, out of the trace. */
export function hideRunning() {
  if (isTracing) native.hideRunning();
}

const naming = (name, callback, place) => (...args) => {
  native.labelRunning(name, place);
  return callback(...args);
};

/** `callback`, which a trace shows under `name` and `place`. Hand it to the loop next. */
export function labelled(name, callback, place = noteCall(name)) {
  if (!isTracing) return callback;
  native.labelNext(name, place);
  return naming(name, callback, place);
}

/** Calls the built-in `then`, which `catch`, `finally` and `Promise.all` also come through. */
export function tracedThen(then, promise, onFulfilled, onRejected) {
  if (!isTracing) return then.call(promise, onFulfilled, onRejected);
  const place = noteCall();
  const named = (name, handler) => (typeof handler === 'function' ? naming(name, handler, place) : handler);
  const next = then.call(promise, named('then', onFulfilled), named('catch', onRejected));
  const [state] = native.promiseState(promise);
  if (state !== 'pending') {
    // With no handler for the outcome, the job only passes that on.
    const [name, handler] = state === 'fulfilled' ? ['then', onFulfilled] : ['catch', onRejected];
    native.labelNext(typeof handler === 'function' ? name : 'promise job', place);
    native.jobQueued();
  }
  return next;
}
