// The panels. A program's text reaches the page only through textContent.
/* global $, isPage, about, sources, ending, steps, lines, QUEUES, LANES, queueOf, waiting, jobsUnknownFrom, ms, withoutEscapes, placeOf, shortPlaceOf, explain */
/* exported buildRing, draw, stepAtPixel */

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

/** The lines of the source that have had an error. */
const errors = [...steps.map((step) => step.call), ending].filter((label) => label?.isError && label.line);

function toneOf({ type, call, callback }) {
  if (call?.isError || (type === 'end' && ending?.isError)) return 'error';
  return type === 'end' ? 'ink' : callback.lane;
}

/** Where a step is in the source. */
function labelOf({ type, call, callback }) {
  if (type === 'start') return callback.origin;
  return call ?? (type === 'end' && about.dropped === 0 ? ending : null) ?? {};
}

function draw(number) {
  const step = steps[number - 1];
  setTone(document.body, toneOf(step));
  drawHeading(step, number);
  drawRing(step);
  drawStack(step);
  drawQueues(step, number);
  drawOutput(number);
  drawSource(labelOf(step));
  drawTimeline(number);
}

function drawHeading(step, number) {
  const { type, callback, call } = step;
  [$('title').textContent, $('why').textContent] = explain(number);
  const isCalled = callback.depth > 0 && !callback.wait && callback.parent;
  const cause = isCalled ? `called from step ${callback.parent.first}` : callback.cause && `scheduled in step ${callback.cause}`;
  const context = type === 'start' ? cause : call && `inside ${callback.origin.title} (step ${callback.first})`;
  $('position').textContent = [placeOf(labelOf(step)), context].filter(Boolean).join(', ');
}

function buildRing() {
  const [ACROSS, DOWN] = [150, 76];
  const used = new Set(steps.map((step) => step.callback.phase));
  const HOOKS = ['idle', 'prepare'];
  const phases = isPage
    ? ['task', 'microtasks', 'rendering']
    : ['timers', 'pending', ...HOOKS, 'poll', 'check', 'close'].filter((phase) => !HOOKS.includes(phase) || used.has(phase));
  const angleOf = (index) => 2 * Math.PI * index / phases.length;
  const at = (angle) => `translate(${ACROSS * Math.sin(angle)} ${-DOWN * Math.cos(angle)})`;
  shape($('ring'), 'ellipse', { class: 'track', rx: ACROSS, ry: DOWN });
  phases.forEach((phase, index) => {
    const between = angleOf(index + 0.5);
    const heading = Math.atan2(DOWN * Math.sin(between), ACROSS * Math.cos(between)) * 180 / Math.PI;
    shape($('ring'), 'path', { class: 'arrow', d: 'M-6-7 7 0-6 7z', transform: `${at(between)} rotate(${heading})` });
    const node = shape($('ring'), 'g', { class: 'phase', 'data-phase': phase, transform: at(angleOf(index)) });
    const width = isPage ? 132 : 98;
    setTone(node, HOOKS.includes(phase) ? 'script' : phase);
    shape(node, 'rect', { x: -width / 2, y: -17, width, height: 34, rx: 17 });
    shape(node, 'text', {}, phase);
  });
  shape($('ring'), 'text', { id: 'doing', y: phases.length > 5 ? -16 : -26 });
  shape($('ring'), 'text', { id: 'turn', class: 'detail', y: 4 });
  shape($('ring'), 'text', { id: 'clock', class: 'detail', y: isPage ? -8 : 25 });
}

function drawRing({ type, call, callback: { lane, phase, turn, origin }, began }) {
  const [isOver, isDrain] = [type === 'end' && !call, lane === 'ticks' || lane === 'microtasks'];
  const lit = isPage ? (isDrain ? 'microtasks' : lane) : phase;
  for (const node of $('ring').querySelectorAll('.phase')) node.classList.toggle('lit', !isOver && node.dataset.phase === lit);
  $('clock').textContent = isOver ? '' : ms(began);
  if (isPage) return;
  const isExit = origin.title === 'exit';
  $('doing').textContent = isOver ? '' : isDrain ? lane : isExit ? 'exit' : phase;
  $('turn').textContent = isOver ? '' : isExit ? 'after the loop' : turn > 0 ? `turn ${turn}` : 'before turn 1';
}

