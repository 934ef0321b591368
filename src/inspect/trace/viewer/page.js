'use strict';

// A step is one callback, counted from 1. The page shows the loop as that callback leaves it.

const $ = (id) => document.getElementById(id);

// The trace.

const data = JSON.parse($('trace').textContent);
const origins = data.origins.map(([kind, name, label, file, line]) => (
  { kind, name, title: label ?? name, file, line }
));
const waits = data.waits.map(([origin, from, until, due]) => (
  { origin: origins[origin], from, until: until ?? Infinity, due }
));
const callbacks = data.callbacks.map(([origin, phase, turn, began, depth, cause, wait]) => (
  { origin: origins[origin], phase, turn, began, depth, cause, wait: waits[wait] }
));
const sources = new Map(Object.entries(data.sources));

/** In the order that the loop looks at them. A rare one shows only if the trace uses it. */
const QUEUES = [
  { name: 'ticks', tone: 'ticks', kinds: ['tick'] },
  { name: 'microtasks', tone: 'microtasks', kinds: ['microtask', 'task'] },
  { name: 'timers', tone: 'timers', kinds: ['timer'] },
  { name: 'pending', tone: 'pending', kinds: ['pending'] },
  { name: 'pool', tone: 'poll', kinds: ['job', 'request'] },
  { name: 'sockets', tone: 'poll', kinds: ['descriptor'], rare: true },
  { name: 'messages', tone: 'poll', kinds: ['message'], rare: true },
  { name: 'immediates', tone: 'check', kinds: ['immediate'] },
  { name: 'close', tone: 'close', kinds: ['close'] },
  { name: 'hooks', tone: 'script', kinds: ['idle', 'prepare', 'check'], rare: true },
].map((queue) => ({ ...queue, waits: waits.filter((wait) => queue.kinds.includes(wait.origin.kind)) }))
  .filter((queue) => !queue.rare || queue.waits.length > 0);

const TONES = ['script', 'ticks', 'microtasks', 'timers', 'pending', 'poll', 'check', 'close'];
const MOST_ENTRIES = 6;
const MOST_LINES = 300;

const queueOf = (callback) => QUEUES.find((queue) => queue.kinds.includes(callback.origin.kind));
const toneOf = (callback) => queueOf(callback)?.tone ?? 'script';
const waiting = (queue, step) => queue.waits.filter((wait) => wait.from <= step && step < wait.until);
const ms = (time) => `${Number(time.toFixed(1))} ms`;
const shorten = (text) => (text.length > 60 ? `${text.slice(0, 60)}…` : text);

// Why a callback is next.

function explain(step) {
  const callback = callbacks[step - 1];
  const { origin: { kind }, phase, depth } = callback;
  const [ticks, microtasks] = QUEUES.slice(0, 2).map((queue) => (
    waiting(queue, step - 1).some((wait) => wait !== callback.wait)
  ));
  const drain = phase === 'script' ? 'before the loop starts' : `before the loop moves on from ${phase}`;
  if (depth > 0 && !callback.wait) {
    return `It waits in no queue: ${shorten(callbacks[callback.cause]?.origin.title ?? 'a callback')} calls it at once.`;
  }
  if (kind === 'tick') {
    return microtasks
      ? 'It is the oldest tick, and ticks go ahead of the microtasks that are waiting.'
      : `It is the oldest tick, and all ticks run ${drain}.`;
  }
  if (kind === 'task' && !callback.wait) return 'A future is polled at once, up to its first await.';
  if (kind === 'microtask' || kind === 'task') {
    return ticks
      ? 'It is the oldest microtask, and once microtasks have begun, a new tick waits for all of them.'
      : `No tick is waiting, so the oldest microtask is next: they all run ${drain}.`;
  }
  const undrained = (ticks || microtasks) && kind !== 'script';
  return `${reasonInPhase(callback, step)}${undrained ? '; under this profile, ticks and microtasks wait for the end of the phase' : ''}.`;
}

function reasonInPhase(callback, step) {
  const { origin, phase, wait } = callback;
  switch (origin.kind) {
    case 'script':
      if (phase === 'beforeExit') return 'Nothing keeps the loop alive, so the beforeExit hooks get a last chance to add work';
      if (!origin.name.startsWith('on_')) return 'The script runs to its end first: whatever it schedules has to wait';
      return 'A panic or a rejection had no handler, so its hook is called at once';
    case 'timer':
      return waiting(queueOf(callback), step - 1).some((other) => other.due < wait.due)
        ? `It was due at ${ms(wait.due)}, and though another timer was due sooner, timers run in lists of one delay, and its list is ahead`
        : `The loop is in the timers phase, and this timer, due at ${ms(wait.due)}, is the first in line`;
    case 'pending': return 'Its I/O result was known at once, and such results wait for the pending phase';
    case 'job': return 'Its job on the thread pool has finished, and the poll phase collects finished jobs';
    case 'request': return 'Its request has finished, and the poll phase collects finished requests';
    case 'descriptor': return 'The system says that its socket or pipe is ready, and the poll phase visits those that are';
    case 'message': return 'It is the oldest message, and the poll phase delivers messages';
    case 'immediate': return 'The check phase follows poll, and this is the oldest immediate';
    case 'close': return 'Its handle has been closed, and the close phase reports that';
    default: return `It is a hook, which runs in the ${phase} phase of every turn`;
  }
}

