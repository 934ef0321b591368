// The web's events: `addEventListener` and `onname` for any object, and `AbortController`.

/** For each target, its listeners by a key of their type and direction. */
const tables = new WeakMap();

const captures = (options) => (typeof options === 'object' ? Boolean(options?.capture) : Boolean(options));

function listenersOf(target, type, options) {
  if (!tables.has(target)) tables.set(target, new Map());
  const [table, key] = [tables.get(target), `${captures(options)} ${type}`];
  if (!table.has(key)) table.set(key, new Map());
  return table.get(key);
}

export class EventTarget {
  addEventListener(type, listener, options) {
    const listeners = listenersOf(this, type, options);
    if (!listener || listeners.has(listener)) return;
    const call = (event) => {
      if (listeners.get(listener) !== call) return;
      if (options?.once) listeners.delete(listener);
      if (typeof listener === 'function') listener.call(this, event);
      else listener.handleEvent(event);
    };
    listeners.set(listener, call);
    this[ADDED]?.(type, call, captures(options));
  }

  removeEventListener(type, listener, options) {
    listenersOf(this, type, options).delete(listener);
  }
}

/** A target's method that hears of each new listener. */
export const ADDED = Symbol('added');

/** Calls the listeners of a target that has no parent. */
export function fire(target, type, fields) {
  for (const call of [...listenersOf(target, type).values()]) call({ type, target, ...fields });
}

/** Gives a class the property `on${type}`, whose listener keeps its place when it is replaced. */
export function defineHandler({ prototype }, type, onSet) {
  const handlers = new WeakMap();
  Object.defineProperty(prototype, `on${type}`, {
    get() {
      return handlers.get(this) ?? null;
    },
    set(handler) {
      if (!handlers.has(this)) this.addEventListener(type, (event) => handlers.get(this)?.call(this, event));
      handlers.set(this, handler);
      onSet?.(this);
    },
  });
}

class AbortSignal extends EventTarget {
  aborted = false;
  reason;
}
defineHandler(AbortSignal, 'abort');

export class AbortController {
  signal = new AbortSignal();

  abort(reason = Object.assign(new Error('This operation was aborted'), { name: 'AbortError', code: 20 })) {
    if (this.signal.aborted) return;
    fire(Object.assign(this.signal, { aborted: true, reason }), 'abort');
  }
}
