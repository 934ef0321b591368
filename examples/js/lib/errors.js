// Errors with Node's codes, and stacks in V8's form.
import { inspect } from './inspect.js';
import { native } from './native.js';

export const coded = (Type, code, message) => Object.assign(new Type(message), { code });

export function wrongType(name, expected, value) {
  let received = `type ${typeof value} (${inspect(value)})`;
  if (value === null || value === undefined) received = value;
  else if (typeof value === 'object') received = `an instance of ${value.constructor?.name}`;
  const message = `The "${name}" argument must be ${expected}. Received ${received}`;
  return coded(TypeError, 'ERR_INVALID_ARG_TYPE', message);
}

export function expectFunction(value, name = 'callback') {
  if (typeof value !== 'function') throw wrongType(name, 'of type function', value);
}

export function abortError(signal) {
  const error = new Error('The operation was aborted', { cause: signal.reason });
  return Object.assign(error, { code: 'ABORT_ERR', name: 'AbortError' });
}

// The host has QuickJS store an error's call sites where its stack would be (src/stacks.rs).
const stored = Object.getOwnPropertyDescriptor(Error.prototype, 'stack');
const { captureStackTrace } = Error;
const inScript = (site) => site.getFileName() === native.file;

/** The innermost line of the script among `sites`. */
export const lineIn = (sites) => sites?.find?.(inScript)?.getLineNumber();

/** Errors that the host made for a call of the script's, each with one that was made in that call. */
const origins = new WeakMap();
const sitesOf = (error) => stored.get.call(origins.get(error) ?? error);

export function placedAs(origin, error) {
  origins.set(error, origin);
  return error;
}

/** The line that made `error`. */
export const lineOf = (error) => (error instanceof Error ? lineIn(sitesOf(error)) : undefined);

function stackText(error, sites) {
  if (!Array.isArray(sites)) return sites;
  const frames = sites.filter(inScript).map((site) => {
    const [name, place] = [site.getFunctionName(), `${native.file}:${site.getLineNumber()}`];
    return `\n    at ${name ? `${name} (${place})` : place}`;
  });
  return Error.prototype.toString.call(error) + frames.join('');
}

Object.defineProperty(Error.prototype, 'stack', {
  get() {
    return stackText(this, stored.get.call(this));
  },
  set(value) {
    Object.defineProperty(this, 'stack', { value, writable: true, configurable: true });
  },
});

Error.captureStackTrace = function capture(error, above = capture) {
  captureStackTrace(error, above);
  error.stack = stackText(error, error.stack);
};
