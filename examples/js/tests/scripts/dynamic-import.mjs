/* global console, process, queueMicrotask, setTimeout */
let jobs = 0;
(function count() { if (++jobs < 99) queueMicrotask(count); })();
setTimeout(() => console.log('timeout'), 0);
process.nextTick(() => console.log('tick'));
const { value } = await import('./parts/counter.mjs');
console.log('imported', value, jobs);
await import('./parts/counter.mjs');
console.log('again', jobs);
await import('./parts/missing.mjs').catch((error) => console.log(error.code, jobs));
const { default: fs, statSync } = await import('node:fs');
console.log(fs.statSync === statSync, jobs);
