// `require`, `import` and `import()`. They find built-in modules and the script's own files.
import { coded, placeOf, rethrow, sources } from './errors.js';
import { native } from './native.js';
import { guarded, uncaught } from './process.js';
import { hideRunning } from './trace.js';

const defaultOf = (file) => () => native.library(file).default;

/** Each is loaded when it is first asked for. */
export const BUILT_IN = {
  assert: defaultOf('node/assert.js'),
  'assert/strict': () => BUILT_IN.assert().strict,
  buffer: () => ({ Buffer: native.library('buffer.js').Buffer }),
  console: () => native.library('console.js').console,
  crypto: defaultOf('node/crypto.js'),
  dns: defaultOf('node/dns.js'),
  'dns/promises': () => BUILT_IN.dns().promises,
  events: () => native.library('events.js').EventEmitter,
  fs: defaultOf('node/fs.js'),
  'fs/promises': () => BUILT_IN.fs().promises,
  module: () => ({ createRequire: (from) => createRequire(/^file:/.test(from) ? urls().fileURLToPath(from) : from) }),
  net: defaultOf('node/net.js'),
  os: defaultOf('node/os.js'),
  path: defaultOf('node/path.js'),
  perf_hooks: defaultOf('node/perf-hooks.js'),
  process: () => native.library('process.js').process,
  timers: () => ({ ...native.library('timers.js').timers, promises: BUILT_IN['timers/promises']() }),
  'timers/promises': defaultOf('node/timer-promises.js'),
  url: defaultOf('node/url.js'),
  util: defaultOf('node/util.js'),
  worker_threads: defaultOf('node/worker-threads.js'),
};

const memoized = (make, known = new Map()) => (key) => (known.has(key) ? known : known.set(key, make(key))).get(key);

const builtIn = memoized((id) => BUILT_IN[id.slice('node:'.length)]());
const isBuiltIn = (id) => id.startsWith('node:');
const urls = () => BUILT_IN.url();

/** Gives a module's id, which is `node:NAME` or a file's path. `import` takes no guess at an extension. */
function resolve(name, from, isImport) {
  const bare = name.replace(/^node:/, '');
  // A page has none of Node's modules.
  if (Object.hasOwn(BUILT_IN, bare) && 'process' in globalThis) return `node:${bare}`;
  const path = name.startsWith('file:') ? urls().fileURLToPath(name) : name;
  const isPath = /^(\.\.?([\\/]|$)|[\\/]|[a-z]:[\\/])/i.test(path);
  const endings = isImport ? [''] : ['', '.js', '.json', '/index.js'];
  const file = isPath && endings.map((ending) => native.findFile(from, path + ending)).find(Boolean);
  if (file) return file;
  const hint = isPath ? `There is no such file beside ${from}` : `phaseloop-js has only: ${Object.keys(BUILT_IN).join(', ')}`;
  throw coded(Error, isImport ? 'ERR_MODULE_NOT_FOUND' : 'MODULE_NOT_FOUND', `Cannot find module '${name}'. ${hint}`);
}

export const read = memoized((file) => {
  const [source, format] = native.readScript(file);
  sources.set(file, source);
  return { source, format };
});

