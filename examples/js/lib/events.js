// `require('events')`. An emitter schedules nothing: it calls its listeners at once.
/* global queueMicrotask */
import { abortError, coded, expectFunction, outOfRange } from './errors.js';
import { inspect } from './inspect.js';
import { entering } from './trace.js';

/** The method of an `EventTarget` that lists its listeners. */
export const LISTENERS = Symbol('listeners');

// A function, so that the older `EventEmitter.call(this)` works as well as `extends`.
export function EventEmitter(options) {
  if (options?.captureRejections ?? EventEmitter.captureRejections) capturing.add(this);
}

/** For each emitter, its listeners by event. */
const tables = new WeakMap();
const limits = new WeakMap();
const capturing = new WeakSet();
/** The lists of listeners that have been warned of for their length. */
const warned = new WeakSet();

const listOf = (emitter, event) => tables.get(emitter)?.get(event) ?? [];
const unwrapped = (listener) => listener.listener ?? listener;

function setList(emitter, event, list) {
  if (!tables.has(emitter)) tables.set(emitter, new Map());
  if (list.length > 0) tables.get(emitter).set(event, list);
  else tables.get(emitter).delete(event);
}

function add(emitter, event, listener, { first }) {
  expectFunction(listener, 'listener');
  if (listOf(emitter, 'newListener').length > 0) emitter.emit('newListener', event, unwrapped(listener));
  const list = listOf(emitter, event);
  list[first ? 'unshift' : 'push'](listener);
  setList(emitter, event, list);
  const limit = limits.get(emitter) ?? EventEmitter.defaultMaxListeners;
  if (limit > 0 && list.length > limit && !warned.has(list)) warnOfLeak(emitter, event, list, limit);
  return emitter;
}

// `process` is an emitter itself, so this file cannot import it.
function warnOfLeak(emitter, type, list, limit) {
  warned.add(list);
  const message = `Possible EventEmitter memory leak detected. ${list.length} ${String(type)} listeners added to `
    + `${inspect(emitter, { depth: -1 }).replace(/^(\w+) {}$/, '[$1]')}. MaxListeners is ${limit}. `
    + 'Use emitter.setMaxListeners() to increase limit';
  const fields = { name: 'MaxListenersExceededWarning', emitter, type, count: list.length };
  globalThis.process.emitWarning(Object.assign(new Error(message), fields));
}

function reportRejection(emitter, error, event, args) {
  globalThis.process.nextTick(() => {
    if (emitter[captureRejectionSymbol]) emitter[captureRejectionSymbol](error, event, ...args);
    else emitter.emit('error', error);
  });
}

function onlyOnce(emitter, event, listener) {
  expectFunction(listener, 'listener');
  let fired = false;
  const wrapper = (...args) => {
    if (fired) return undefined;
    fired = true;
    emitter.removeListener(event, wrapper);
    return listener.apply(emitter, args);
  };
  return Object.assign(wrapper, { listener });
}

function unheard(error) {
  if (error instanceof Error) return error;
  const wrapped = coded(Error, 'ERR_UNHANDLED_ERROR', `Unhandled error. (${inspect(error)})`);
  return Object.assign(wrapped, { context: error });
}

