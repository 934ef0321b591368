// `require('util')`.
import { TextDecoder, TextEncoder } from '../buffer.js';
import { coded, expectFunction } from '../errors.js';
import { format, inspect } from '../inspect.js';
import { native } from '../native.js';
import { process } from '../process.js';

function promisify(original) {
  expectFunction(original, 'original');
  return original[promisify.custom] ?? function promisified(...args) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error, value) => (error ? reject(error) : resolve(value)));
    });
  };
}
promisify.custom = Symbol.for('nodejs.util.promisify.custom');
inspect.custom = Symbol.for('nodejs.util.inspect.custom');

function callbackify(original) {
  expectFunction(original, 'original');
  const falsy = (reason) => Object.assign(coded(Error, 'ERR_FALSY_VALUE_REJECTION', 'Promise was rejected with falsy value'), { reason });
  return function callbackified(...args) {
    const callback = args.pop();
    expectFunction(callback, 'last argument');
    original.apply(this, args).then(
      (value) => process.nextTick(() => callback.call(this, null, value)),
      (reason) => process.nextTick(() => callback.call(this, reason || falsy(reason))),
    );
  };
}

function inherits(child, parent) {
  Object.defineProperty(child, 'super_', { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

function deprecate(original, message, code) {
  let hasWarned = false;
  return function deprecated(...args) {
    if (!hasWarned) process.emitWarning(message, 'DeprecationWarning', code);
    hasWarned = true;
    return original.apply(this, args);
  };
}

const tagOf = (value) => Object.prototype.toString.call(value);
const keysOf = (object) => Reflect.ownKeys(object).filter((key) => Object.prototype.propertyIsEnumerable.call(object, key));

/** `assumed` has the pairs that are being compared further up, so that a cycle ends. */
export function isDeepEqual(a, b, isStrict, assumed = []) {
  if (Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return !isStrict && Object(a) !== a && Object(b) !== b && a == b;
  if (assumed.some(([left, right]) => left === a && right === b)) return true;
  if (tagOf(a) !== tagOf(b) || (isStrict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
  const equal = (left, right) => isDeepEqual(left, right, isStrict, [...assumed, [a, b]]);
  if (Array.isArray(a) && a.length !== b.length) return false;
  if ((a instanceof RegExp || a instanceof Error) && String(a) !== String(b)) return false;
  if ([Date, Number, String, Boolean].some((Type) => a instanceof Type) && !Object.is(a.valueOf(), b.valueOf())) return false;
  if (a instanceof Map || a instanceof Set) {
    const unmatched = [...b];
    for (const entry of a) {
      const match = unmatched.findIndex((other) => equal(entry, other));
      if (match < 0) return false;
      unmatched.splice(match, 1);
    }
    if (unmatched.length > 0) return false;
  }
  const keys = keysOf(a);
  return keys.length === keysOf(b).length && keys.every((key) => Object.hasOwn(b, key) && equal(a[key], b[key]));
}

export default {
  promisify,
  callbackify,
  inherits,
  deprecate,
  format,
  inspect,
  isDeepStrictEqual: (a, b) => isDeepEqual(a, b, true),
  types: {
    isPromise: (value) => Boolean(native.promiseState(value)[0]),
    isAsyncFunction: (value) => tagOf(value) === '[object AsyncFunction]',
  },
  TextDecoder,
  TextEncoder,
};
