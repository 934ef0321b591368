// Asks for /tasks each second, and shows one loop of the answer. A label may be a stranger's text,
// so all text goes in through textContent.
/* global CHART_MS, PHASES, sampleBetween, drawPhases, drawDelay */

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;

/** A turn that has been awake for this long is shown in red. */
const HELD_MS = 100;

/** By each loop's number: its latest answer, and the samples of the last minute. */
let loops = new Map();
let chosen = 0;
let isPaused = false;

const byId = (id) => document.getElementById(id);

function element(tag, text, className = '') {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function container(tag, children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

const count = (number) => number.toLocaleString('en');
const isHeld = (answer) => answer.held_ms >= HELD_MS;

// A column is a heading, a class, and the text of a row's cell.
const ORIGIN = [
  ['label', 'code', (row) => (row.other_labels ? `(${count(row.other_labels)} other labels)` : row.label ?? '')],
  ['what', '', (row) => (row.kind === 'job' && 'queued' in row ? `${row.name}, ${row.queued ? 'queued' : 'on a worker'}` : row.name)],
  ['place', 'code', (row) => row.place],
];
const GROUPS = [
  ...ORIGIN,
  ['count', 'number', (row) => count(row.count)],
  ['oldest', 'number', (row) => duration(row.age_ms)],
  ['idle for', 'number', (row) => duration(row.idle_ms)],
];
const SLOW_RUNS = [
  ...ORIGIN,
  ['', 'number', () => ''],
  ['took', 'number', (row) => duration(row.took_ms)],
  ['ago', 'number', (row) => duration(row.ago_ms)],
];

function drawTable(id, columns, rows) {
  const head = container('tr', columns.map(([heading, style]) => element('th', heading, style === 'number' ? style : '')));
  const body = rows.map((row) => container('tr', columns.map(([, style, text]) => element('td', text(row), style))));
  byId(id).replaceChildren(...(rows.length > 0 ? [head, ...body] : [container('tr', [element('th', 'Nothing.')])]));
}

function say(text, isBad) {
  Object.assign(byId('now'), { textContent: text, className: isBad ? 'held' : '' });
}

function describe(answer) {
  const { loop, state, running, held_ms: held } = answer;
  if (state === 'stopped') return `Loop ${loop} is not running.`;
  if (!isHeld(answer)) return `Loop ${loop} is responsive.`;
  const what = [running.label ?? running.name, running.within].filter(Boolean).join(' in ');
  const code = [what, running.place].filter(Boolean).join(' at ');
  return `Loop ${loop} has been held for ${duration(held)} in the ${running.phase} phase: ${code} has run for ${duration(running.for_ms)}.`;
}

function drawFigures({ totals }, sample) {
  const busy = sample && Object.values(sample.shares).reduce((sum, share) => sum + share);
  const figures = [
    ['utilisation', sample ? `${Math.round(100 * Math.min(1, busy))}%` : '…'],
    ['connections', count(totals.connections)],
    ['open requests', count(totals.requests)],
    ['tasks', count(totals.tasks)],
    ['jobs running', count(totals.jobs_running)],
    ['jobs queued', count(totals.jobs_queued)],
    ['stalls', count(totals.stalls)],
  ];
  byId('figures').replaceChildren(...figures.map(([name, value]) => container('div', [element('dt', name), element('dd', value)])));
}

/** The buttons are kept from one answer to the next, so that the keyboard's focus stays on them. */
function drawTabs() {
  const tabs = byId('loops');
  while (tabs.children.length > loops.size) tabs.lastChild.remove();
  [...loops.values()].forEach(({ answer }, index) => {
    const tab = tabs.children[index] ?? tabs.appendChild(element('button', ''));
    Object.assign(tab, {
      textContent: `loop ${answer.loop}${isHeld(answer) ? ': held' : ''}`,
      title: answer.thread ?? '',
      className: isHeld(answer) ? 'held' : '',
      ariaPressed: answer.loop === chosen,
      onclick() {
        chosen = answer.loop;
        draw();
      },
    });
  });
}

function draw() {
  if (!loops.has(chosen)) [chosen] = loops.keys();
  drawTabs();
  if (loops.size === 0) return say('No loop is running with an observer of this monitor.', true);
  const { answer, samples } = loops.get(chosen);
  byId('traced').value = chosen;
  say(describe(answer), isHeld(answer));
  drawFigures(answer, samples.at(-1));
  drawPhases(byId('phases'), samples);
  drawDelay(byId('delay'), samples);
  drawTable('waiting', GROUPS, answer.waiting);
  drawTable('slowest', SLOW_RUNS, answer.slowest);
  drawTable('alive', GROUPS, answer.alive);
}

function follow(answer) {
  const known = loops.get(answer.loop);
  const now = answer.totals.uptime_ms;
  // A clock that has gone back belongs to a new loop, or a new process.
  if (!known || known.answer.totals.uptime_ms >= now) return { answer, samples: [] };
  const recent = known.samples.filter((sample) => sample.until > now - CHART_MS);
  return { answer, samples: [...recent, sampleBetween(known.answer, answer)] };
}

async function refresh() {
  try {
    const response = await fetch('tasks', { signal: AbortSignal.timeout(PATIENCE_MS) });
    const answers = (await response.json()).loops;
    loops = new Map(answers.map((answer) => [answer.loop, follow(answer)]));
    if (!isPaused) draw();
  } catch (error) {
    if (!isPaused) say(`The monitor does not answer (${error.message}). Below is the last that it said.`, true);
  }
  setTimeout(refresh, REFRESH_MS);
}

byId('phases-key').append(...PHASES.map((phase) => element('li', phase, phase)));
byId('pause').onclick = () => {
  isPaused = !isPaused;
  byId('pause').ariaPressed = isPaused;
};
refresh();
