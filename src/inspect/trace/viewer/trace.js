// The trace, as the page needs it. Steps are numbered from 1, and the page shows the loop as a step
// leaves it. A step is the `start` of a callback, a `call` inside one, the `end` of the run, or a
// `gap`: a change to the queues between two calls, which is neither call's doing.
/* exported $, about, isPage, sources, ending, steps, lines, QUEUES, LANES, queueOf, waiting, jobsUnknownFrom, ms, shorten, plural, withoutEscapes, placeOf, shortPlaceOf */

const $ = (id) => document.getElementById(id);

const { about, ...rows } = JSON.parse($('trace').textContent);

/** Whether to speak of tasks and rendering, as HTML does, in place of libuv's phases. */
const isPage = about.profile === 'Browser';
const sources = new Map(Object.entries(about.sources));

/** A terminal's codes for colours, for the cursor and for links. */
// eslint-disable-next-line no-control-regex
const withoutEscapes = (text) => text.replace(/\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))/g, '');

/** A `line` of 0 is not known. */
const toLabel = ([title, position, note, isError]) => (
  { title: withoutEscapes(title ?? ''), file: position?.[0], line: position?.[1], note, isError }
);
// A page's task, such as a click, takes its turn among the loop's timers. To the page it is no timer.
const origins = rows.origins.map(([kind, name, label, position]) => (
  { kind: name === 'queue_task' ? 'message' : kind, name, ...toLabel([label ?? name, position]) }
));
const stacks = rows.stacks.map((frames) => frames.map(toLabel));
const ending = about.ending && toLabel(about.ending);

// The recorder dates things by points: 2n is during its step n, and 2n + 1 is after it.
const waits = rows.waits.map(([origin, joined, left, order, due]) => (
  { origin: origins[origin], joined, left, order, due: origins[origin].name === 'queue_task' ? null : due }
));
const callbacks = rows.callbacks.map(([origin, phase, turn, ended, depth, parent, causePoint, wait, entry, note]) => (
  { origin: origins[origin], phase, turn, ended, depth, parent, causePoint, wait: waits[wait], entry: stacks[entry], note: stacks[note]?.[0].note }
));

/** Each has its `point`, if things are dated by it, and its `frames`, which are missing if they are not known. */
const steps = [];
/** For each point that has a step, that step's number here. */
const numbers = new Map([[0, 0]]);

function addStep(step) {
  steps.push(step);
  if (step.point) numbers.set(step.point, steps.length);
}

function callStep([index, time, stack], point) {
  const [call, ...frames] = stacks[stack];
  return { type: 'call', callback: callbacks[index], point, began: time, time, call, frames: frames.length > 0 ? frames : undefined };
}

function addSteps() {
  const joinPoints = new Set(waits.filter((wait) => wait.left !== wait.joined).map((wait) => wait.joined));
  const lateRows = Map.groupBy(rows.lateSteps, ([point]) => point >> 1);
  const timers = waits.filter((wait) => wait.due !== null);
  const fallsDue = (point, from, to) => from + 1 <= to && timers.some(({ joined, left, due }) => (
    joined <= point && point < (left ?? Infinity) && from <= due && due < to
  ));
  rows.steps.forEach((row, place) => {
    const [index, began, stack] = row;
    const [callback, point, next] = [callbacks[index], 2 * (place + 1), rows.steps[place + 1]];
    // It ends where its callback does, or where the next step begins, if that is sooner.
    const ended = Math.max(began, Math.min(callback.ended, next?.[1] ?? Infinity));
    addStep(stack === null ? { type: 'start', callback, point, began, time: ended, frames: callback.entry } : callStep(row, point));
    if (stack === null) callback.first = steps.length;
    for (const [, late] of lateRows.get(place + 1) ?? []) addStep(callStep(late));
    const isLast = next?.[0] !== index;
    if (stack !== null && (joinPoints.has(point + 1) || (isLast && fallsDue(point, began, ended)))) {
      addStep({ type: 'gap', callback, point: point + 1, began: ended, time: ended });
    }
  });
}

/** If the last step shows the error that has ended the run, it serves as the end. */
function addEnd() {
  const last = steps.at(-1);
  if (!last) return;
  const time = Math.max(last.time, last.callback.ended);
  if (about.dropped === 0 && last.call?.isError && last.call.title === ending?.title) last.type = 'end';
  else steps.push({ type: 'end', callback: last.callback, began: time, time });
}

/** The first step that shows what happened at a point. */
const stepAt = (point) => numbers.get(point) ?? numbers.get(point & ~1) ?? steps.length;

