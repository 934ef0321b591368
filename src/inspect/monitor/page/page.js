// Asks the monitor, and shows one loop of its answer.
//
// Everything is drawn from a *view*: an answer of `/tasks`, its time, and the latest stacks of the
// same process. The page sums nothing up by itself, so a reload or a restart cannot leave it wrong.
// A view that is not the live one, because of a pause or a lost server, is always marked as old.
/* global byId, make, update, count, clockTime, PHASES, utilisation, drawPhases, drawDelay, drawTasks, drawLists, drawStacks, drawRecordings, LONG_WAIT_MS, isHeld, findingsOf */

const REFRESH_MS = 1000;
const LATE_MS = 3000;

/** An answer about a million tasks takes seconds, and is still worth having. */
const TIMEOUT_MS = 60_000;

/**
 * Asking for stacks polls the tasks, so it is done less often, and for only so many of each loop.
 * It is still often enough that a request has been asked by the time that its wait counts as long.
 */
const STACKS_MS = LONG_WAIT_MS;
const STACKS_LIMIT = 1000;

let latest = null;
/** The view that the reader has paused on. */
let paused = null;
/** Why the last request has no answer, if it has none. */
let failure = null;
/** The number of the loop that the reader has picked. Until then, the page follows the trouble. */
let picked = null;
let restartedAt = null;
let stacksDue = 0;

const processOf = (view) => JSON.stringify(view?.process);