// Drawing. A program's text reaches the page only through textContent.

function element(parent, tag, className, text = '') {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  if (className) child.setAttribute('class', className);
  child.textContent = text;
  return child;
}

function shape(parent, tag, attributes, text) {
  const child = element(parent, tag, '', text);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return child;
}

const setTone = (node, tone) => node.style.setProperty('--tone', `var(--${tone})`);

function buildRing() {
  const RADIUS = 116;
  const used = new Set(callbacks.map((callback) => callback.phase));
  const phases = ['timers', 'pending', 'idle', 'prepare', 'poll', 'check', 'close']
    .filter((phase) => TONES.includes(phase) || used.has(phase));
  shape($('ring'), 'circle', { class: 'track', r: RADIUS });
  phases.forEach((phase, index) => {
    const degrees = 360 * index / phases.length;
    const around = (angle) => `rotate(${angle}) translate(0 ${-RADIUS})`;
    const isMinor = !TONES.includes(phase);
    shape($('ring'), 'path', { class: 'arrow', d: 'M-6-7 7 0-6 7z', transform: around(degrees + 180 / phases.length) });
    const node = shape($('ring'), 'g', {
      class: isMinor ? 'phase minor' : 'phase',
      'data-phase': phase,
      transform: `${around(degrees)} rotate(${-degrees})`,
    });
    setTone(node, isMinor ? 'script' : phase);
    shape(node, 'circle', { r: isMinor ? 30 : 38 });
    shape(node, 'text', {}, phase);
  });
  shape($('ring'), 'text', { id: 'activity', y: -18 });
  shape($('ring'), 'text', { id: 'turn', class: 'detail', y: 7 });
  shape($('ring'), 'text', { id: 'clock', class: 'detail', y: 27 });
}

function drawRing(callback) {
  for (const node of $('ring').querySelectorAll('.phase')) {
    node.classList.toggle('lit', node.dataset.phase === callback.phase);
  }
  const tone = toneOf(callback);
  $('activity').textContent = tone === 'ticks' || tone === 'microtasks' ? tone : callback.phase;
  $('turn').textContent = callback.turn > 0 ? `turn ${callback.turn}` : 'before turn 1';
  $('clock').textContent = ms(callback.began);
}

function drawQueues(step, callback) {
  $('queues').replaceChildren();
  for (const queue of QUEUES) {
    const entries = waiting(queue, step).sort((a, b) => a.due - b.due);
    const row = element($('queues'), 'div', queue === queueOf(callback) ? 'queue lit' : 'queue');
    row.id = `queue-${queue.name}`;
    setTone(row, queue.tone);
    element(row, 'h3', '', queue.name);
    const list = element(row, 'ol');
    for (const { origin, from, due } of entries.slice(0, MOST_ENTRIES)) {
      const entry = element(list, 'li', from === step ? 'entry new' : 'entry');
      entry.title = `${origin.title}, ${origin.file}:${origin.line}`;
      element(entry, 'span', '', origin.title);
      const line = sources.has(origin.file) ? `:${origin.line}` : '';
      element(entry, 'small', '', due === null ? line : `${line} @${ms(due)}`);
    }
    if (entries.length > MOST_ENTRIES) element(list, 'li', 'note', `and ${entries.length - MOST_ENTRIES} more`);
  }
}

function drawOutput(step) {
  const lines = data.output.filter(([after]) => after <= step);
  $('output').replaceChildren();
  if (lines.length > MOST_LINES) element($('output'), 'div', 'note', `${lines.length - MOST_LINES} earlier lines`);
  for (const [after, text] of lines.slice(-MOST_LINES)) element($('output'), 'div', after === step ? 'lit' : '', text);
  $('output').scrollTop = $('output').scrollHeight;
}

/** A callback from a file that we do not have leaves the last file in view, with no line lit. */
function drawSource({ file, line }) {
  const view = $('source');
  const shown = sources.has(file) ? file : view.dataset.file ?? sources.keys().next().value;
  if (shown === undefined) return;
  if (view.dataset.file !== shown) {
    $('source-name').textContent = view.dataset.file = shown;
    view.replaceChildren();
    sources.get(shown).replace(/^\uFEFF/, '').trimEnd().split(/\r?\n/).forEach((text, index) => {
      element(view, 'div', '', text).dataset.line = index + 1;
    });
  }
  view.querySelector('.lit')?.classList.remove('lit');
  const lit = shown === file && view.children[line - 1];
  if (!lit) return;
  lit.classList.add('lit');
  const top = lit.offsetTop - view.scrollTop;
  if (top < 0 || top > view.clientHeight * 0.8) view.scrollTop = lit.offsetTop - view.clientHeight / 3;
}

