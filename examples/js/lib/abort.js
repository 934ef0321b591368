// `AbortController` and `AbortSignal`.
/* global DOMException */
import { Event, EventTarget, defineHandler } from './target.js';
import { native } from './native.js';
import { timers } from './timers.js';

const reasons = new WeakMap();
/** For each signal, those of `AbortSignal.any` that follow it. */
const followers = new WeakMap();

/** Every follower counts as aborted before any listener runs. */
function abort(signal, reason = new DOMException('This operation was aborted', 'AbortError')) {
  const signals = new Set([signal]);
  for (const each of signals) {
    if (each.aborted) signals.delete(each);
    else followers.get(each)?.forEach((follower) => signals.add(follower));
  }
  for (const each of signals) reasons.set(each, reason);
  for (const each of signals) each.dispatchEvent(new Event('abort'));
  return signal;
}

export class AbortSignal extends EventTarget {
  static abort(reason) {
    return abort(new AbortSignal(), reason);
  }

  static timeout(delay) {
    const signal = new AbortSignal();
    const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError');
    const timer = timers.setTimeout(() => abort(signal, reason), delay);
    if (!native.isBrowser) timer.unref();
    return signal;
  }

  static any(iterable) {
    const [signal, leaders] = [new AbortSignal(), [...iterable]];
    const first = leaders.find((leader) => leader.aborted);
    if (first) return abort(signal, first.reason);
    for (const leader of leaders) (followers.get(leader) ?? followers.set(leader, []).get(leader)).push(signal);
    return signal;
  }

  get aborted() {
    return reasons.has(this);
  }

  get reason() {
    return reasons.get(this);
  }

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }
}
defineHandler(AbortSignal.prototype, 'abort');

export class AbortController {
  signal = new AbortSignal();

  abort(reason) {
    abort(this.signal, reason);
  }
}
