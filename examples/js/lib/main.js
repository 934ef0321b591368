// The globals, `require`, and what the host calls.
import { Buffer } from './buffer.js';
import { MessageChannel, structuredClone } from './channel.js';
import { LoopDate, performance } from './clock.js';
import { console } from './console.js';
import { coded } from './errors.js';
import { EventEmitter } from './events.js';
import { fs } from './fs.js';
import { native } from './native.js';
import { MutationObserver, buildPage, clickAsUser } from './page.js';
import { exitCode, finish, guarded, process, unhandledRejection } from './process.js';
import { AbortController } from './target.js';
import { timerPromises, timers } from './timers.js';
import { hideRunning } from './trace.js';

const MODULES = { events: EventEmitter, fs, 'fs/promises': fs.promises, 'timers/promises': timerPromises };

function require(name) {
  const bare = String(name).replace(/^node:/, '');
  if (Object.hasOwn(MODULES, bare)) return MODULES[bare];
  const message = `Cannot find module '${name}'. phaseloop-js has only: ${Object.keys(MODULES).join(', ')}`;
  throw coded(Error, 'MODULE_NOT_FOUND', message);
}

const document = buildPage(native.page.map((selector) => selector.slice(1)));
Object.assign(globalThis, timers, { AbortController, Buffer, MessageChannel, console, process, structuredClone });
Object.assign(globalThis, { global: globalThis, Date: LoopDate, performance });
// Scripts tell a browser from Node by these.
if (native.page.length > 0 || native.isBrowser) {
  Object.assign(globalThis, { window: globalThis, document, MutationObserver });
}

const clicks = [...native.clicks];
let isWatching = false;

/** Only when a script has a use for it, so that a trace has no step in which nothing happens. */
function watchForIdle() {
  if (isWatching) return;
  isWatching = true;
  native.onBeforeExit(guarded('beforeExit', () => {
    if (clicks.length > 0 || process.listenerCount('beforeExit') === 0) hideRunning();
    if (clicks.length > 0) clickAsUser(document.querySelector(clicks.shift()));
    else process.emit('beforeExit', exitCode());
  }));
}

process.on('newListener', (event) => event === 'beforeExit' && watchForIdle());

export const main = guarded('script', () => {
  if (clicks.length > 0) watchForIdle();
  const module = { exports: {} };
  require.main = module;
  native.compile().call(module.exports, module.exports, require, module, native.file, native.directory);
}, 1);

export const rejected = guarded('unhandledRejection', unhandledRejection);

export const hasLastWords = () => process.listenerCount('exit') > 0;

export { exitCode, finish };
