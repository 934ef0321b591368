// The web's events, for any object: a port, an abort signal, or a node of the page.
/* global DOMException */
import { wrongType } from './errors.js';
import { LISTENERS } from './events.js';
import { native } from './native.js';
import { guarded, process, uncaught } from './process.js';
import { entering, placeOfCall } from './trace.js';

/** A target's method that is told of each new listener, before it is added. */
export const ADDING = Symbol('adding');
/** A target's method that gives the next target on an event's way up. Only a page's targets have it. */
export const PARENT = Symbol('parent');

/** For each target, its listeners by a key of their type and direction. */
const tables = new WeakMap();
/** For each event, what changes as it is dispatched. */
const states = new WeakMap();

const [NONE, CAPTURING_PHASE, AT_TARGET, BUBBLING_PHASE] = [0, 1, 2, 3];

export class Event {
  constructor(type, { bubbles = false, cancelable = false, composed = false } = {}) {
    Object.assign(this, { type: String(type), bubbles, cancelable, composed });
    states.set(this, { target: null, currentTarget: null, eventPhase: NONE, defaultPrevented: false, isTrusted: false });
  }

  preventDefault() {
    if (this.cancelable) states.get(this).defaultPrevented = true;
  }

  stopPropagation() {
    states.get(this).stop ??= 'after this target';
  }

  stopImmediatePropagation() {
    states.get(this).stop = 'now';
  }
}
Object.assign(Event, { NONE, CAPTURING_PHASE, AT_TARGET, BUBBLING_PHASE });
for (const name of ['target', 'currentTarget', 'eventPhase', 'defaultPrevented', 'isTrusted']) {
  Object.defineProperty(Event.prototype, name, {
    get() {
      return states.get(this)?.[name];
    },
  });
}

/** A kind of event that has `fields`, which come with their defaults. */
export function eventClass(name, fields) {
  return {
    [name]: class extends Event {
      constructor(type, init = {}) {
        super(type, init);
        for (const [field, otherwise] of Object.entries(fields)) this[field] = field in init ? init[field] : otherwise;
      }
    },
  }[name];
}

export const CustomEvent = eventClass('CustomEvent', { detail: null });
export const MessageEvent = eventClass('MessageEvent', { data: null, origin: '', source: null, ports: [] });

const captures = (options) => (typeof options === 'object' ? Boolean(options?.capture) : Boolean(options));

/** A map from each listener to its options, in the order added. */
const listenersOf = (target, type, isCapturing) => tables.get(target)?.get(`${isCapturing} ${type}`);

// In these, a call with no object, such as a page's `addEventListener(...)`, is the window's.
export class EventTarget {
  addEventListener(type, listener, options) {
    const [target, key] = [this ?? globalThis, `${captures(options)} ${type}`];
    const { once, signal } = Object(options);
    if (!listener || signal?.aborted) return;
    if (Object(listener) !== listener) throw wrongType('listener', 'an instance of EventListener', listener);
    target[ADDING]?.(String(type));
    const table = tables.get(target) ?? tables.set(target, new Map()).get(target);
    const listeners = table.get(key) ?? table.set(key, new Map()).get(key);
    if (listeners.has(listener)) return;
    listeners.set(listener, { once, place: placeOfCall() });
    signal?.addEventListener('abort', () => target.removeEventListener(type, listener, options));
  }

  removeEventListener(type, listener, options) {
    listenersOf(this ?? globalThis, type, captures(options))?.delete(listener);
  }

  dispatchEvent(event) {
    const target = this ?? globalThis;
    if (!states.has(event)) throw wrongType('event', 'an instance of Event', event);
    if (event.eventPhase !== NONE) throw new DOMException('The event is already being dispatched.', 'InvalidStateError');
    for (const { call } of listenerCalls(target, event)) {
      try {
        call();
      } catch (error) {
        // The other listeners still run. A page reports the error at once, and Node in a tick.
        if (native.isBrowser || target[PARENT]) uncaught(error);
        else process.nextTick(uncaught, error);
      }
    }
    return !event.defaultPrevented;
  }

  [LISTENERS](type) {
    return [true, false].flatMap((isCapturing) => [...(listenersOf(this, type, isCapturing)?.keys() ?? [])]);
  }
}

/** Takes `event` down to `target` and up again, and gives the call of each listener on its way. */
function* listenerCalls(target, event) {
  const [state, path] = [states.get(event), []];
  for (let each = target; each; each = each[PARENT]?.()) path.push(each);
  const stops = [...path.toReversed().map((each) => [each, true]), ...(event.bubbles ? path : [target]).map((each) => [each, false])];
  state.target = target;
  for (const [currentTarget, isCapturing] of stops) {
    if (state.stop) break;
    const phase = isCapturing ? CAPTURING_PHASE : BUBBLING_PHASE;
    Object.assign(state, { currentTarget, eventPhase: currentTarget === target ? AT_TARGET : phase });
    const listeners = listenersOf(currentTarget, event.type, isCapturing);
    // A copy, so that a listener that is added now waits for the next event.
    for (const [listener, options] of [...(listeners ?? [])]) {
      if (state.stop === 'now' || listeners.get(listener) !== options) continue;
      if (options.once) listeners.delete(listener);
      const call = () => (typeof listener === 'function' ? entering(listener).call(currentTarget, event) : listener.handleEvent(event));
      yield { call, place: options.place };
    }
  }
  Object.assign(state, { currentTarget: null, eventPhase: NONE, stop: undefined });
}

/**
 * An event that no script has dispatched, as callbacks for the loop: one for each listener, so that
 * microtasks run between them. A trace shows each at `place`, or else where its listener was added.
 */
export function* eventSteps(target, event, place) {
  states.get(event).isTrusted = true;
  for (const listener of listenerCalls(target, event)) {
    yield guarded(`${event.type} listener`, listener.call, place ?? listener.place);
  }
}

/** Queues a task that makes each callback of the iterator `steps`, with microtasks after each. */
export function queueTask(name, steps, place) {
  native.labelNext(name, place);
  native.queueTask(() => steps.next().value);
}

const callHandler = (handler, target, event) => entering(handler).call(target, event) === false && event.preventDefault();

/** Gives `prototype` the property `on${type}`, whose listener keeps its place when it is replaced. */
export function defineHandler(prototype, type, { onSet, call = callHandler } = {}) {
  const slots = new WeakMap();
  Object.defineProperty(prototype, `on${type}`, {
    configurable: true,
    get() {
      return slots.get(this)?.handler ?? null;
    },
    set(handler) {
      const slot = slots.get(this) ?? { listener: (event) => call(slot.handler, this, event) };
      slot.handler = typeof handler === 'function' ? handler : null;
      slots.set(this, slot);
      this[slot.handler ? 'addEventListener' : 'removeEventListener'](type, slot.listener);
      onSet?.(this);
    },
  });
}
