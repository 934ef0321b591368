// What looks wrong with a loop, worst first. A finding has a `key`, a word for the tab's `title`, a
// sentence, and the `evidence` under it. Only a held loop is sure to be a fault, so the rest are warnings.
/* global make, code, duration, count, plural, clockTime, utilisation, lineOf, labelsOf, describeLine, describeHold, describeWaits */
/* exported LONG_WAIT_MS, isHeld, findingsOf */

const HELD_MS = 100;
const LONG_WAIT_MS = 2000;
const LONG_QUEUE_MS = 1000;
const RECENT_STALL_MS = 300_000;
const BUSY_SHARE = 0.9;
const LEAST_GROWTH = 100;

const isHeld = (loop) => loop.held_ms >= HELD_MS;

/** A figure that changes each second. A screen reader should not read the banner again for it. */
const ticking = (text) => make('span', { 'aria-live': 'off' }, text);

const total = (rows) => rows.reduce((all, row) => all + row.count, 0);

function culprit({ label, name, within, place }) {
  return [label ? code(label) : name, within && [' in ', code(within)], place && [' at ', code(place)]];
}

/** `hold` has the stack, if one was taken. */
function blame(running, hold) {
  if (!lineOf(hold?.stack)) return culprit(running);
  return [culprit({ ...running, place: null }), ' at ', describeLine(hold.stack)];
}

function held(loop, stacks) {
  if (!isHeld(loop)) return [];
  const { running } = loop;
  const isThisHold = (it) => it?.turn_began_ms === running.turn_began_ms && it.label === running.label && it.place === running.place;
  const holds = [...loop.stalls.filter((it) => it.ongoing), stacks?.held].filter(isThisHold);
  const hold = holds.find((it) => it.stack) ?? holds[0];
  const isOneOfMany = running.for_ms < loop.held_ms / 2;
  return [{
    key: 'held',
    title: 'held',
    isFault: true,
    says: [`Loop ${loop.loop} has been held for `, ticking(duration(loop.held_ms)), ` in the ${running.phase} phase: `, blame(running, hold), '.'],
    evidence: [
      hold && !lineOf(hold.stack) && describeHold(hold),
      isOneOfMany && make('p', {}, 'Other callbacks of this turn took most of that time. A trace shows them.'),
    ],
  }];
}

function fullPool(loop) {
  const jobs = loop.waiting.filter((row) => row.kind === 'job');
  const [queued, working] = [jobs.filter((row) => row.queued), jobs.filter((row) => !row.queued)];
  const longest = Math.max(0, ...queued.map((row) => row.age_ms));
  // A loop learns what its pool does in its poll phase, so a held loop's rows are out of date.
  if (longest < LONG_QUEUE_MS || isHeld(loop)) return [];
  const list = (rows, state) => rows.slice(0, 3).map((row) => make('p', {}, `${count(row.count)} ${state}: `, culprit(row)));
  const [most] = working.toSorted((a, b) => b.count - a.count);
  return [{
    key: 'pool',
    title: 'full pool',
    says: [
      'A pool is full: ', ticking(plural(total(queued), 'job')), ' queued, for up to ', ticking(duration(longest)), '. ',
      most ? ['Its workers are busy with ', make('b', {}, code(most.place)), '.'] : "No job of this loop's has a worker.",
    ],
    evidence: [list(working, 'on a worker'), list(queued, 'queued')],
  }];
}