/** A lane for each tone, and a column for each step. Returns the step at an x coordinate. */
function drawTimeline(step) {
  const canvas = $('timeline');
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  const lane = height / (TONES.length + 0.5);
  const margin = lane * 8.5;
  const column = (width - margin - lane) / callbacks.length;
  const colours = TONES.map((tone) => getComputedStyle(canvas).getPropertyValue(`--${tone}`));

  pen.fillStyle = '#1b223022';
  pen.fillRect(margin + (step - 1) * column, 0, Math.max(column, 3), height);
  pen.font = `bold ${lane * 0.95}px system-ui, sans-serif`;
  TONES.forEach((tone, row) => {
    pen.fillStyle = colours[row];
    pen.fillText(tone === 'script' ? 'script, hooks' : tone, lane / 2, (row + 1.05) * lane);
  });
  // A long trace has many steps to a pixel, and one of them is enough to paint it.
  const painted = TONES.map(() => -1);
  callbacks.forEach((callback, index) => {
    const [row, x] = [callback.lane, margin + index * column];
    if (painted[row] === Math.floor(x)) return;
    painted[row] = Math.floor(x);
    if (column > 4 && index > 0 && callback.turn !== callbacks[index - 1].turn) {
      [pen.globalAlpha, pen.fillStyle] = [0.5, colours[0]];
      pen.fillRect(x - 0.5, 0, 1, height);
    }
    [pen.globalAlpha, pen.fillStyle] = [index < step ? 1 : 0.25, colours[row]];
    const gap = column > 6 ? 2 : 0;
    pen.fillRect(x + gap, (row + 0.3) * lane, Math.max(column - 2 * gap, 1), lane * 0.9);
  });
  return (x) => Math.floor((x - margin) / column) + 1;
}

// The controls.

let current = 1;
let player = null;
let stepAt = null;

function show(step) {
  current = Math.max(1, Math.min(step, callbacks.length));
  const callback = callbacks[current - 1];
  const { origin, cause } = callback;
  setTone(document.body, toneOf(callback));
  $('title').textContent = origin.title;
  $('position').textContent = `${origin.file}:${origin.line}${cause === null ? '' : `, scheduled in step ${cause + 1}`}`;
  $('why').textContent = explain(current);
  $('count').textContent = `step ${current} of ${callbacks.length}`;
  $('scrub').value = current;
  $('first').ariaDisabled = $('back').ariaDisabled = current === 1;
  $('last').ariaDisabled = $('next').ariaDisabled = current === callbacks.length;
  drawRing(callback);
  drawQueues(current, callback);
  drawOutput(current);
  drawSource(origin);
  stepAt = drawTimeline(current);
}

function pause() {
  clearInterval(player);
  player = null;
  $('play').textContent = 'Play';
}

function go(step) {
  pause();
  show(step);
}

function togglePlay() {
  if (player !== null) return pause();
  if (current === callbacks.length) show(1);
  $('play').textContent = 'Pause';
  // Slow enough to follow a puzzle, and quicker on a long trace.
  player = setInterval(() => {
    show(current + 1);
    if (current === callbacks.length) pause();
  }, Math.max(50, Math.min(1200, 60_000 / callbacks.length)));
}

function start() {
  const actions = {
    first: () => go(1),
    back: () => go(current - 1),
    play: togglePlay,
    next: () => go(current + 1),
    last: () => go(callbacks.length),
  };
  // A presenter's clicker sends Page Up and Page Down.
  const keys = { Home: 'first', ArrowLeft: 'back', PageUp: 'back', ' ': 'play', ArrowRight: 'next', PageDown: 'next', End: 'last' };
  for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
  document.onkeydown = (event) => {
    if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[keys[event.key]]();
  };
  $('scrub').max = callbacks.length;
  $('scrub').oninput = () => go($('scrub').valueAsNumber);
  $('timeline').onpointerdown = $('timeline').onpointermove = (event) => {
    if (event.buttons === 1) go(stepAt(event.offsetX));
  };
  window.onresize = () => show(current);
  window.onhashchange = () => go(Number.parseInt(location.hash.slice(1), 10) || 1);

  for (const callback of callbacks) callback.lane = TONES.indexOf(toneOf(callback));
  document.querySelector('main').classList.toggle('sourceless', sources.size === 0);
  buildRing();
  window.onhashchange();
}

$('dropped').hidden = data.dropped === 0;
$('dropped').textContent = `The recorder was full, and dropped ${data.dropped} later events.`;
if (callbacks.length > 0) {
  start();
} else {
  $('why').textContent = 'No callback was recorded.';
  document.querySelector('main').hidden = document.querySelector('footer').hidden = true;
}
