// `console`.
import { format, inspect } from './inspect.js';
import { native } from './native.js';
import { printer, process } from './process.js';

const counts = new Map();
const starts = new Map();
let indent = '';

function logger(descriptor, method) {
  const print = printer(descriptor, `console.${method}`);
  return (...values) => print(`${indent}${format(...values).replaceAll('\n', `\n${indent}`)}\n`);
}

const [log, error] = [logger(1, 'log'), logger(2, 'error')];

function duration(ms) {
  if (ms < 1000) return `${Number(ms.toFixed(3))}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(3)}s`;
  return `${Math.floor(ms / 60_000)}:${((ms % 60_000) / 1000).toFixed(3).padStart(6, '0')} (m:ss.mmm)`;
}

function logTime(method, label = 'default', ...values) {
  if (starts.has(label)) log('%s: %s', label, duration(native.now() - starts.get(label)), ...values);
  else process.emitWarning(`No such label '${label}' for console.${method}()`);
}

function table(data, only) {
  if (Object(data) !== data) return log(data);
  const isIterated = data instanceof Map || data instanceof Set;
  const cell = (value) => inspect(value, { depth: 0 });
  const rows = Object.entries(isIterated ? [...data] : data).map(([index, row]) => {
    if (data instanceof Map) return [index, { Key: row[0], Values: row[1] }];
    return [index, Object(row) === row && !isIterated ? row : { Values: row }];
  });
  const names = only ?? [...new Set(rows.flatMap(([, row]) => Object.keys(row)))];
  const lines = [
    [isIterated ? '(iteration index)' : '(index)', ...names],
    ...rows.map(([index, row]) => [index, ...names.map((name) => (name in row ? cell(row[name]) : ''))]),
  ];
  const widths = lines[0].map((_, column) => lines.reduce((most, line) => Math.max(most, line[column].length), 0));
  const rule = (left, middle, right) => left + widths.map((width) => '─'.repeat(width + 2)).join(middle) + right;
  const [head, ...body] = lines.map((line) => `│ ${line.map((text, i) => text.padEnd(widths[i])).join(' │ ')} │`);
  return log([rule('┌', '┬', '┐'), head, rule('├', '┼', '┤'), ...body, rule('└', '┴', '┘')].join('\n'));
}

function group(...values) {
  if (values.length > 0) log(...values);
  indent += '  ';
}

export const console = {
  log,
  info: logger(1, 'info'),
  debug: logger(1, 'debug'),
  error,
  warn: logger(2, 'warn'),
  dir: (value, options) => log(inspect(value, options)),
  assert(holds, ...values) {
    if (!holds) error(values.length > 0 ? `Assertion failed: ${format(...values)}` : 'Assertion failed');
  },
  count(label = 'default') {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = 'default') => void counts.delete(label),
  // As in Node when the output is no terminal.
  clear() {},
  table,
  trace: (...values) => error(Object.assign(new Error(format(...values)), { name: 'Trace' }).stack),
  group,
  groupCollapsed: group,
  groupEnd() {
    indent = indent.slice(2);
  },
  time(label = 'default') {
    if (starts.has(label)) process.emitWarning(`Label '${label}' already exists for console.time()`);
    else starts.set(label, native.now());
  },
  timeLog: (...args) => logTime('timeLog', ...args),
  timeEnd(label = 'default') {
    logTime('timeEnd', label);
    starts.delete(label);
  },
};
