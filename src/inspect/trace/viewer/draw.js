// The panels. A program's text reaches the page only through textContent.
/* global $, isPage, sources, failure, steps, lines, QUEUES, LANES, queueOf, waiting, ms, explain */
/* exported buildRing, draw, stepAtPixel, placeOf */

/** A queue shows this many entries, until its reader asks for more. */
const FEW_ENTRIES = 6;
const MANY_ENTRIES = 1000;
/** Older output is kept in blocks of this many lines, which the browser lays out only when in view. */
const BLOCK_LINES = 500;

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
const placeOf = ({ file, line }) => (file === undefined ? '' : `${file}:${line}`);

function draw(number) {
  const step = steps[number - 1];
  setTone(document.body, step.type === 'failure' ? 'error' : step.callback.lane);
  drawHeading(step, number);
  drawRing(step);
  drawStack(step);
  drawQueues(step, number);
  drawOutput(number);
  drawSource(step.type === 'start' ? step.callback.origin : step.call ?? {});
  drawTimeline(number);
}

function drawHeading({ type, callback, call }, number) {
  [$('title').textContent, $('why').textContent] = explain(number);
  const isCalled = callback.depth > 0 && !callback.wait && callback.parent;
  const cause = isCalled ? `called from step ${callback.parent.first}` : callback.cause && `scheduled in step ${callback.cause}`;
  const details = type === 'start'
    ? [placeOf(callback.origin), cause]
    : [call && placeOf(call), `inside ${callback.origin.title} (step ${callback.first})`];
  $('position').textContent = details.filter(Boolean).join(', ');
}

function buildRing() {
  const RADIUS = isPage ? 104 : 116;
  const used = new Set(steps.map((step) => step.callback.phase));
  const phases = isPage
    ? ['task', 'microtasks', 'rendering']
    : ['timers', 'pending', 'idle', 'prepare', 'poll', 'check', 'close'].filter((phase) => LANES.includes(phase) || used.has(phase));
  shape($('ring'), 'circle', { class: 'track', r: RADIUS });
  phases.forEach((phase, index) => {
    const degrees = 360 * index / phases.length;
    const around = (angle) => `rotate(${angle}) translate(0 ${-RADIUS})`;
    const isMinor = !LANES.includes(phase);
    shape($('ring'), 'path', { class: 'arrow', d: 'M-6-7 7 0-6 7z', transform: around(degrees + 180 / phases.length) });
    const node = shape($('ring'), 'g', {
      class: isMinor ? 'phase minor' : 'phase',
      'data-phase': phase,
      transform: `${around(degrees)} rotate(${-degrees})`,
    });
    setTone(node, isMinor ? 'script' : phase);
    shape(node, 'circle', { r: isPage ? 52 : isMinor ? 30 : 38 });
    shape(node, 'text', {}, phase);
  });
  shape($('ring'), 'text', { id: 'activity', y: -18 });
  shape($('ring'), 'text', { id: 'turn', class: 'detail', y: 7 });
  shape($('ring'), 'text', { id: 'clock', class: 'detail', y: isPage ? 0 : 27 });
}

function drawRing({ callback: { lane, phase, turn, origin }, began }) {
  const isDrain = lane === 'ticks' || lane === 'microtasks';
  const lit = isPage ? (isDrain ? 'microtasks' : lane) : phase;
  for (const node of $('ring').querySelectorAll('.phase')) node.classList.toggle('lit', node.dataset.phase === lit);
  $('clock').textContent = ms(began);
  if (isPage) return;
  const isExit = origin.title === 'exit';
  $('activity').textContent = isDrain ? lane : isExit ? 'exit' : phase;
  $('turn').textContent = isExit ? 'after the loop' : turn > 0 ? `turn ${turn}` : 'before turn 1';
}

/** Innermost on top. Only a call's stack is known exactly: at other steps, only its bottom is. */
function drawStack({ type, callback, call, frames }) {
  const bottom = [{ title: callback.bottom ?? callback.origin.title }];
  $('stack').replaceChildren();
  for (const { title, line } of type === 'call' ? [{ title: call.title }, ...frames] : bottom) {
    const frame = element($('stack'), 'li', 'frame');
    element(frame, 'span', '', title);
    if (line) element(frame, 'small', '', `:${line}`);
  }
}

function drawQueues(step, number, opened) {
  $('queues').replaceChildren();
  for (const queue of QUEUES) {
    const entries = waiting(queue, number);
    const row = element($('queues'), 'div', queue === queueOf(step.callback.origin) ? 'queue lit' : 'queue');
    row.id = `queue-${queue.name}`;
    setTone(row, queue.lane);
    element(row, 'h3', '', queue.name);
    const [list, most] = [element(row, 'ol'), queue === opened ? MANY_ENTRIES : FEW_ENTRIES];
    for (const wait of entries.slice(0, most)) drawEntry(list, wait, step.time, number);
    if (entries.length <= most) continue;
    const more = element(element(list, 'li'), queue === opened ? 'span' : 'button', 'note', `and ${entries.length - most} more`);
    more.onclick = () => drawQueues(step, number, queue);
  }
}

