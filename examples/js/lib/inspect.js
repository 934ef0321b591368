// Values as text, laid out as Node's `console.log` lays them out.
import { native } from './native.js';

const WIDTH = 80;
const MOST_ITEMS = 100;
const CUSTOM = Symbol.for('nodejs.util.inspect.custom');
const ESCAPES = { '\b': '\\b', '\t': '\\t', '\n': '\\n', '\f': '\\f', '\r': '\\r', '\\': '\\\\' };
const BOXES = [Number, String, Boolean, Symbol, BigInt];

const counted = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;
const spaces = (n) => ' '.repeat(n);
const isListed = (object, key) => Object.prototype.propertyIsEnumerable.call(object, key);
const isIndex = (key) => typeof key === 'string' && /^(0|[1-9]\d*)$/.test(key);

/** Whether `value` is truly a `Type`, which an heir of its prototype is not. */
function is(value, Type, method) {
  if (!(value instanceof Type)) return false;
  try {
    Type.prototype[method].call(value);
    return true;
  } catch {
    return false;
  }
}

function quote(text) {
  const isFree = (mark) => !text.includes(mark) && !(mark === '`' && text.includes('${'));
  const mark = ["'", '"', '`'].find(isFree) ?? "'";
  // eslint-disable-next-line no-control-regex -- control characters are what it escapes
  const escaped = text.replace(/[\0-\x1f\x7f-\x9f\\'\p{Surrogate}]/gu, (char) => {
    if (char === "'") return mark === "'" ? "\\'" : char;
    const hex = char.charCodeAt(0).toString(16);
    return ESCAPES[char] ?? (hex.length > 2 ? `\\u${hex}` : `\\x${hex.toUpperCase().padStart(2, '0')}`);
  });
  return mark + escaped + mark;
}

function primitive(value, indent = 0) {
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'string') return Object.is(value, -0) ? '-0' : String(value);
  if (value.length <= 16 || value.length <= WIDTH - indent - 4) return quote(value);
  return value.split(/(?<=\n)/).map(quote).join(` +\n${spaces(indent + 2)}`);
}

/** The name of the nearest class, or null if there is none. */
function className(value) {
  for (let link = value; link; link = Object.getPrototypeOf(link)) {
    const type = Object.getOwnPropertyDescriptor(link, 'constructor')?.value;
    if (type?.name && Object.prototype.isPrototypeOf.call(type.prototype ?? {}, value)) return type.name;
  }
  return null;
}

