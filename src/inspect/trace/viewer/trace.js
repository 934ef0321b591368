// The trace, as the page needs it. Steps are numbered from 1, and the page shows the loop as a step
// leaves it. A step is the `start` of a callback, a `call` inside one, the `failure` that ended the
// run, or a `gap`: what the callback did after a call, if that changed a queue.
/* exported $, about, isPage, sources, failure, steps, lines, QUEUES, LANES, queueOf, laneOf, waiting, ms, shorten, plural */

const $ = (id) => document.getElementById(id);

const [about, originRows, stackRows, callbackRows, stepRows, waitRows, outputRows] = JSON.parse($('trace').textContent);

/** Whether to speak of tasks and rendering, as HTML does, in place of libuv's phases. */
const isPage = about.profile === 'Browser';
const sources = new Map(Object.entries(about.sources));

const toFrame = ([title, position]) => ({ title: title ?? '', file: position?.[0], line: position?.[1] });
// A page's task, such as a click, takes its turn among the loop's timers. To the page it is no timer.
const origins = originRows.map(([kind, name, label, position]) => (
  { kind: name === 'queue_task' ? 'message' : kind, name, ...toFrame([label ?? name, position]) }
));
const stacks = stackRows.map((frames) => frames.map(toFrame));

// The recorder dates things by points: 2n is during its step n, and 2n + 1 is after it.
const waits = waitRows.map(([origin, joined, left, order, due]) => (
  { origin: origins[origin], joined, left, order, due: origins[origin].name === 'queue_task' ? null : due }
));
const callbacks = callbackRows.map(([origin, phase, turn, ended, depth, parent, causePoint, wait]) => (
  { origin: origins[origin], phase, turn, ended, depth, parent, causePoint, wait: waits[wait] }
));

const steps = [];
/** For each of the recorder's steps, its number here. Gaps make the two differ. */
const numbers = [0];
const gapPoints = new Set();

function addSteps() {
  const joinPoints = new Set(waits.filter((wait) => wait.left !== wait.joined).map((wait) => wait.joined));
  const timers = waits.filter((wait) => wait.due !== null);
  const fallsDue = (point, from, to) => from + 1 <= to && timers.some(({ joined, left, due }) => (
    joined <= point && point < (left ?? Infinity) && from <= due && due < to
  ));
  stepRows.forEach(([index, began, stack], row) => {
    const [callback, point, next] = [callbacks[index], 2 * (row + 1), stepRows[row + 1]];
    // It ends where its callback does, or where the next step begins, if that is sooner.
    const ended = Math.max(began, Math.min(callback.ended, next?.[1] ?? Infinity));
    numbers.push(steps.length + 1);
    if (stack === null) {
      callback.first = steps.push({ type: 'start', callback, began, time: ended });
      return;
    }
    const [call, ...frames] = stacks[stack];
    const type = about.failure?.[1] === row + 1 ? 'failure' : 'call';
    steps.push({ type, callback, began, time: began, call, frames });
    callback.bottom ??= frames.at(-1)?.title;
    const isLast = next?.[0] !== index;
    if (type === 'call' && (joinPoints.has(point + 1) || (isLast && fallsDue(point, began, ended)))) {
      gapPoints.add(point + 1);
      steps.push({ type: 'gap', callback, began: ended, time: ended });
    }
  });
}

const stepAt = (point) => (numbers[point >> 1] ?? Infinity) + (gapPoints.has(point) ? 1 : 0);

function dateBySteps() {
  for (const wait of waits) {
    wait.from = stepAt(wait.joined);
    // What leaves between two steps, as when the loop is dropped, is still there after the first.
    wait.until = wait.left === null ? Infinity : stepAt(wait.left + (wait.left & 1));
    if (wait.left === wait.joined) wait.until = wait.from;
  }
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
  for (const [step, text] of outputRows) {
    const parts = text.split('\n');
    const endsLine = parts.length > 1 && parts.at(-1) === '';
    if (endsLine) parts.pop();
    parts.forEach((part, index) => {
      if (index > 0 || !isOpen) all.push([]);
      all.at(-1).push({ step: numbers[step], text: part });
    });
    isOpen = !endsLine;
  }
  return all;
}

addSteps();
dateBySteps();
const lines = splitLines();
const failure = about.failure && { ...toFrame(about.failure[0]), step: numbers[about.failure[1]] };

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
const LANES = (isPage
  ? ['task', 'ticks', 'microtasks', 'rendering'].filter((lane) => lane !== 'ticks' || usedLanes.has(lane))
  : ['script', 'ticks', 'microtasks', 'timers', 'pending', 'poll', 'check', 'close', 'rendering']
    .filter((lane) => lane !== 'rendering' || usedLanes.has(lane)));

const ms = (time) => `${Number(time.toFixed(1))} ms`;
const shorten = (text) => (text.length > 60 ? `${text.slice(0, 60)}…` : text);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;
