// A module with a top-level await holds up its importer, but not its siblings.
/* global URL, console, setImmediate, setTimeout */
import slow from './parts/slow.mjs';
import { raise, value } from './parts/counter.mjs';
import common, { answer, twice } from './parts/common.cjs';
import data from './parts/data.json' with { type: 'json' };
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

raise();
console.log(slow, value, twice(answer), common.answer, data, typeof require, this);
console.log(basename(import.meta.url), dirname(fileURLToPath(import.meta.url)) === import.meta.dirname);
console.log(createRequire(import.meta.url)('./parts/common.cjs') === common);
console.log(JSON.parse(await readFile(new URL('./parts/data.json', import.meta.url), 'utf8')));
setTimeout(() => console.log('timeout'), 0);
setImmediate(() => console.log('immediate'));
console.log(await sleep(30, 'slept'));
