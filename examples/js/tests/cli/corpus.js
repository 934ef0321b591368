// Plays one ordering case, which the test has put before this as `CASE`, and prints each line with
// its time. The ops are those of the crate's `tests/ordering`.
const EventEmitter = require('events');
const fs = require('fs');

const [handles, deferreds] = [new Map(), new Map()];
const emitter = new EventEmitter();
const { port1, port2 } = new MessageChannel();
const node = (name) => document.querySelector(`.${name}`);

const print = (line) => console.log(JSON.stringify([line, performance.now()]));
const play = (ops = []) => ops.forEach((op) => (typeof op === 'string' ? print(op) : perform(op)));
const later = (op) => () => play(op.do);
const keep = (op, handle, clear) => handles.set(op.id, { handle, clear });

let onUnhandled = () => {};
process.on('unhandledRejection', (reason) => onUnhandled(reason));

function deferred(id) {
  if (!deferreds.has(id)) deferreds.set(id, Promise.withResolvers());
  return deferreds.get(id);
}

const list = (items) => `[${items.join(',')}]`;
const outcome = ({ status, value, reason }) => (status === 'fulfilled' ? `+${value}` : `-${reason}`);
const PROMISES = {
  resolved: (op) => Promise.resolve(op.value),
  rejected: (op) => Promise.reject(op.value),
  deferred: (op) => deferred(op.id).promise,
  race: (op) => Promise.race(op.of.map(promise)),
  all: (op) => Promise.all(op.of.map(promise)).then(list),
  all_settled: (op) => Promise.allSettled(op.of.map(promise)).then((all) => list(all.map(outcome))),
  any: (op) => Promise.any(op.of.map(promise)).catch((error) => {
    throw list(error.errors);
  }),
};

function promise(op) {
  return (op.chain ?? []).reduce((before, link) => before[link.on]((value) => {
    if (link.label !== undefined) print(link.on === 'finally' ? link.label : `${link.label}:${value}`);
    play(link.do);
    if (link.adopt) return promise(link.adopt);
    if (link.throw) throw link.label ?? '';
    return link.label ?? '';
  }), PROMISES[op.op](op));
}

const OPS = {
  timeout: (op) => keep(op, setTimeout(later(op), op.ms), clearTimeout),
  interval(op) {
    let runs = 0;
    const timer = setInterval(() => {
      play(op.do);
      if (++runs === op.times) clearInterval(timer);
    }, op.ms);
    keep(op, timer, clearInterval);
  },
  immediate: (op) => keep(op, setImmediate(later(op)), clearImmediate),
  clear: ({ id }) => handles.get(id)?.clear(handles.get(id).handle),
  ref: ({ id }) => handles.get(id)?.handle.ref(),
  unref: ({ id }) => handles.get(id)?.handle.unref(),
  refresh: ({ id }) => handles.get(id)?.handle.refresh?.(),
  microtask: (op) => queueMicrotask(later(op)),
  tick: (op) => process.nextTick(later(op)),
  resolve: (op) => deferred(op.id).resolve(op.value),
  reject: (op) => deferred(op.id).reject(op.value),
  io: (op) => fs.stat('.', later(op)),
  busy({ ms }) {
    const end = performance.now() + ms;
    while (performance.now() < end);
  },
  on: (op) => emitter[op.once ? 'once' : 'on'](op.event, later(op)),
  emit: (op) => emitter.emit(op.event),
  on_unhandled(op) {
    onUnhandled = (reason) => play([`unhandled:${reason}`, ...(op.do ?? [])]);
  },
  before_exit: (op) => process.once('beforeExit', later(op)),
  post: (op) => port1.postMessage(op.do),
  receive() {
    port2.onmessage = ({ data }) => play(data);
  },
  listen: (op) => node(op.target).addEventListener('click', later(op)),
  dispatch: (op) => node(op.target).click(),
  observe: (op) => new MutationObserver(later(op)).observe(node('outer'), { attributes: true }),
  set_attribute: () => node('outer').setAttribute('data-written', 'yes'),
};

function perform(op) {
  (OPS[op.op] ?? promise)(op);
}

play(CASE.main);
