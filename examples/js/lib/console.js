// `console`.
import { format, inspect } from './inspect.js';
import { native } from './native.js';
import { printer } from './process.js';

const counts = new Map();
const starts = new Map();
let indent = '';

function logger(descriptor) {
  const print = printer(descriptor);
  return (...values) => print(`${indent}${format(...values).replaceAll('\n', `\n${indent}`)}\n`);
}

const [log, error] = [logger(1), logger(2)];

function timeLog(label = 'default', ...values) {
  if (!starts.has(label)) return error(`Warning: No such label '${label}'`);
  return log('%s: %sms', label, Number((native.now() - starts.get(label)).toFixed(3)), ...values);
}

export const console = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  dir: (value, options) => log(inspect(value, options)),
  assert(holds, ...values) {
    if (!holds) error(values.length > 0 ? `Assertion failed: ${format(...values)}` : 'Assertion failed');
  },
  count(label = 'default') {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },
  group(...values) {
    if (values.length > 0) log(...values);
    indent += '  ';
  },
  groupEnd() {
    indent = indent.slice(2);
  },
  time(label = 'default') {
    starts.set(label, native.now());
  },
  timeLog,
  timeEnd(label = 'default') {
    timeLog(label);
    starts.delete(label);
  },
};
