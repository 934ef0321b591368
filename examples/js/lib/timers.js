// Timers, immediates and microtasks: Node's handles round the loop's.
import { expectFunction } from './errors.js';
import { native } from './native.js';
import { guarded, process, schedule } from './process.js';
import { asStep, entering } from './trace.js';

const LONGEST_DELAY = 2 ** 31 - 1;

let lastId = 0;
/** The waiting timers whose number a script has asked for, since it may clear them by it. */
const numbered = new Map();

/** Node gives each of these warnings only once. */
const warnedOf = new Set();

function warnOfDelay(ms) {
  const [name, fault] = ms > LONGEST_DELAY
    ? ['TimeoutOverflowWarning', 'does not fit into a 32-bit signed integer']
    : (ms < 0 ? ['TimeoutNegativeWarning', 'is a negative number'] : ['TimeoutNaNWarning', 'is not a number']);
  if (!warnedOf.has(name)) process.emitWarning(`${ms} ${fault}.\nTimeout duration was set to 1.`, name);
  if (name !== 'TimeoutOverflowWarning') warnedOf.add(name);
}

/** After a throw that a listener has handled, Node goes on to the next callback before it drains. */
function skippingDrainOnThrow(call) {
  return () => call() || native.isBrowser || native.skipDrain();
}

function milliseconds(delay) {
  if (native.isBrowser) return Math.max(delay | 0, 0);
  const ms = delay === undefined ? 1 : delay * 1;
  if (!(ms >= 0 && ms <= LONGEST_DELAY)) warnOfDelay(ms);
  return ms >= 1 && ms <= LONGEST_DELAY ? Math.trunc(ms) : 1;
}

class Timeout {
  #id = ++lastId;
  #isReferenced = true;
  /** 'waiting', 'running', 'spent' or 'cleared'. */
  #state;
  /** Whether it is an interval whose callback is running. */
  #isRepeating = false;
  #start;

  constructor(name, handler, delay, args, repeats) {
    // A page takes anything else for code. So `setTimeout(f(), 0)` is no error there.
    const isCode = native.isBrowser && typeof handler !== 'function';
    const callback = isCode ? () => (0, eval)(String(handler)) : handler;
    expectFunction(callback);
    const ms = milliseconds(delay);
    const run = () => entering(callback).apply(native.isBrowser ? globalThis : this, args);
    this.#start = (place) => {
      const call = skippingDrainOnThrow(guarded(name, run, place));
      native.setTimer(this.#id, ms, repeats, () => {
        if (!repeats) this.#state = 'running';
        this.#isRepeating = repeats;
        call();
        this.#isRepeating = false;
        if (this.#state === 'running') this.#end('spent', native.releaseTimer);
      });
    };
    asStep(name, this.#start);
    this.#state = 'waiting';
  }

  #end(state, release) {
    this.#state = state;
    numbered.delete(String(this.#id));
    release(this.#id);
    return this;
  }

  #setRef(isReferenced) {
    this.#isReferenced = isReferenced;
    native.setTimerRef(this.#id, isReferenced);
    return this;
  }

  refresh() {
    if (this.#state === 'cleared') return this;
    // The loop keeps no spent timer, so that a script's handle to one can be collected.
    asStep('refresh', this.#state === 'spent' ? this.#start : () => native.refreshTimer(this.#id));
    this.#state = 'waiting';
    return this.#setRef(this.#isReferenced);
  }

  close() {
    const note = this.#isRepeating ? 'The interval’s callback is running, so it is in no queue. It will not be set again.' : undefined;
    return asStep('clear timer', () => this.#end('cleared', native.clearTimer), note);
  }

  ref() {
    return this.#setRef(true);
  }

  unref() {
    return this.#setRef(false);
  }

  hasRef() {
    return this.#isReferenced;
  }

  [Symbol.toPrimitive]() {
    if (!this._destroyed) numbered.set(String(this.#id), this);
    return this.#id;
  }

  [Symbol.dispose]() {
    this.close();
  }

  /** Undocumented, but it is how Node's users ask whether a timer is over. */
  get _destroyed() {
    return this.#state === 'spent' || this.#state === 'cleared';
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    return native.isBrowser ? this[Symbol.toPrimitive]() : this;
  }
}

class Immediate {
  #id = ++lastId;

  constructor(callback, args) {
    expectFunction(callback);
    schedule('setImmediate', () => entering(callback).apply(this, args), (call) => native.setImmediate(this.#id, skippingDrainOnThrow(call)));
  }

  static clear(immediate) {
    asStep('clearImmediate', () => immediate instanceof Immediate && native.clearImmediate(immediate.#id));
  }

  ref() {
    native.setImmediateRef(this.#id, true);
    return this;
  }

  unref() {
    native.setImmediateRef(this.#id, false);
    return this;
  }

  hasRef() {
    return native.immediateHasRef(this.#id);
  }

  [Symbol.dispose]() {
    Immediate.clear(this);
  }
}

function setTimeout(callback, delay, ...args) {
  return new Timeout('setTimeout', callback, delay, args, false);
}

function setInterval(callback, delay, ...args) {
  return new Timeout('setInterval', callback, delay, args, true);
}

function setImmediate(callback, ...args) {
  return new Immediate(callback, args);
}

function clearTimeout(timer) {
  (timer instanceof Timeout ? timer : numbered.get(String(timer)))?.close();
}

function clearInterval(timer) {
  clearTimeout(timer);
}

function clearImmediate(immediate) {
  Immediate.clear(immediate);
}

function queueMicrotask(callback) {
  expectFunction(callback);
  schedule('queueMicrotask', () => entering(callback)(), native.queueJob);
}

for (const timer of [setTimeout, setImmediate]) {
  const get = () => native.library('node/timer-promises.js').default[timer.name];
  Object.defineProperty(timer, Symbol.for('nodejs.util.promisify.custom'), { get });
}

export const timers = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval,
  clearImmediate,
  queueMicrotask,
};
