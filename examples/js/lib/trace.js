// Steps, names and lines for a trace. Without one, nothing here does anything.
// A place is a line of the main script, or a pair of a file and a line.
import { isLibraryFunction, placeOfFunction } from './errors.js';
import { native } from './native.js';

const { isTracing } = native;
const { apply, getOwnPropertyDescriptor, getPrototypeOf } = Reflect;

/** The place of the script's running call. */
export const placeOfCall = () => (isTracing ? native.placeOfCall() : undefined);

function during(place, action) {
  try {
    return action(place);
  } finally {
    native.endStep();
  }
}

/**
 * Makes the script's running call a step, which is the cause of all that `action` queues or clears.
 * `action` is given the call's place. A `note` explains the step, where the queues do not.
 */
export const asStep = (name, action, note) => (isTracing ? during(native.beginStep(name, note, false), action) : action());

/** A print is a step even if no script has called it, as in `then(console.log)`. */
export function asPrint(name, print) {
  if (!isTracing) return print();
  const note = native.isNextPrintSlow() ? 'It prints at once. Node’s first print is slow, so time passes for the timers that are set.' : undefined;
  return during(native.beginStep(name, note, true), print);
}

/** Makes a step of an error that nothing caught. The third item of its `place` is its call sites. */
export function asError(text, place, note, print) {
  if (!isTracing) return print();
  return during(native.beginErrorStep(text, place, note, place?.[2]), print);
}

/** Says why the run is about to end. The first reason stands. */
export function noteEnding(text, place, note, isError) {
  if (isTracing) native.noteEnding(text, place, note, isError);
}

/** Leaves the running callback, which is only the host's plumbing, out of the trace. */
export function hideRunning() {
  if (isTracing) native.hideRunning();
}

/** `callback`, which a trace shows under `name` and `place`. Hand it to the loop next. */
export function labelled(name, callback, place, note) {
  if (!isTracing) return callback;
  native.labelNext(name, place);
  return (...args) => {
    native.labelRunning(name, place, note);
    return callback(...args);
  };
}

/** The name and the place of one of the script's functions. `null` for another, and `undefined` for no function. */
function describe(value) {
  if (typeof value !== 'function') return undefined;
  const place = placeOfFunction(value);
  if (!place) return null;
  const name = getOwnPropertyDescriptor(value, 'name')?.value;
  return [typeof name === 'string' ? name.toWellFormed() : '', place];
}

/** Gives `callback`, which is called next. If the loop's callback begins with it, it is the call stack there. */
export function entering(callback) {
  // One of the library's own will come here again, with the script's.
  if (isTracing && !isLibraryFunction(callback)) native.noteEntry(describe(callback));
  return callback;
}

// Promises. src/tracer/promises.rs says how their jobs get names.

const [PlainPromise, { prototype, resolve }] = [Promise, Promise];

/** To watch any other promise would run the constructor of its class once more. */
const isPlain = (value) => native.isPromise(value) && getPrototypeOf(value) === prototype && !getOwnPropertyDescriptor(value, 'constructor');

/** The handler of the `finally` that is being called. The engine gives `then` two of its own in its place. */
let finalHandler;

export function tracedFinally(builtIn, promise, args) {
  finalHandler = describe(args[0]);
  try {
    return apply(builtIn, promise, args);
  } finally {
    finalHandler = undefined;
  }
}

export function tracedThen(builtIn, promise, handlers) {
  if (isTracing && isPlain(promise)) {
    native.noteThen(promise, finalHandler ?? describe(handlers[0]), finalHandler ?? describe(handlers[1]));
  }
  return apply(builtIn, promise, handlers);
}

// src/rewrite.rs puts calls of these two into the script.
if (isTracing) {
  native.defineHooks((value, line) => {
    // An `await` begins with this, and takes a promise as it is.
    const promise = apply(resolve, PlainPromise, [value]);
    if (isPlain(promise)) native.noteAwait(promise, line);
    return promise;
  }, native.noteLoopResumed);
}
