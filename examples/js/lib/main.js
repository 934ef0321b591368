// The globals, and what the host calls.
import { LoopDate, performance } from './clock.js';
import { console } from './console.js';
import { BUILT_IN, hasUnsettledAwait, mainScript, read } from './modules.js';
import { native } from './native.js';
import { announceExit, exitCode, guarded, process, unhandledRejection } from './process.js';
import { timers } from './timers.js';
import { hideRunning } from './trace.js';

const EXIT_UNSETTLED_AWAIT = 13;

const { apply } = Reflect;

const isHtml = read(native.file).format === 'html';
// Scripts tell a browser from Node by `window` and `document`.
const isPage = isHtml || native.isBrowser || native.page.length > 0;

/** Globals whose module is loaded when one of them is first used. */
const LAZY_GLOBALS = {
  'abort.js': ['AbortController', 'AbortSignal'],
  'buffer.js': ['TextDecoder', 'TextEncoder', ...(isHtml ? [] : ['Buffer'])],
  'channel.js': ['MessageChannel', 'MessagePort', 'structuredClone'],
  'node/url.js': ['URL'],
  'target.js': ['CustomEvent', 'Event', 'EventTarget', 'MessageEvent'],
};

for (const [file, names] of Object.entries(LAZY_GLOBALS)) {
  for (const name of names) {
    const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
    Object.defineProperty(globalThis, name, { get: () => set(native.library(file)[name])[name], set, configurable: true });
  }
}

const { setImmediate, clearImmediate, ...everywhere } = timers;
Object.assign(globalThis, everywhere, { console, Date: LoopDate, performance });
if (!isHtml) Object.assign(globalThis, { setImmediate, clearImmediate, process, global: globalThis });

const asWritten = (toString, value) => native.asWritten(apply(toString, value, []));
Function.prototype.toString = new Proxy(Function.prototype.toString, { __proto__: null, apply: asWritten });
if (native.seededRandom) Math.random = new Proxy(Math.random, { apply: native.seededRandom });

// On the real clock, loading a module later would take time that a timer could notice.
if (native.isRealClock) {
  Object.keys(LAZY_GLOBALS).forEach((file) => native.library(file));
  if (!isHtml) Object.values(BUILT_IN).forEach((load) => load());
}

const page = isPage ? native.library('page/load.js') : undefined;
const clicks = [...native.clicks];
let isWatching = false;

/** Only when a script has a use for it, so that a trace has no step in which nothing happens. */
function watchForIdle() {
  if (isWatching) return;
  isWatching = true;
  native.onBeforeExit(guarded('beforeExit', () => {
    if (clicks.length > 0) page.clickAsUser(clicks.shift());
    else if (process.listenerCount('beforeExit') > 0) process.emit('beforeExit', exitCode());
    else hideRunning();
  }));
}

process.on('newListener', (event) => event === 'beforeExit' && watchForIdle());

const pageSteps = page?.loadingSteps(isHtml);

export const nextPageStep = () => pageSteps?.next().value;

/** The step after which the loop begins to turn. A page has run its scripts by then. */
export function mainStep() {
  if (!isPage) return mainScript();
  return guarded('page loaded', () => {
    hideRunning();
    if (clicks.length > 0) watchForIdle();
  });
}

export const rejected = guarded('unhandledRejection', unhandledRejection);

/** The loop has run dry for good. */
export function lastStep() {
  if (hasUnsettledAwait() && !native.isBrowser && process.exitCode === undefined) {
    const warning = 'Warning: Detected unsettled top-level await';
    native.printReport(`${warning}\n`, warning, undefined);
    process.exitCode = EXIT_UNSETTLED_AWAIT;
  }
  return process.listenerCount('exit') > 0 ? guarded('exit', announceExit) : undefined;
}

export { exitCode };
