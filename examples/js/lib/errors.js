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

export function outOfRange(name, range, value) {
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${inspect(value)}`;
  return coded(RangeError, 'ERR_OUT_OF_RANGE', message);
}

export function expectInteger(value, name, least, most = 2 ** 31 - 1) {
  if (typeof value !== 'number') throw wrongType(name, 'of type number', value);
  if (!Number.isInteger(value)) throw outOfRange(name, 'an integer', value);
  if (value < least || value > most) throw outOfRange(name, `>= ${least} && <= ${most}`, value);
  return value;
}

/** For what Node or a browser has and this host has not. Ignoring it would give a wrong output. */
export const unsupported = (what) => coded(Error, 'ERR_NOT_IN_PHASELOOP', `phaseloop-js does not support ${what}`);

export function refuseOptions(call, options, names) {
  const given = names.find((name) => options?.[name] !== undefined && options[name] !== false);
  if (given) throw unsupported(`the option '${given}' of ${call}`);
}

/** Makes each of `names` a property of `object` that throws when it is read or written. */
export function refuseProperties(object, owner, names) {
  for (const name of names) {
    const refuse = () => {
      throw unsupported(`${owner}.${name}`);
    };
    Object.defineProperty(object, name, { get: refuse, set: refuse, configurable: true });
  }
}

/** The text of each of the script's own files, by its path. */
export const sources = new Map();

// The host has QuickJS store an error's call sites where its stack would be (src/stacks.rs).
const stored = Object.getOwnPropertyDescriptor(Error.prototype, 'stack');
const [{ captureStackTrace }, { apply }] = [Error, Reflect];
const inScript = (site) => sources.has(site.getFileName());

/** The innermost of `sites` that is in the script's own files, as a file and a line, and then `sites`. */
export function placeIn(sites) {
  const site = sites?.find?.(inScript);
  return site && [site.getFileName(), site.getLineNumber(), sites];
}

export const hasStack = (error) => apply(stored.get, error, []) !== undefined;

// Reading these from the function itself could run a proxy's code.
const [fileOf, lineOf] = ['fileName', 'lineNumber'].map((name) => Object.getOwnPropertyDescriptor(Function.prototype, name).get);

export const isLibraryFunction = (value) => apply(fileOf, value, [])?.startsWith('phaseloop:');

/** Where a function begins, if it is one of the script's own. */
export function placeOfFunction(value) {
  const file = apply(fileOf, value, []);
  return sources.has(file) ? [file, apply(lineOf, value, [])] : undefined;
}

/** An error of a file call is made after the script has returned. This maps it to one made in the call. */
const origins = new WeakMap();

function placeOfError(error) {
  if (!origins.has(error)) return placeIn(stored.get.call(error));
  // Those sites are not the error's own.
  return placeIn(stored.get.call(origins.get(error)))?.slice(0, 2);
}

export function placedAs(origin, error) {
  origins.set(error, origin);
  return error;
}

/** The value that the library last threw on, and where the script had thrown it. */
let rethrown;

/** Where `error` was made or, if it is no `Error`, thrown. */
export function placeOf(error) {
  const first = rethrown && Object.is(rethrown.error, error) ? rethrown.place : undefined;
  rethrown = undefined;
  return (error instanceof Error ? placeOfError(error) : undefined) ?? first ?? placeIn(native.thrownAt(error));
}

/** Throws on what the library has caught. A plain `throw` would replace the place of a value that is no `Error`. */
export function rethrow(error) {
  const place = placeOf(error);
  rethrown = { error, place };
  throw error;
}

function stackText(error, sites) {
  if (!Array.isArray(sites)) return sites;
  const frames = sites.filter(inScript).slice(0, sites.limit).map((site) => {
    const [name, place] = [site.getFunctionName(), `${site.getFileName()}:${site.getLineNumber()}`];
    return `\n    at ${name && name !== '<eval>' ? `${name} (${place})` : place}`;
  });
  return Error.prototype.toString.call(error) + frames.join('');
}

Object.defineProperty(Error, 'stackTraceLimit', { value: 10, writable: true, enumerable: true, configurable: true });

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