function functionHead(fn) {
  if (/^class[\s{]/.test(Function.prototype.toString.call(fn))) {
    const parent = Object.getPrototypeOf(fn)?.name;
    return `[class ${fn.name || '(anonymous)'}${parent ? ` extends ${parent}` : ''}]`;
  }
  return `[${fn[Symbol.toStringTag] ?? 'Function'}${fn.name ? `: ${fn.name}` : ' (anonymous)'}]`;
}

function errorHead(error, type, indent) {
  let text = String(error.stack || Error.prototype.toString.call(error));
  // A subclass that has no `name` of its own is still shown by its class.
  const name = String(error.name);
  if (type && name.endsWith('Error') && text.startsWith(name) && !name.includes(type)) {
    text = text.replace(name, () => (type.includes(name) ? type : `${type} [${name}]`));
  }
  return (text.includes('\n    at ') ? text : `[${text}]`).replaceAll('\n', `\n${spaces(indent)}`);
}

/** Puts many short items into aligned columns, in a block that looks about square. */
function inColumns(items, array, indent, hasMore) {
  const cells = hasMore ? items.slice(0, -1) : items;
  const widths = cells.map((cell) => cell.length + 2);
  const widest = Math.max(...widths);
  const total = widths.reduce((sum, width) => sum + width);
  if (widest * 3 + indent >= WIDTH || (total / widest <= 5 && widest > 8)) return items;

  const typical = Math.max(widest - 3 - Math.sqrt(widest - total / items.length), 1);
  const square = Math.round(Math.sqrt(2.5 * typical * cells.length) / typical);
  const count = Math.min(square, Math.floor((WIDTH - indent) / widest), 12);
  if (count <= 1) return items;

  const columnWidth = (column) => Math.max(...widths.filter((_, i) => i % count === column));
  const columns = Array.from({ length: count }, (_, column) => columnWidth(column));
  const isNumeric = items.every((_, i) => ['number', 'bigint'].includes(typeof array[i]));
  const rows = [];
  for (let first = 0; first < cells.length; first += count) {
    const padded = cells.slice(first, first + count).map((cell, column) => {
      return `${cell}, `[isNumeric ? 'padStart' : 'padEnd'](columns[column]);
    });
    rows.push(padded.join('').replace(/, *$/, ''));
  }
  return hasMore ? [...rows, items.at(-1)] : rows;
}

class Printer {
  /** The objects that are being printed, outermost first. */
  path = [];
  /** Those that contain themselves, in the order found. */
  cycles = [];
  /** How deep the object that was opened last stood. */
  lastLevel = 0;

  constructor(depth) {
    this.depth = depth;
  }

  get indent() {
    return this.path.length * 2;
  }

  print(value) {
    if (Object(value) !== value) return primitive(value, this.indent);
    if (typeof value[CUSTOM] === 'function' && value.constructor?.prototype !== value) {
      const shown = value[CUSTOM](this.depth - this.path.length, { depth: this.depth }, inspect);
      if (Object(shown) !== shown) return `${shown}`.replaceAll('\n', `\n${spaces(this.indent)}`);
      if (shown !== value) return this.print(shown);
    }
    if (!this.path.includes(value)) return this.object(value);
    if (!this.cycles.includes(value)) this.cycles.push(value);
    return `[Circular *${this.cycles.indexOf(value) + 1}]`;
  }

  object(value) {
    const type = className(value);
    const { head = '', isWhole, isList, items, shows = () => false, hidden = [] } = this.shape(value, type);
    const keys = Reflect.ownKeys(value).filter((key) => isListed(value, key) && !shows(key));
    keys.push(...hidden.filter((key) => key in value && !isListed(value, key)));
    const [open, close] = isList ? '[]' : '{}';
    const start = head ? `${head} ${open}` : open;
    if (!items && keys.length === 0) return isWhole ? head : start + close;

    const level = this.path.length;
    if (level > this.depth) return `[${type ?? 'Object: null prototype'}]`;
    this.lastLevel = level;
    this.path.push(value);
    const entries = [...(items ? items() : []), ...keys.map((key) => this.property(value, key))];
    this.path.pop();

    const ref = this.cycles.includes(value) ? `<ref *${this.cycles.indexOf(value) + 1}> ` : '';
    const hasColumns = isList && entries.length > 6;
    const rows = hasColumns ? inColumns(entries, value, this.indent, value.length > MOST_ITEMS) : entries;
    const line = `${ref}${start} ${rows.join(', ')} ${close}`;
    // Node's own measure, which leaves a margin and skips a blank or two.
    const length = line.length + this.indent + 9 - (isWhole ? 1 : 0) - (ref ? 1 : 0);
    const fits = rows.length === entries.length && length <= WIDTH && !line.includes('\n');
    if (fits && this.lastLevel - level < 3) return line;
    const newline = `\n${spaces(this.indent)}`;
    return `${ref}${start}${newline}  ${rows.join(`,${newline}  `)}${newline}${close}`;
  }

  /**
   * What comes before the properties: a `head`, which may be all there is, and then `items`.
   * `shows` tells the keys that those cover already, and `hidden` the unlisted ones to add.
   */
  shape(value, type) {
    const tag = value[Symbol.toStringTag];
    const isTagNew = typeof tag === 'string' && tag && tag !== type && !isListed(value, Symbol.toStringTag);
    const named = (size = '') => `${type ?? '[Object: null prototype]'}${size}${isTagNew ? ` [${tag}]` : ''}`;
    const whole = (head, more) => ({ head, isWhole: true, ...more });
    const members = (print) => ({
      head: named(`(${value.size})`),
      items: value.size && (() => this.some([...value], print)),
    });

    if (Object.prototype.toString.call(value) === '[object Arguments]') return { head: '[Arguments]' };
    if (Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value)) {
      const head = type === 'Array' ? '' : named(`(${value.length})`);
      return { head, isList: true, shows: isIndex, items: value.length && (() => this.elements(value)) };
    }
    if (typeof value === 'function') return whole(functionHead(value));
    if (value instanceof Error) {
      const head = errorHead(value, type, this.indent);
      const shows = (key) => ['name', 'message', 'stack'].includes(key) && `${value.stack}`.includes(value[key]);
      return whole(head, { shows, hidden: ['cause', 'errors'] });
    }
    if (is(value, Set, 'has')) return members((member) => this.print(member));
    if (is(value, Map, 'has')) return members((pair) => pair.map((half) => this.print(half)).join(' => '));
    if (is(value, WeakSet, 'has') || is(value, WeakMap, 'has')) {
      return { head: named(), items: () => ['<items unknown>'] };
    }
    if (is(value, Date, 'getTime')) return whole(value.toJSON() ?? 'Invalid Date');
    if (value instanceof RegExp) return whole(String(value));
    const [state, result] = native.promiseState(value);
    if (state) {
      const outcome = () => `${state === 'rejected' ? '<rejected> ' : ''}${this.print(result)}`;
      return { head: named(), items: () => [state === 'pending' ? '<pending>' : outcome()] };
    }
    const Box = BOXES.find((Type) => is(value, Type, 'valueOf'));
    if (Box) return whole(`[${Box.name}: ${primitive(value.valueOf())}]`, { shows: isIndex });
    return { head: named() === 'Object' ? '' : named() };
  }

  some(all, print) {
    const shown = all.slice(0, MOST_ITEMS).map(print);
    return all.length > MOST_ITEMS ? [...shown, `... ${counted(all.length - MOST_ITEMS, 'more item')}`] : shown;
  }

  elements(array) {
    const shown = [];
    let next = 0;
    const skipTo = (index) => {
      if (index > next) shown.push(`<${counted(index - next, 'empty item')}>`);
      next = index;
    };
    for (const key of Object.keys(array)) {
      if (!isIndex(key) || shown.length >= MOST_ITEMS) break;
      skipTo(Number(key));
      shown.push(this.slot(array, next++));
    }
    if (shown.length < MOST_ITEMS) skipTo(array.length);
    return next < array.length ? [...shown, `... ${counted(array.length - next, 'more item')}`] : shown;
  }

  property(object, key) {
    let name = String(key);
    if (!isListed(object, key)) name = `[${name}]`;
    else if (typeof key === 'string' && !/^[a-z_]\w*$/i.test(key)) name = quote(key);
    return `${name}: ${this.slot(object, key)}`;
  }

  /** Calls no getter. */
  slot(object, key) {
    const { get, set, value } = Object.getOwnPropertyDescriptor(object, key) ?? { value: object[key] };
    if (get) return set ? '[Getter/Setter]' : '[Getter]';
    return set ? '[Setter]' : this.print(value);
  }
}