function drawEntry(list, { origin, from, due }, now, number) {
  const entry = element(list, 'li', from === number ? 'entry new' : 'entry');
  entry.title = [origin.title, placeOf(origin), `from step ${from}`].filter(Boolean).join(', ');
  element(entry, 'span', '', origin.title);
  const line = sources.has(origin.file) ? `:${origin.line}` : '';
  element(entry, 'small', '', due === null ? line : `${line} @${ms(due)}`);
  if (due !== null && due < now) element(entry, 'strong', 'overdue', ' overdue');
}

function drawOutput(number) {
  const view = $('output');
  const textOf = (line) => line.filter((piece) => piece.step <= number).map((piece) => piece.text).join('');
  const isLit = (line) => line.some((piece) => piece.step === number);
  const count = lines.findLastIndex((line) => line[0].step <= number) + 1;
  // The step's own lines stay out of the blocks, so that they can be lit, unless they are thousands.
  let first = count - 1;
  while (first > 0 && count - first < 10 * BLOCK_LINES && isLit(lines[first - 1])) first -= 1;
  const blocks = Math.floor(Math.max(first, 0) / BLOCK_LINES);

  const kept = [...view.querySelectorAll('pre')].slice(0, blocks);
  for (const child of [...view.children].slice(kept.length)) child.remove();
  for (let block = kept.length; block < blocks; block++) {
    element(view, 'pre', '', lines.slice(block * BLOCK_LINES, (block + 1) * BLOCK_LINES).map(textOf).join('\n'));
  }
  for (const line of lines.slice(blocks * BLOCK_LINES, count)) element(view, 'div', isLit(line) ? 'lit' : '', textOf(line));
  view.scrollTop = Math.min(view.querySelector('.lit')?.offsetTop ?? Infinity, view.scrollHeight);
}

/** A step from a file that we do not have leaves the last file in view, with no line lit. */
function drawSource({ file, line }) {
  const view = $('source');
  const shown = sources.has(file) ? file : view.dataset.file ?? sources.keys().next().value;
  if (shown === undefined) return;
  if (view.dataset.file !== shown) {
    $('source-name').textContent = view.dataset.file = shown;
    view.replaceChildren();
    sources.get(shown).replace(/^\uFEFF/, '').trimEnd().split(/\r\n?|\n/).forEach((text, index) => {
      const row = element(view, 'div', '', text);
      row.dataset.line = index + 1;
      if (failure?.file === shown && failure.line === index + 1) row.dataset.error = failure.title;
    });
  }
  view.querySelector('.lit')?.classList.remove('lit');
  const lit = shown === file && view.children[line - 1];
  if (!lit) return;
  lit.classList.add('lit');
  const [top, spare] = [lit.offsetTop - view.scrollTop, view.clientHeight - lit.offsetHeight];
  if (top < 0 || top > spare * 0.85) view.scrollTop = lit.offsetTop - Math.max(spare / 3, 0);
}

/** The timeline has a row for each lane, and after the lanes' names, a column for each step. */
function timelineGrid() {
  const { clientWidth: width, clientHeight: height } = $('timeline');
  const row = height / (LANES.length + 0.5);
  const font = Math.min(row * 0.95, parseFloat(getComputedStyle(document.body).fontSize) * 0.8);
  const margin = font * 7.5;
  return { width, height, row, font, margin, column: (width - margin - font) / steps.length };
}

function stepAtPixel(x) {
  const { margin, column } = timelineGrid();
  return Math.floor((x - margin) / column) + 1;
}

function drawTimeline(number) {
  const [canvas, { width, height, row, font, margin, column }] = [$('timeline'), timelineGrid()];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  const colours = Object.fromEntries([...LANES, 'ink', 'error'].map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const paint = (colour, alpha, ...box) => {
    [pen.fillStyle, pen.globalAlpha] = [colours[colour], alpha];
    pen.fillRect(...box);
  };

  [pen.font, pen.textBaseline] = [`bold ${font}px system-ui, sans-serif`, 'middle'];
  LANES.forEach((lane, index) => {
    pen.fillStyle = colours[lane];
    pen.fillText(lane, font / 2, (index + 0.78) * row);
  });
  paint('ink', 0.15, margin + (number - 1) * column, 0, Math.max(column, 3), height);
  // A long trace has many steps to a pixel, and one of them is enough to paint it.
  const painted = {};
  steps.forEach(({ type, callback: { lane, turn } }, index) => {
    const x = margin + index * column;
    if (painted[lane] === Math.floor(x)) return;
    painted[lane] = Math.floor(x);
    if (!isPage && column > 4 && index > 0 && turn !== steps[index - 1].callback.turn) paint('ink', 0.4, x - 0.5, 0, 1, height);
    // The steps of one callback make one bar.
    const gap = type === 'start' && column > 6 ? 3 : 0;
    const box = [x + gap, (LANES.indexOf(lane) + 0.3) * row, Math.max(column - gap, 1), row * 0.9];
    paint(type === 'failure' ? 'error' : lane, index < number ? 1 : 0.25, ...box);
  });
}