/** The code as a function. Every line stays where it was. */
function compile(file, parameters) {
  const source = read(file).source.replace(/^#!/, '//');
  const body = native.evaluateScript(file, `(function (${parameters}) {${source}\n})`);
  // QuickJS's name for top-level code.
  return Object.defineProperty(body, 'name', { value: '<eval>' });
}

const compileCommonJs = memoized((file) => compile(file, 'exports, require, module, __filename, __dirname'));

const isModule = memoized((file) => {
  const { source, format } = read(file);
  // A page has no CommonJS.
  if (read(native.file).format === 'html') return format !== 'json';
  if (format !== 'ambiguous' || !/\b(import|export|await)\b/.test(source)) return format === 'module';
  try {
    compileCommonJs(file);
    return false;
  } catch (error) {
    return error instanceof SyntaxError;
  }
});

// CommonJS.

const cache = {};
let mainModule;

function createRequire(from) {
  const require = (name) => load(resolve(String(name), from, false));
  return Object.assign(require, { cache, main: mainModule, resolve: (name) => resolve(name, from, false) });
}

function newModule(file) {
  cache[file] = { id: file === native.file ? '.' : file, filename: file, exports: {}, loaded: false };
  if (file === native.file) mainModule = cache[file];
  return cache[file];
}

function load(id) {
  if (isBuiltIn(id)) return builtIn(id);
  if (id in cache) return cache[id].exports;
  if (isModule(id)) return requireModule(id);
  const module = newModule(id);
  try {
    if (read(id).format === 'json') module.exports = JSON.parse(read(id).source);
    else compileCommonJs(id).call(module.exports, module.exports, createRequire(id), module, id, native.folderOf(id));
  } catch (error) {
    delete cache[id];
    rethrow(error);
  }
  module.loaded = true;
  return module.exports;
}

function requireModule(id) {
  const [exports, done] = evaluate(id);
  const [state, error] = native.promiseState(done);
  if (state === 'fulfilled') return exports;
  done.catch(() => {});
  if (state === 'rejected') throw error;
  throw coded(Error, 'ERR_REQUIRE_ASYNC_MODULE', `require() cannot load ${id}, which has a top-level await. Use import()`);
}

// ES modules. QuickJS links and runs them, and asks `resolveImport` and `loadImport` for each.

/** Above zero while a graph of modules is loaded. An import at any other time is an `import()`. */
let loading = 0;
/** Modules that are no files, by id. */
const madeUp = new Map();

/** Gives a module's exports, and a promise of its end. */
const evaluate = memoized((id) => {
  loading += 1;
  try {
    return native.evaluateModule(id);
  } finally {
    loading -= 1;
  }
});

const imported = new Set();

/**
 * An `import()` resolves to a module that exports this as its `then`, which lets us set the timing.
 * It is Node 24's: the module runs in the 5th microtask after the call, and the caller goes on in the
 * 11th, or in the 8th if it has been imported before. QuickJS takes the first three to get here.
 */
async function importLater(name, from, fulfil, reject) {
  try {
    await null;
    const id = resolve(name, fileOf(from), true);
    const jobsAfter = imported.has(id) ? 1 : 4;
    imported.add(id);
    await null;
    const [exports, done] = evaluate(id);
    await done;
    for (let job = 0; job < jobsAfter; job++) await null;
    fulfil(exports);
  } catch (error) {
    reject(error);
  }
}

const fileOf = (id) => (sources.has(id) ? id : native.file);

function resolveImport(name, from) {
  if (loading > 0) return resolve(name, fileOf(from), true);
  const id = `[import] ${JSON.stringify([name, from])}`;
  const then = (fulfil, reject) => void importLater(name, from, fulfil, reject);
  madeUp.set(id, ['export const { then } = import.meta;', (meta) => Object.assign(meta, { then }), true]);
  return id;
}

/** A module must declare its exports before it runs, so as in Node, those of CommonJS are read off its text. */
function exportedNames(id) {
  if (isBuiltIn(id)) return Object.keys(builtIn(id));
  if (read(id).format === 'json') return [];
  const { source } = read(id);
  const assigned = [...source.matchAll(/\bexports\.([\w$]+)\s*=/g)].map(([, name]) => name);
  const listed = source.match(/\bmodule\.exports\s*=\s*{([^]*)/)?.[1].match(/(?<=(^|,)\s*(async\s+)?)[\w$]+(?=\s*[,:(}])/g);
  return [...assigned, ...(listed ?? [])];
}

/** Gives a module's code, a function that fills in its `import.meta`, and whether the code is ours. */
function loadImport(id) {
  if (madeUp.has(id)) return madeUp.get(id);
  if (!isBuiltIn(id) && isModule(id)) return [read(id).source, (meta) => describeFile(meta, id), false];
  const names = [...new Set(exportedNames(id))].filter((name) => name !== 'default').map((name) => JSON.stringify(name));
  const exports = names.map((name, i) => `const _${i} = all[${name}]; export { _${i} as ${name} };`);
  const code = `const all = import.meta.load(); export default all; ${exports.join(' ')}`;
  return [code, (meta) => Object.assign(meta, { load: () => load(id) }), true];
}

function describeFile(meta, file) {
  const urlOf = (id) => (isBuiltIn(id) ? id : urls().pathToFileURL(id).href);
  Object.assign(meta, { filename: file, dirname: native.folderOf(file), main: file === native.file });
  Object.defineProperty(meta, 'url', { get: () => urlOf(file), enumerable: true });
  meta.resolve = (name) => urlOf(resolve(name, file, true));
}

native.setImportHooks(resolveImport, loadImport);

// The main script.

/** The promises of the modules that no other has imported. */
const roots = [];

export const hasUnsettledAwait = () => roots.some((done) => native.promiseState(done)[0] === 'pending');

/** Runs a module that nothing imports. What it throws is uncaught, even after an `await`. */
export function runModule(id) {
  const [, done] = evaluate(id);
  roots.push(done);
  (async () => {
    try {
      if (native.promiseState(done)[0] !== 'fulfilled') await done;
    } catch (error) {
      native.labelRunning('module has failed', undefined, 'The module has thrown, and its promise was rejected. That is seen only now.');
      uncaught(error, 'unhandledRejection', placeOf(error));
    }
  })();
}

/** Runs the code of a page's `<script type="module">`. QuickJS knows a module by its name alone. */
export function runInlineModule(code) {
  const id = native.file + ' '.repeat(roots.length);
  sources.set(id, read(native.file).source);
  madeUp.set(id, [code, (meta) => describeFile(meta, native.file), false]);
  runModule(id);
}

/** As a page's script: what it declares with `var` or `function` becomes a global. */
function runAsGlobalCode(file) {
  const module = newModule(file);
  const [require, __dirname] = [createRequire(file), native.folderOf(file)];
  Object.assign(globalThis, { require, module, exports: module.exports, __filename: file, __dirname });
  try {
    native.evaluateScript(file, read(file).source);
  } catch (error) {
    // Only a CommonJS module may have `return` at its top level.
    if (!(error instanceof SyntaxError && error.message === 'return not in a function')) rethrow(error);
    delete cache[file];
    load(file);
  }
}

function queueModule(file) {
  hideRunning();
  const note = 'A module’s body runs as a microtask, after the modules that it imports. So its promise jobs come before its ticks.';
  native.queueJob(guarded('module', () => runModule(file), 1, note));
}

export function mainScript() {
  const { file } = native;
  return guarded('script', () => {
    if (isModule(file)) queueModule(file);
    else if (native.isBrowser && read(file).format !== 'commonjs') runAsGlobalCode(file);
    else load(file);
  }, 1);
}