const methods = Object.assign(EventEmitter.prototype, {
  on(event, listener) {
    return add(this, event, listener, { first: false });
  },
  prependListener(event, listener) {
    return add(this, event, listener, { first: true });
  },
  once(event, listener) {
    return this.on(event, onlyOnce(this, event, listener));
  },
  prependOnceListener(event, listener) {
    return this.prependListener(event, onlyOnce(this, event, listener));
  },
  removeListener(event, listener) {
    expectFunction(listener, 'listener');
    const list = listOf(this, event);
    const place = list.findLastIndex((each) => each === listener || each.listener === listener);
    if (place < 0) return this;
    list.splice(place, 1);
    setList(this, event, list);
    if (listOf(this, 'removeListener').length > 0) this.emit('removeListener', event, unwrapped(listener));
    return this;
  },
  removeAllListeners(...events) {
    if (events.length === 0) {
      events = [...this.eventNames().filter((event) => event !== 'removeListener'), 'removeListener'];
    }
    for (const event of events) {
      for (const listener of listOf(this, event).toReversed()) this.removeListener(event, listener);
    }
    return this;
  },
  emit(event, ...args) {
    if (event === 'error') this.emit(EventEmitter.errorMonitor, ...args);
    // A copy, because a listener may add or remove others.
    const list = [...listOf(this, event)];
    if (event === 'error' && list.length === 0) throw unheard(args[0]);
    for (const listener of list) {
      entering(unwrapped(listener));
      const result = listener.apply(this, args);
      if (capturing.has(this) && event !== 'error') {
        result?.then?.(undefined, (error) => reportRejection(this, error, event, args));
      }
    }
    return list.length > 0;
  },
  listeners(event) {
    return listOf(this, event).map(unwrapped);
  },
  rawListeners(event) {
    return [...listOf(this, event)];
  },
  listenerCount(event, listener) {
    const list = listOf(this, event);
    return listener ? list.filter((each) => unwrapped(each) === listener).length : list.length;
  },
  eventNames() {
    return [...(tables.get(this)?.keys() ?? [])];
  },
  setMaxListeners(limit) {
    if (!(limit >= 0)) throw outOfRange('setMaxListeners', '>= 0', limit);
    limits.set(this, limit);
    return this;
  },
  getMaxListeners() {
    return limits.get(this) ?? EventEmitter.defaultMaxListeners;
  },
});
Object.assign(methods, { addListener: methods.on, off: methods.removeListener });

/** Sends `event` to `hear`, and an error or an abort to `fail`, until the result is called. */
function follow(emitter, event, signal, hear, fail) {
  if (signal?.aborted) throw abortError(signal);
  const abort = () => fail(abortError(signal));
  const isEmitter = typeof emitter.on === 'function';
  emitter[isEmitter ? 'on' : 'addEventListener'](event, hear);
  if (isEmitter && event !== 'error') emitter.on('error', fail);
  signal?.addEventListener('abort', abort);
  return () => {
    if (isEmitter) emitter.off(event, hear).off('error', fail);
    else emitter.removeEventListener(event, hear);
    signal?.removeEventListener('abort', abort);
  };
}

async function once(emitter, event, { signal } = {}) {
  return new Promise((resolve, reject) => {
    const stopping = (settle) => (...args) => {
      stop();
      settle(args);
    };
    const stop = follow(emitter, event, signal, stopping(resolve), stopping(([error]) => reject(error)));
  });
}

function on(emitter, event, { signal, close: closers = [] } = {}) {
  const [unread, readers] = [[], []];
  let isOpen = true;
  const close = () => {
    isOpen = false;
    stop();
    for (const closer of closers) emitter.off(closer, close);
    for (const reader of readers.splice(0)) reader.resolve({ value: undefined, done: true });
  };
  const deliver = (settle) => (readers.length > 0 ? settle(readers.shift()) : unread.push(settle));
  const hear = (...value) => deliver(({ resolve }) => resolve({ value, done: false }));
  const stop = follow(emitter, event, signal, hear, (error) => {
    deliver(({ reject }) => reject(error));
    close();
  });
  for (const closer of closers) emitter.on(closer, close);
  return {
    next() {
      const reader = Promise.withResolvers();
      if (unread.length > 0) unread.shift()(reader);
      else if (isOpen) readers.push(reader);
      else reader.resolve({ value: undefined, done: true });
      return reader.promise;
    },
    async return() {
      close();
      return { value: undefined, done: true };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

function addAbortListener(signal, listener) {
  if (signal.aborted) queueMicrotask(() => listener());
  else signal.addEventListener('abort', listener, { once: true });
  return { [Symbol.dispose]: () => signal.removeEventListener('abort', listener) };
}

const captureRejectionSymbol = Symbol.for('nodejs.rejection');

Object.assign(EventEmitter, {
  EventEmitter,
  once,
  on,
  addAbortListener,
  captureRejectionSymbol,
  captureRejections: false,
  errorMonitor: Symbol('events.errorMonitor'),
  defaultMaxListeners: 10,
  listenerCount: (emitter, event) => emitter.listenerCount(event),
  getEventListeners: (emitter, event) => emitter.listeners?.(event) ?? emitter[LISTENERS](event),
  getMaxListeners: (emitter) => methods.getMaxListeners.call(emitter),
  setMaxListeners(limit, ...emitters) {
    if (emitters.length === 0) EventEmitter.defaultMaxListeners = limit;
    for (const emitter of emitters) methods.setMaxListeners.call(emitter, limit);
  },
});
