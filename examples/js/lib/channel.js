// `MessageChannel`, on phaseloop's `browser::message_channel`.
import { native } from './native.js';
import { guarded } from './process.js';
import { ADDED, EventTarget, defineHandler, fire } from './target.js';

export function structuredClone(original) {
  const copies = new Map();
  return (function copy(value) {
    if (typeof value === 'function' || typeof value === 'symbol') {
      throw Object.assign(new Error(`${String(value)} could not be cloned.`), { name: 'DataCloneError', code: 25 });
    }
    if (Object(value) !== value || value instanceof MessagePort) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date || value instanceof RegExp) return new value.constructor(value);
    if (value instanceof ArrayBuffer) return value.slice();
    if (ArrayBuffer.isView(value)) return new value.constructor(value);
    if (value instanceof Error) return Object.assign(new Error(value.message), { name: value.name });

    const twin = new ([Map, Set, Array].find((Type) => value instanceof Type) ?? Object)();
    copies.set(value, twin);
    if (value instanceof Map) value.forEach((item, key) => twin.set(copy(key), copy(item)));
    if (value instanceof Set) value.forEach((item) => twin.add(copy(item)));
    for (const [key, item] of Object.entries(value)) twin[key] = copy(item);
    return twin;
  })(original);
}

/** Node's listeners take the data alone. These are the ones that take the event for them. */
const adapters = new WeakMap();

class MessagePort extends EventTarget {
  #id;
  #isOpen = true;

  constructor(id) {
    super();
    this.#id = id;
  }

  postMessage(message) {
    const data = structuredClone(message);
    // What crosses is the delivery, so that a trace shows each message with the line that posted it.
    if (this.#isOpen) native.post(this.#id, guarded('postMessage', (to) => to.#receive(data)));
  }

  #receive(data) {
    if (this.#isOpen) fire(this, 'message', { data });
  }

  start() {
    native.startPort(this.#id, (deliver) => deliver(this));
  }

  close() {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    const announce = (port) => {
      port.#isOpen = false;
      fire(port, 'close');
    };
    // The news goes to each end, behind the messages that are on their way.
    for (const from of [this.#id ^ 1, this.#id]) native.post(from, guarded('close', announce));
    this.start();
  }

  [ADDED](type) {
    // A browser's port waits for `start`.
    if (type === 'message' && !native.isBrowser) this.start();
  }

  on(type, listener, options) {
    if (!adapters.has(listener)) adapters.set(listener, ({ target, data }) => listener.call(target, data));
    this.addEventListener(type, adapters.get(listener), options);
    return this;
  }

  once(type, listener) {
    return this.on(type, listener, { once: true });
  }

  off(type, listener) {
    this.removeEventListener(type, adapters.get(listener));
    return this;
  }

  // An open port never keeps this loop alive.
  ref() {}

  unref() {}
}
defineHandler(MessagePort, 'message', (port) => port.start());

export class MessageChannel {
  constructor() {
    const first = native.newChannel();
    this.port1 = new MessagePort(first);
    this.port2 = new MessagePort(first + 1);
  }
}
