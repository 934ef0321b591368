// `require('assert')`. A failure's message shows both values, where Node's has a diff of them.
import { inspect } from '../inspect.js';
import { isDeepEqual } from './util.js';

class AssertionError extends Error {
  constructor({ message, actual, expected, operator }) {
    super(message ?? `${inspect(actual)} ${operator} ${inspect(expected)}`);
    Object.defineProperty(this, 'name', { value: 'AssertionError', writable: true, configurable: true });
    Object.assign(this, { code: 'ERR_ASSERTION', actual, expected, operator });
  }
}

function fail(message = 'Failed', fields = { operator: 'fail' }) {
  throw message instanceof Error ? message : new AssertionError({ message, ...fields });
}

function ok(actual, message = 'The expression evaluated to a falsy value') {
  if (!actual) fail(message, { actual, expected: true, operator: '==' });
}

const comparison = (operator, holds, sign, heading = '') => (actual, expected, message) => {
  if (holds(actual, expected)) return;
  const values = `${inspect(actual)} ${sign} ${inspect(expected)}`;
  fail(message ?? (heading ? `Expected values to be ${heading}:\n\n${values}\n` : values), { actual, expected, operator });
};

const not = (holds) => (a, b) => !holds(a, b);
const isLooselyEqual = (a, b) => a == b || Object.is(a, b);
const [isDeep, isStrictlyDeep] = [false, true].map((isStrict) => (a, b) => isDeepEqual(a, b, isStrict));

/** Whether `error` is what `throws` or `rejects` was told to expect. */
function isExpected(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === 'function') {
    const isClass = expected === Error || expected.prototype instanceof Error;
    return isClass ? error instanceof expected : expected(error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ['name', 'message'] : [])];
  const fits = (value, wanted) => (wanted instanceof RegExp && typeof value === 'string' ? wanted.test(value) : isStrictlyDeep(value, wanted));
  return keys.every((key) => fits(error?.[key], expected[key]));
}

/** `thrown` is empty, or holds what was thrown. */
function expectFailure(operator, thrown, expected, message) {
  const [isMessage, [actual]] = [typeof expected === 'string', thrown];
  const missing = `Missing expected ${operator === 'throws' ? 'exception' : 'rejection'}.`;
  if (thrown.length === 0) fail((isMessage ? expected : message) ?? missing, { expected, operator });
  if (expected && !isMessage && !isExpected(actual, expected)) {
    fail(message ?? `The error ${inspect(String(actual))} is not ${inspect(expected)}`, { actual, expected, operator });
  }
}

function thrownBy(action) {
  try {
    action();
    return [];
  } catch (error) {
    return [error];
  }
}

async function rejectionOf(action) {
  const promise = typeof action === 'function' ? action() : action;
  try {
    await promise;
    return [];
  } catch (error) {
    return [error];
  }
}

const unwanted = (operator, what) => (actual) => fail(`Got unwanted ${what}.\nActual message: "${actual?.message}"`, { actual, operator });

const common = {
  AssertionError,
  ok,
  fail: (message) => fail(message),
  strictEqual: comparison('strictEqual', Object.is, '!==', 'strictly equal'),
  notStrictEqual: comparison('notStrictEqual', not(Object.is), '===', 'strictly unequal'),
  deepStrictEqual: comparison('deepStrictEqual', isStrictlyDeep, '!==', 'strictly deep-equal'),
  notDeepStrictEqual: comparison('notDeepStrictEqual', not(isStrictlyDeep), '===', 'strictly deep-unequal'),
  match: comparison('match', (text, pattern) => pattern.test(text), 'does not match'),
  ifError: (error) => void ((error ?? null) !== null && fail(`ifError got unwanted exception: ${error.message ?? inspect(error)}`)),
  throws: (action, expected, message) => expectFailure('throws', thrownBy(action), expected, message),
  doesNotThrow: (action) => thrownBy(action).forEach(unwanted('doesNotThrow', 'exception')),
  rejects: async (action, expected, message) => expectFailure('rejects', await rejectionOf(action), expected, message),
  doesNotReject: async (action) => (await rejectionOf(action)).forEach(unwanted('doesNotReject', 'rejection')),
};

const strict = Object.assign((...args) => ok(...args), common, {
  equal: common.strictEqual,
  notEqual: common.notStrictEqual,
  deepEqual: common.deepStrictEqual,
  notDeepEqual: common.notDeepStrictEqual,
});

export default Object.assign((...args) => ok(...args), common, {
  strict,
  equal: comparison('==', isLooselyEqual, '=='),
  notEqual: comparison('!=', not(isLooselyEqual), '!='),
  deepEqual: comparison('deepEqual', isDeep, '!=', 'loosely deep-equal'),
  notDeepEqual: comparison('notDeepEqual', not(isDeep), '==', 'loosely deep-unequal'),
});
