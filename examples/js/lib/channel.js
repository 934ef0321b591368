// `MessageChannel` and `structuredClone`.
//
// In a page, each message is a task. Node instead wakes once in a poll phase, and goes through its
// ports in order of creation. It empties each, even of the messages that arrive meanwhile.
/* global DOMException */
import { native } from './native.js';
import { guarded } from './process.js';
import { ADDING, Event, EventTarget, MessageEvent, defineHandler, eventSteps, queueTask } from './target.js';
import { asStep, entering } from './trace.js';

/** Node leaves a port after this many messages, or as many as it had at first, so that it starves nothing. */
const MESSAGES_PER_WAKE = 1000;

export function structuredClone(original) {
  const copies = new Map();
  return (function copy(value) {
    if (typeof value === 'function' || typeof value === 'symbol') {
      throw new DOMException(`${String(value)} could not be cloned.`, 'DataCloneError');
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

/** In a port's inbox, the news that the other end has closed. */
const CLOSED = {};

let portCount = 0;
/** Node's ports that have something to deliver. While there are any, a task is queued for them. */
let woken = new Set();

export class MessagePort extends EventTarget {
  #number = ++portCount;
  #other;
  /** Messages by a rising index, because taking from the front of a long array is slow. */
  #inbox = new Map();
  #received = 0;
  #delivered = 0;
  #isStarted = false;
  #isOpen = true;

  static pair() {
    const [near, far] = [new MessagePort(), new MessagePort()];
    [near.#other, far.#other] = [far, near];
    return [near, far];
  }

  postMessage(message, transfer = []) {
    const ports = [...(transfer.transfer ?? transfer)].filter((each) => each instanceof MessagePort);
    const event = new MessageEvent('message', { data: structuredClone(message), ports });
    if (this.#isOpen) asStep('postMessage', (place) => this.#other.#receive({ event, place }), this.#other.#whyNotQueued());
  }

  /** For a trace: why a message to this port would add nothing to the loop's queues. */
  #whyNotQueued() {
    if (!this.#isOpen) return 'The other port is closed, so the message is dropped.';
    if (!this.#isStarted) return 'The other port has not been started, so the message waits in its inbox, and nothing is queued.';
    return woken.size > 0 ? 'The message joins the port’s inbox. One callback delivers for all ports, and that is queued or running already.' : undefined;
  }

  start() {
    if (this.#isStarted) return;
    this.#isStarted = true;
    if (this.#inbox.size === 0) return;
    const note = 'This starts the port, so the loop can now deliver what is in its inbox.';
    asStep('start port', () => this.#inbox.forEach((message) => this.#wake(message)), note);
  }

  close(callback) {
    if (callback) this.once('close', callback);
    if (!this.#isOpen) return;
    this.#isOpen = false;
    // A page's port closes in silence.
    if (native.isBrowser) return;
    asStep('close', (place) => {
      native.queueClose(guarded('port close', () => this.dispatchEvent(new Event('close')), place));
      this.#other.#receive(CLOSED);
    }, 'It queues the port’s close event for the close phase, and tells the other port.');
  }

  #receive(message) {
    if (!this.#isOpen) return;
    this.#inbox.set(this.#received++, message);
    if (this.#isStarted || message === CLOSED) this.#wake(message);
  }

  /** A trace names the task after `message`, which is the reason for it. */
  #wake(message) {
    const name = message === CLOSED ? 'other port has closed' : 'postMessage';
    if (native.isBrowser) return queueTask(name, this.#deliver(1), message.place);
    if (woken.size === 0) queueTask(name, MessagePort.#deliverAll(), message.place);
    return void woken.add(this);
  }

  #canDeliver() {
    return this.#isStarted ? this.#inbox.size > 0 : this.#inbox.get(this.#delivered) === CLOSED;
  }

  *#deliver(most) {
    for (let count = 0; count < most && this.#canDeliver(); count++) {
      const message = this.#inbox.get(this.#delivered);
      this.#inbox.delete(this.#delivered++);
      if (message === CLOSED) this.close();
      // Node still delivers what a port had when its own listener closed it.
      else if (this.#isOpen || count > 0) yield* this.#steps(message);
    }
  }

  /** A page runs microtasks after each listener, and Node only after the last. */
  #steps({ event, place }) {
    if (native.isBrowser) return eventSteps(this, event, place);
    return [guarded('message listener', () => this.dispatchEvent(event), place)];
  }

  static *#deliverAll() {
    // The ports whose turn is still to come, the next one last. It is made anew when more have woken.
    let [ahead, wokenCount, lastNumber] = [[], 0, 0];
    for (;;) {
      if (woken.size > wokenCount) {
        ahead = [...woken].filter((port) => port.#number > lastNumber).sort((a, b) => b.#number - a.#number);
        wokenCount = woken.size;
      }
      const port = ahead.pop();
      if (!port) break;
      lastNumber = port.#number;
      yield* port.#deliver(Math.max(port.#inbox.size, MESSAGES_PER_WAKE));
    }
    const unfinished = [...woken].filter((port) => port.#canDeliver());
    woken = new Set();
    for (const port of unfinished) port.#wake(port.#inbox.get(port.#delivered));
  }

  [ADDING](type) {
    // A page's port waits for `start`.
    if (type === 'message' && !native.isBrowser) this.start();
  }

  on(type, listener, options) {
    if (!adapters.has(listener)) adapters.set(listener, ({ target, data }) => entering(listener).call(target, data));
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
defineHandler(MessagePort.prototype, 'message', { onSet: (port) => port.start() });

export class MessageChannel {
  constructor() {
    [this.port1, this.port2] = MessagePort.pair();
  }
}
