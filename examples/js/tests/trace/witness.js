// `node --require witness.js SCRIPT` records the script's real call stacks, as Node's debugger sees them.
//
// It stops at every place where a breakpoint can be, at every throw, and at every await. On exit it writes the file
// that `WITNESS` names: for each callback, a list of events. An event has a `stack`, innermost first,
// and may have the text that was `printed`, or `makesPromise`. A frame is a name, a file, a line, and the line on
// which its function begins.
const { createHook } = require('node:async_hooks');
const { writeFileSync } = require('node:fs');
const { Session } = require('node:inspector');
const { basename, dirname } = require('node:path');

/** An endless script is ended here. */
const MOST_CALLBACKS = 300;

const folder = dirname(process.argv[1]);
const files = new Map();
const callbacks = [[]];
const session = new Session();

function beginCallback() {
  if (callbacks.at(-1).length > 0) callbacks.push([]);
  if (callbacks.length > MOST_CALLBACKS) process.exit();
}

session.connect();
session.on('Debugger.scriptParsed', ({ params: { scriptId, url } }) => {
  if (!decodeURIComponent(url).includes(`${folder}/`)) return;
  files.set(scriptId, basename(url));
  session.post('Debugger.getPossibleBreakpoints', { start: { scriptId, lineNumber: 0 } }, (error, { locations }) => {
    for (const location of locations) session.post('Debugger.setBreakpoint', { location });
  });
});

let details;

/** Records an event here. */
function record(given) {
  details = given;
  // eslint-disable-next-line no-debugger
  debugger;
  details = undefined;
}

session.on('Debugger.paused', ({ params: { callFrames } }) => {
  const stack = callFrames.filter(({ location }) => files.has(location.scriptId)).map(({ functionName, location, functionLocation }) => (
    [functionName, files.get(location.scriptId), location.lineNumber + 1, functionLocation.lineNumber + 1]
  ));
  if (stack.length > 0 || details?.printed) callbacks.at(-1).push({ stack, ...details });
  session.post('Debugger.resume');
});
session.post('Debugger.enable');
session.post('Debugger.setPauseOnExceptions', { state: 'all' });

process.stdout.write = (text) => {
  record({ printed: text });
  return true;
};
createHook({
  before: beginCallback,
  // An `await` has no breakpoint of its own, but it makes a promise.
  init: (id, type) => type === 'PROMISE' && record({ makesPromise: true }),
}).enable();
process.on('exit', () => writeFileSync(process.env.WITNESS, JSON.stringify(callbacks)));

// Just enough of a page for the puzzles that have clicks. Their stacks are still V8's.
const observers = [];
let isNoticeQueued = false;

function newElement(parent) {
  const listeners = [];
  return {
    addEventListener: (type, listener) => listeners.push(listener),
    path: () => [...listeners, ...(parent?.path() ?? [])],
    click() {
      for (const listener of this.path()) listener();
    },
    setAttribute() {
      if (isNoticeQueued) return;
      isNoticeQueued = true;
      queueMicrotask(() => {
        isNoticeQueued = false;
        for (const observer of observers) observer();
      });
    },
  };
}

const outer = newElement();
const elements = { '.outer': outer, '.inner': newElement(outer) };
globalThis.document = { querySelector: (selector) => elements[selector] };
globalThis.MutationObserver = function MutationObserver(callback) {
  this.observe = () => observers.push(callback);
};
if (process.env.CLICK) setImmediate(() => elements[process.env.CLICK].path().forEach((listener) => setImmediate(listener)));