async function ask(route) {
  const response = await fetch(route, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

async function refresh() {
  const late = setTimeout(() => {
    failure = 'still waiting';
    draw();
  }, LATE_MS);
  try {
    const view = { ...await ask('tasks?history'), at: Date.now() };
    const isSameProcess = processOf(view) === processOf(latest);
    if (latest && !isSameProcess) [restartedAt, picked, stacksDue] = [view.at, null, 0];
    [latest, failure] = [{ ...view, stacks: isSameProcess ? latest.stacks : {} }, null];
    if (Date.now() >= stacksDue && !paused && !document.hidden) refreshStacks();
  } catch (error) {
    failure = error.message;
  }
  clearTimeout(late);
  setTimeout(refresh, REFRESH_MS);
  draw();
}

async function refreshStacks() {
  const process = processOf(latest);
  stacksDue = Infinity;
  const answer = await ask(`stacks?limit=${STACKS_LIMIT}`).catch(() => null);
  stacksDue = Date.now() + STACKS_MS - REFRESH_MS / 2;
  if (!answer || process !== processOf(latest)) return;
  // A held loop cannot poll its tasks. What they said before still holds, and keeps its own time.
  const renewed = (it) => (it.held && latest.stacks[it.loop] ? { ...latest.stacks[it.loop], held: it.held } : { ...it, at: Date.now() });
  latest = { ...latest, stacks: Object.fromEntries(answer.loops.map((it) => [it.loop, renewed(it)])) };
  draw();
}

/** Those of all loops, worst first. */
function allFindings(view) {
  const ofLoop = (loop) => findingsOf(loop, view.stacks[loop.loop], view.at);
  return (view?.loops ?? []).flatMap(ofLoop).toSorted((a, b) => a.rank - b.rank);
}

const toneOf = (finding) => (finding.isFault ? 'held' : 'warning');
const describeFinding = ({ says, evidence }) => [make('p', {}, says), make('div', { class: 'evidence' }, evidence)];

/** The banner's class and content, when the view is not live. */
function staleBanner(view) {
  if (failure) {
    const since = latest ? `Its last answer was at ${clockTime(latest.at)}.` : '';
    return ['held', make('p', {}, `The monitor does not answer (${failure}). ${since}`)];
  }
  return paused && ['paused', make('p', {}, `Paused. This is how things stood at ${clockTime(view.at)}.`)];
}

function liveBanner(loop, finding) {
  if (finding) return [toneOf(finding), make('div', { 'data-key': finding.key }, describeFinding(finding))];
  if (!loop) return ['warning', make('p', {}, 'No loop is running with an observer of this monitor.')];
  if (loop.state === 'stopped') return ['warning', make('p', {}, `Loop ${loop.loop} is not running.`)];
  return ['fine', make('p', {}, `Loop ${loop.loop} is responsive.`)];
}

function drawFigures({ totals, history }) {
  const busy = utilisation(history.seconds.slice(-1));
  const answers = Object.entries(totals.answers).filter(([, number]) => number > 0);
  const figures = [
    ['utilisation', busy === null ? '…' : `${Math.round(100 * busy)}%`],
    ['connections', count(totals.connections)],
    ['open requests', count(totals.requests)],
    ['tasks', count(totals.tasks)],
    totals.tokio_tasks !== null && ["tokio's tasks", count(totals.tokio_tasks)],
    ['jobs running', count(totals.jobs_running)],
    ['jobs queued', count(totals.jobs_queued)],
    ['stalls', count(totals.stalls)],
    ...answers.map(([status, number]) => [`status ${status}`, count(number)]),
  ];
  update(byId('figures'), figures.filter(Boolean).map(([name, value]) => make('div', { 'data-key': name }, make('dt', {}, name), make('dd', {}, value))));
}

function drawTabs(loops, shown) {
  update(byId('loops'), loops.map((loop) => make(
    'button',
    { 'data-key': loop.loop, title: loop.thread ?? '', class: isHeld(loop) ? 'held' : '', 'aria-pressed': loop === shown },
    `loop ${loop.loop}${isHeld(loop) ? ': held' : ''}`,
  )));
}

function draw() {
  const view = paused ?? latest;
  const [loops, findings, stale] = [view?.loops ?? [], allFindings(view), staleBanner(view)];
  const loop = [picked, findings[0]?.loop].map((number) => loops.find((it) => it.loop === number)).find(Boolean) ?? loops[0];
  const lead = stale ? null : findings.find((it) => it.loop === loop.loop);
  const [tone, banner] = stale || liveBanner(loop, lead);
  byId('now').className = tone;
  update(byId('now'), banner);
  update(byId('restart'), restartedAt && `This is a new process, first seen at ${clockTime(restartedAt)}. The old one's figures are gone.`);

  const [worst] = allFindings(latest);
  const alarm = failure ? 'no answer from the monitor' : worst && `loop ${worst.loop}: ${worst.title}`;
  document.title = `${alarm ? `⚠ ${alarm} · ` : ''}phaseloop monitor`;
  document.body.classList.toggle('old', Boolean(stale));
  document.querySelectorAll('.as-of').forEach((it) => update(it, stale && view && `as of ${clockTime(view.at)}`));

  update(byId('findings'), findings.filter((it) => it !== lead).map((it) => make(
    'li',
    { 'data-key': `${it.loop} ${it.key}`, class: toneOf(it) },
    loops.length > 1 && make('small', {}, `loop ${it.loop}`),
    describeFinding(it),
  )));
  drawTabs(loops, loop);
  drawRecordings(view?.recordings ?? []);
  byId('loop').hidden = !loop;
  if (!loop) return;
  const end = { ms: loop.totals.uptime_ms, text: stale ? clockTime(view.at) : 'now' };
  byId('traced').value = loop.loop;
  drawFigures(loop);
  drawPhases(byId('phases'), loop.history, end);
  drawDelay(byId('delay'), loop.history, end);
  drawTasks(byId('counts'), loop, end);
  byId('tokio-key').hidden = loop.totals.tokio_tasks === null;
  drawLists(loop, view.at);
  drawStacks(view.stacks[loop.loop]);
}

byId('phases-key').append(...PHASES.map((phase) => make('li', { class: phase }, phase)));
byId('loops').onclick = ({ target }) => {
  if (target.dataset.key) picked = Number(target.dataset.key);
  draw();
};
byId('pause').onclick = () => {
  paused = paused ? null : latest;
  byId('pause').ariaPressed = Boolean(paused);
  draw();
};
addEventListener('resize', () => latest && draw());
refresh();
