// Names and lines for `--trace`. Without it, nothing here does anything.
import { lineOf } from './errors.js';
import { native } from './native.js';

/** Gives the line that is running to the loop's current callback, if that has none, and returns it. */
export function noteLine() {
  const line = native.isTracing ? lineOf(new Error()) : undefined;
  if (line) native.noteLine(line);
  return line;
}

/** `callback`, which a trace shows under `name` and `line`. */
export function labelled(name, callback, line = noteLine()) {
  if (!native.isTracing) return callback;
  native.labelNext(name, line);
  return (...args) => {
    native.labelRunning(name, line);
    return callback(...args);
  };
}