/** Innermost on top. */
function drawStack({ type, call, frames }) {
  $('stack').replaceChildren();
  $('stack-name').textContent = call?.isError && frames ? 'Call stack where it arose' : 'Call stack';
  if (!frames) element($('stack'), 'li', 'unknown', type === 'end' && !call ? 'no more steps' : 'not known at this step');
  for (const frame of frames ?? []) {
    if (!frame.title) {
      element($('stack'), 'li', 'unknown', 'frames that are not known');
      continue;
    }
    const row = element($('stack'), 'li', 'frame');
    element(row, 'span', '', frame.title);
    element(row, 'small', '', shortPlaceOf(frame) || (frame.line ? `:${frame.line}` : ''));
  }
}

function drawQueues(step, number, opened) {
  $('queues').replaceChildren();
  for (const queue of QUEUES) {
    const isUnknown = step.type === 'end' && about.dropped > 0;
    const entries = isUnknown ? [] : waiting(queue, number);
    const row = element($('queues'), 'div', step.type !== 'end' && queue === queueOf(step.callback.origin) ? 'queue lit' : 'queue');
    row.id = `queue-${queue.name}`;
    setTone(row, queue.lane);
    element(row, 'h3', '', queue.name);
    const [list, most] = [element(row, 'ol'), queue === opened ? MANY_ENTRIES : FEW_ENTRIES];
    for (const wait of entries.slice(0, most)) drawEntry(list, wait, step.time, number);
    if (isUnknown) element(list, 'li', 'unknown', 'not known');
    else if (queue.name === 'microtasks' && number >= jobsUnknownFrom) element(list, 'li', 'unknown', 'perhaps more');
    if (entries.length <= most) continue;
    const more = element(element(list, 'li'), queue === opened ? 'span' : 'button', 'note', `and ${entries.length - most} more`);
    more.onclick = () => drawQueues(step, number, queue);
  }
}

function drawEntry(list, { origin, from, due }, now, number) {
  const entry = element(list, 'li', from === number ? 'entry new' : 'entry');
  entry.title = [origin.title, placeOf(origin), `from step ${from}`].filter(Boolean).join(', ');
  element(entry, 'span', '', origin.title);
  const line = shortPlaceOf(origin);
  element(entry, 'small', '', due === null ? line : `${line} @${ms(due)}`);
  if (due !== null && due < now) element(entry, 'strong', 'overdue', ' overdue');
}

function drawOutput(number) {
  const view = $('output');
  const textOf = (line) => withoutEscapes(line.filter((piece) => piece.step <= number).map((piece) => piece.text).join(''));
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
  const shown = line && sources.has(file) ? file : view.dataset.file ?? sources.keys().next().value;
  if (shown === undefined) return;
  if (view.dataset.file !== shown) {
    $('source-name').textContent = view.dataset.file = shown;
    view.replaceChildren();
    sources.get(shown).replace(/^\uFEFF/, '').trimEnd().split(/\r\n?|\n/).forEach((text, index) => {
      const row = element(view, 'div', '', text);
      row.dataset.line = index + 1;
    });
    for (const error of errors.filter((each) => each.file === shown)) view.children[error.line - 1]?.setAttribute('data-error', error.title);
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
  const row = height / (LANES.length + 0.4);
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
    pen.fillText(lane, font / 2, (index + 0.7) * row);
  });
  paint('ink', 0.15, margin + (number - 1) * column, 0, Math.max(column, 3), height);
  // A long trace has many steps to a pixel, and one of them is enough to paint it.
  const painted = {};
  steps.forEach((step, index) => {
    const { type, callback: { lane, turn } } = step;
    const x = margin + index * column;
    if (type === 'end' && !step.call) return paint(toneOf(step), index < number ? 1 : 0.25, x + column / 2, 0, 3, height);
    if (painted[lane] === Math.floor(x)) return undefined;
    painted[lane] = Math.floor(x);
    if (!isPage && column > 4 && index > 0 && turn !== steps[index - 1].callback.turn) paint('ink', 0.4, x - 0.5, 0, 1, height);
    // The steps of one callback make one bar.
    const gap = type === 'start' && column > 6 ? 3 : 0;
    const box = [x + gap, (LANES.indexOf(lane) + 0.25) * row, Math.max(column - gap, 1), row * 0.9];
    return paint(toneOf(step), index < number ? 1 : 0.25, ...box);
  });
}