/** Requests with no answer, each with the tasks that it has started, and then any other long wait for a lock. */
function longWaits(loop, stacks) {
  const isStuck = (row) => row.name === 'HTTP request' && !row.answered && row.idle_ms >= LONG_WAIT_MS;
  const stuck = loop.waiting.filter(isStuck);
  const idle = (stacks?.waiting ?? []).filter((group) => group.stacks.some(lineOf));
  const belongsTo = (row) => (group) => (row.other_labels ? isStuck(group) : group.labels.includes(row.label));
  const shown = new Set();
  const requests = stuck.flatMap((row) => {
    const groups = idle.filter(belongsTo(row));
    // Paths that differ only by an id wait in the same groups, and are one finding.
    const isCovered = groups.length > 0 ? groups.every((it) => shown.has(it)) : [...shown].some((it) => it.other_labels > 0);
    groups.forEach((group) => shown.add(group));
    if (isCovered) return [];
    const own = groups.filter((group) => group.name === row.name);
    const [first] = [...own, ...groups];
    const others = groups.filter((group) => group !== first);
    return [{
      key: `request ${row.label}`,
      title: 'no answer',
      says: [
        first?.labels.length > 1 ? [labelsOf(first), ' have'] : [code(row.label ?? 'A request'), ' has'], ' had no answer for ', ticking(duration(row.age_ms)),
        ticking(` (${plural(Math.max(row.count, total(own)), 'request')}). `),
        first ? ['The wait is at ', describeLine(first.stacks.find(lineOf)), '.'] : 'Its line is not known.',
      ],
      evidence: others.slice(0, 6).map((group) => make('p', {}, `Also waiting (${plural(group.count, group.kind === 'task' ? 'task' : 'request')}): `, describeLine(group.stacks.find(lineOf)))),
    }];
  });
  const isInLock = ({ inside }) => /mutex|rwlock/i.test(`${inside?.function} ${inside?.place}`);
  const locked = idle.filter((group) => !shown.has(group) && !isStuck(group) && group.idle_ms >= LONG_WAIT_MS && group.stacks.some(isInLock));
  const locks = locked.slice(0, 1).map((first) => ({
    key: 'locks',
    title: 'waiting for a lock',
    says: ['A task has waited for a lock for ', ticking(duration(first.idle_ms)), ' at ', describeLine(first.stacks.find(isInLock)), '.'],
    evidence: locked.slice(1, 4).map(describeWaits),
  }));
  return [...requests.slice(0, 6), ...locks];
}

function recentStalls(loop, at) {
  const recent = loop.stalls.filter((stall) => !stall.ongoing && stall.ago_ms < RECENT_STALL_MS);
  return recent.slice(0, 3).map((stall) => ({
    key: `stall ${lineOf(stall.stack)?.place ?? stall.label}`,
    title: 'stalled',
    says: [
      isHeld(loop) ? 'It' : `Loop ${loop.loop} is responsive now, but`, ` was held for ${stall.count > 1 ? 'up to ' : ''}${duration(stall.took_ms)}`,
      stall.count > 1 ? `, ${count(stall.count)} times, last until ` : ', until ', ticking(clockTime(at - stall.ago_ms)), ': ', blame(stall, stall), '.',
    ],
    evidence: !lineOf(stall.stack) && describeHold(stall),
  }));
}

function busy(loop) {
  const seconds = loop.history.seconds.slice(-5);
  if (seconds.length < 5 || isHeld(loop) || seconds.some((it) => utilisation([it]) < BUSY_SHARE || it.longest_ms > 1000)) return [];
  const share = ticking(`${Math.round(100 * utilisation(seconds))}%`);
  return [{ key: 'busy', title: 'busy', says: [`Loop ${loop.loop} is awake `, share, ' of the time. A CPU profile shows where.'] }];
}

/** Tasks that have grown by half or more, and not fallen back. */
function growth({ history, totals, waiting }) {
  const [largest] = waiting.filter((row) => row.kind === 'task' && !row.internal).toSorted((a, b) => b.count - a.count);
  const ofItsLine = total(waiting.filter((row) => row.kind === 'task' && row.place === largest?.place));
  return ['tokio_tasks', 'tasks'].flatMap((name) => {
    const [now, past] = [totals[name], history.counts.map((it) => it[name])];
    const lowest = history.counts[past.lastIndexOf(Math.min(...past))];
    const grown = now - lowest[name];
    // Each connection has a task of the server's own, and more clients are no leak.
    const isOfProgram = name === 'tokio_tasks' || ofItsLine >= grown / 2;
    if (now === null || !isOfProgram || grown < Math.max(LEAST_GROWTH, lowest[name] / 2) || now < 0.9 * Math.max(...past)) return [];
    return [{
      key: name,
      title: 'more tasks',
      says: [
        name === 'tasks' ? 'Tasks' : "tokio's tasks", ' have grown from ',
        ticking(`${count(lowest[name])} to ${count(now)} in ${duration(totals.uptime_ms - lowest.at_ms)}`), ', which may be a leak. ',
        name === 'tasks' ? ['Most were made at ', make('b', {}, code(largest.place)), '.'] : 'tokio does not tell where they were made.',
      ],
    }];
  });
}

/** `stacks` is what `/stacks` last said of the loop, if anything, and `at` the time of the answer `loop`. */
function findingsOf(loop, stacks, at) {
  const sorts = [held(loop, stacks), fullPool(loop), longWaits(loop, stacks), recentStalls(loop, at), busy(loop), growth(loop)];
  return sorts.flatMap((findings, rank) => findings.map((it) => ({ ...it, rank, loop: loop.loop })));
}