/** The first step that no longer shows some work. What leaves between two steps is still there after the first. */
function stepWithout({ joined, left }) {
  if (left === null) return Infinity;
  if (left === joined) return stepAt(joined);
  return left & 1 ? numbers.get(left + 1) ?? steps.length : numbers.get(left) ?? Infinity;
}

function dateBySteps() {
  for (const wait of waits) [wait.from, wait.until] = [stepAt(wait.joined), stepWithout(wait)];
  let host;
  for (const callback of callbacks) {
    callback.parent = callbacks[callback.parent];
    callback.cause = callback.causePoint === null ? null : stepAt(callback.causePoint);
    // Ticks and microtasks are explained by the callback that they follow.
    if (['tick', 'microtask', 'task'].includes(callback.origin.kind)) callback.follows = host;
    else if (callback.origin.kind !== 'activity') host = callback;
  }
}

/** Each line of output is a list of pieces, since it may be written in several steps. */
function splitLines() {
  const all = [];
  let isOpen = false;
  for (const [step, text] of rows.output) {
    const parts = text.split('\n');
    const endsLine = parts.length > 1 && parts.at(-1) === '';
    if (endsLine) parts.pop();
    parts.forEach((part, index) => {
      if (index > 0 || !isOpen) all.push([]);
      all.at(-1).push({ step: numbers.get(2 * step), text: part });
    });
    isOpen = !endsLine;
  }
  return all;
}

addSteps();
addEnd();
dateBySteps();
const lines = splitLines();
/** From this step on, the microtask queue may have jobs that a full recorder has not seen. */
const jobsUnknownFrom = about.jobsUnknownFrom === null ? Infinity : stepAt(about.jobsUnknownFrom);

/** In the order that the loop looks at them. A rare one shows only if the trace uses it. */
const QUEUES = [
  { name: 'ticks', lane: 'ticks', kinds: ['tick'], isRare: isPage },
  { name: 'microtasks', lane: 'microtasks', kinds: ['microtask', 'task'] },
  { name: 'timers', lane: 'timers', kinds: ['timer'] },
  { name: 'pending', lane: 'pending', kinds: ['pending'], isRare: isPage },
  { name: 'pool', lane: 'poll', kinds: ['job', 'request'], isRare: isPage },
  { name: 'sockets', lane: 'poll', kinds: ['descriptor'], isRare: true },
  { name: isPage ? 'tasks' : 'messages', lane: 'poll', kinds: ['message'], isRare: !isPage },
  { name: 'immediates', lane: 'check', kinds: ['immediate'], isRare: isPage },
  { name: 'close', lane: 'close', kinds: ['close'], isRare: isPage },
  { name: 'rendering', lane: 'rendering', kinds: ['frame'], isRare: !isPage },
  { name: 'hooks', lane: 'script', kinds: ['idle', 'prepare', 'check'], isRare: true },
].map((queue) => ({
  ...queue,
  waits: waits.filter((wait) => queue.kinds.includes(wait.origin.kind) && wait.from < wait.until)
    .sort((a, b) => a.due - b.due || a.order - b.order),
})).filter((queue) => !queue.isRare || queue.waits.length > 0);

const queueOf = ({ kind }) => QUEUES.find((queue) => queue.kinds.includes(kind));
const waiting = (queue, step) => queue?.waits.filter((wait) => wait.from <= step && step < wait.until) ?? [];

/** A callback's row in the timeline, which is also the name of its colour. */
function laneOf({ origin, depth, parent }) {
  if (origin.name === 'rendering') return 'rendering';
  if (['script', 'activity'].includes(origin.kind) && depth > 0 && parent) return laneOf(parent);
  const lane = queueOf(origin)?.lane ?? 'script';
  return isPage && !['ticks', 'microtasks', 'rendering'].includes(lane) ? 'task' : lane;
}

for (const callback of callbacks) callback.lane = laneOf(callback);

const usedLanes = new Set(callbacks.map((callback) => callback.lane));
const LANES = ['task', 'script', 'ticks', 'microtasks', 'timers', 'pending', 'poll', 'check', 'close', 'rendering']
  .filter((lane) => usedLanes.has(lane));

const ms = (time) => `${Number(time.toFixed(1))} ms`;
const shorten = (text) => (text.length > 60 ? `${text.slice(0, 60)}…` : text);
const placeOf = ({ file, line }) => (line ? `${file}:${line}` : '');
/** Names the file only if there are several, and has a question mark for a line that is not known. */
const shortPlaceOf = ({ file, line }) => (sources.has(file) ? `${sources.size > 1 ? ` ${file}` : ''}:${line || '?'}` : '');
const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;
