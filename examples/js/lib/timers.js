// Timers, immediates and microtasks: Node's handles round the loop's.
import { abortError, expectFunction, wrongType } from './errors.js';
import { native } from './native.js';
import { guarded, process } from './process.js';
import { noteCall } from './trace.js';

const LONGEST_DELAY = 2 ** 31 - 1;

let lastId = 0;
/** The waiting timers whose number a script has asked for, since it may clear them by it. */
const numbered = new Map();

function milliseconds(delay) {
  if (native.isBrowser) return Math.max(delay | 0, 0);
  const ms = delay * 1;
  if (ms > LONGEST_DELAY) {
    const message = `${ms} does not fit into a 32-bit signed integer.\nTimeout duration was set to 1.`;
    process.emitWarning(message, 'TimeoutOverflowWarning');
  }
  return ms >= 1 && ms <= LONGEST_DELAY ? Math.trunc(ms) : 1;
}

class Timeout {
  #id = ++lastId;
  #isReferenced = true;
  /** 'waiting', 'running', 'spent' or 'cleared'. */
  #state;
  #start;

  constructor(name, callback, delay, args, repeats) {
    expectFunction(callback);
    const ms = milliseconds(delay);
    const call = guarded(name, () => callback.apply(this, args));
    const fire = () => {
      if (!repeats) this.#state = 'running';
      call();
      if (this.#state === 'running') this.#end('spent', native.releaseTimer);
    };
    this.#start = () => native.setTimer(this.#id, ms, repeats, fire);
    this.#start();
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
    noteCall('refresh');
    // The loop keeps no spent timer, so that a script's handle to one can be collected.
    if (this.#state === 'spent') this.#start();
    else native.refreshTimer(this.#id);
    this.#state = 'waiting';
    return this.#setRef(this.#isReferenced);
  }

  close() {
    noteCall();
    return this.#end('cleared', native.clearTimer);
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
    numbered.set(String(this.#id), this);
    return this.#id;
  }
}

class Immediate {
  #id = ++lastId;

  constructor(callback, args) {
    expectFunction(callback);
    native.setImmediate(this.#id, guarded('setImmediate', () => callback.apply(this, args)));
  }

  static clear(immediate) {
    noteCall('clearImmediate');
    if (immediate instanceof Immediate) native.clearImmediate(immediate.#id);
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

function queueMicrotask(callback) {
  expectFunction(callback);
  native.queueJob(guarded('queueMicrotask', () => callback()));
}

export const timers = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: Immediate.clear,
  queueMicrotask,
};

// `require('timers/promises')`. Each form takes as many microtasks to resume its caller as Node's.

function promised(start, clear, { signal, ref = true } = {}) {
  if (signal?.aborted) return Promise.reject(abortError(signal));
  const { promise, resolve, reject } = Promise.withResolvers();
  const handle = start(resolve);
  if (!ref) handle.unref();
  if (!signal) return promise;
  const abort = () => {
    clear(handle);
    reject(abortError(signal));
  };
  signal.addEventListener('abort', abort);
  // Node's `finally` here goes by way of two promises of its own.
  return promise.finally(() => signal.removeEventListener('abort', abort)).then().then();
}

function sleep(delay, value, options) {
  if (delay !== undefined && typeof delay !== 'number') {
    return Promise.reject(wrongType('delay', 'of type number', delay));
  }
  return promised((resolve) => setTimeout(resolve, delay, value), clearTimeout, options);
}

function nextCheck(value, options) {
  return promised((resolve) => setImmediate(resolve, value), Immediate.clear, options);
}

async function* beats(delay, value, { signal, ref = true } = {}) {
  let unread = 0;
  let wake = () => {};
  const timer = setInterval(() => {
    unread += 1;
    wake();
  }, delay);
  const abort = () => {
    timer.close();
    wake(Promise.reject(abortError(signal)));
  };
  if (!ref) timer.unref();
  try {
    while (!signal?.aborted) {
      if (unread === 0) {
        signal?.addEventListener('abort', abort);
        await new Promise((resolve) => (wake = resolve));
        signal?.removeEventListener('abort', abort);
      }
      for (; unread > 0; unread--) yield value;
    }
    throw abortError(signal);
  } finally {
    timer.close();
  }
}

export const timerPromises = {
  setTimeout: sleep,
  setImmediate: nextCheck,
  setInterval: beats,
  scheduler: { wait: (delay, options) => sleep(delay, undefined, options), yield: () => nextCheck() },
};
