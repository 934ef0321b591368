// `require('timers/promises')`. Each form takes as many microtasks to resume its caller as Node's.
import { abortError, wrongType } from '../errors.js';
import { timers } from '../timers.js';

const { setTimeout, setInterval, setImmediate, clearTimeout, clearImmediate } = timers;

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
  // Node's `finally` here passes through two more promises, which costs two microtasks.
  return promise.finally(() => signal.removeEventListener('abort', abort)).then().then();
}

function sleep(delay, value, options) {
  if (delay !== undefined && typeof delay !== 'number') {
    return Promise.reject(wrongType('delay', 'of type number', delay));
  }
  return promised((resolve) => setTimeout(resolve, delay, value), clearTimeout, options);
}

function nextCheck(value, options) {
  return promised((resolve) => setImmediate(resolve, value), clearImmediate, options);
}

async function* intervals(delay, value, { signal, ref = true } = {}) {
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

export default {
  setTimeout: sleep,
  setImmediate: nextCheck,
  setInterval: intervals,
  scheduler: { wait: (delay, options) => sleep(delay, undefined, options), yield: () => nextCheck() },
};
