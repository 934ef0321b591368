// A module's body is itself a microtask, so promise jobs beat ticks here.
/* global console, queueMicrotask */
import { nextTick } from 'node:process';
import { readFile } from 'node:fs';
nextTick(() => console.log('tick'));
queueMicrotask(() => console.log('microtask'));
readFile(import.meta.filename, () => {
  queueMicrotask(() => console.log('microtask after the read'));
  nextTick(() => console.log('tick after the read'));
});
console.log('body');