export function inspect(value, { depth = 2 } = {}) {
  return new Printer(depth ?? Infinity).print(value);
}

function asString(value) {
  if (typeof value === 'string' || typeof value === 'function') return String(value);
  if (Object(value) !== value) return primitive(value);
  const isScripts = (fn) => typeof fn === 'function' && !`${fn}`.includes('[native code]');
  return [value.toString, value[Symbol.toPrimitive]].some(isScripts) ? String(value) : inspect(value, { depth: 0 });
}

function asJson(value) {
  try {
    return String(JSON.stringify(value));
  } catch (error) {
    if (/circular/.test(error?.message)) return '[Circular]';
    throw error;
  }
}

const asNumber = (convert) => (value) => primitive(typeof value === 'symbol' ? NaN : convert(value));
const SPECIFIERS = {
  s: asString,
  d: asNumber((value) => (typeof value === 'bigint' ? value : Number(value))),
  i: asNumber((value) => (typeof value === 'bigint' ? value : parseInt(value))),
  f: asNumber(parseFloat),
  j: asJson,
  o: (value) => inspect(value, { depth: 4 }),
  O: inspect,
  c: () => '',
};

/** The arguments of `console.log`, as one text. */
export function format(...values) {
  const words = [];
  if (typeof values[0] === 'string' && values.length > 1) {
    words.push(values.shift().replace(/%([sdifjoOc%])/g, (specifier, letter) => {
      if (letter === '%') return '%';
      return values.length > 0 ? SPECIFIERS[letter](values.shift()) : specifier;
    }));
  }
  return [...words, ...values.map((value) => (typeof value === 'string' ? value : inspect(value)))].join(' ');
}
