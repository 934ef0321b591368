// The tables, and how a stack reads.
/* global byId, make, code, update, duration, count, clockTime */
/* exported lineOf, labelsOf, describeLine, describeHold, describeWaits, drawLists, drawStacks, drawRecordings */

/** The program's innermost frame that has a line or, in a build with no lines, its innermost. */
const lineOf = (stack) => stack?.frames.find((frame) => frame.place) ?? stack?.frames[0];

function describeFrame({ place, function: name }) {
  if (place) return [code(place), name && [' in ', code(name)]];
  return [code(name ?? 'an unknown function'), ' (no line is known)'];
}

/** The program's innermost line, and the library that it has called there. */
function describeLine(stack) {
  const { inside } = stack;
  const exit = !inside?.function?.startsWith('std::') && stack.inside_down_to?.function;
  // Line tables give an inlined function no path, and `poll` alone would say nothing.
  const library = inside && (inside.function?.includes('::') ? inside.function : inside.place ?? inside.function);
  return [make('b', {}, describeFrame(lineOf(stack))), library && [', inside ', code(library)], exit && [', down to ', code(exit)]];
}

function describeStack(stack) {
  const [line, { frames, library_frames: libraries }] = [lineOf(stack), stack];
  const noLine = stack.has_lines ? 'only in libraries' : 'Unknown: this build has no line tables.';
  const endsEarly = libraries.some((frame) => /futures_unordered|join_set|idle_notified_set/.test(frame));
  return make(
    'div',
    { class: 'stack' },
    make('p', {}, line ? describeLine(stack) : noLine),
    frames.filter((frame) => frame !== line).map((frame) => make('p', { class: 'caller' }, 'from ', describeFrame(frame))),
    endsEarly && make('p', { class: 'caller' }, 'The futures in that set have wakers of their own, so the stack ends here.'),
    make('details', {}, make('summary', {}, `${count(libraries.length)} library frames`), libraries.map((frame) => make('p', {}, code(frame)))),
  );
}

/** Where a held loop's thread is, or what is known in its place. */
function describeHold({ stack, unknown, blocked_in: call }) {
  const blocked = call && ['Blocked in ', code(call), '. '];
  return stack ? describeStack(stack) : make('p', {}, blocked, `The line is unknown: ${unknown}.`);
}

/** A timeout adds a stack that is only the outer part of an earlier one. That is not shown again. */
function describeWaits({ stacks }) {
  const own = stacks.filter(lineOf);
  const frames = (stack) => JSON.stringify(stack.frames).slice(1);
  const distinct = (own.length > 0 ? own : stacks).filter((it, at, all) => all.findIndex((other) => frames(other).endsWith(frames(it))) === at);
  return distinct.length > 0 ? distinct.map(describeStack) : 'Unknown: it has not asked to be woken.';
}

function labelsOf({ labels, other_labels: others }) {
  const more = Math.max(0, labels.length - 3) + others;
  return [labels.slice(0, 3).map((label, at) => [at > 0 && ', ', code(label)]), more > 0 && ` and ${count(more)} more`];
}

function nameOf(row) {
  if (row.internal) return `${row.name}, the server's own`;
  if (row.answered) return `${row.name}, sending its answer`;
  return 'queued' in row ? `${row.name}, ${row.queued ? 'queued' : 'on a worker'}` : row.name;
}

const labelOf = (row) => (row.other_labels ? `(${count(row.other_labels)} other labels)` : row.label && code(row.label));

// A column is a heading, a class, and what a row has in it.
const ORIGIN = [['label', '', labelOf], ['what', '', nameOf], ['made at', '', (row) => row.place && code(row.place)]];
const COUNT = ['count', 'number', (row) => count(row.count)];
const IDLE = ['idle for', 'number', (row) => duration(row.idle_ms)];
const GROUPS = [...ORIGIN, COUNT, ['oldest', 'number', (row) => duration(row.age_ms)], IDLE];
const WHO = ['what', '', (row) => [make('p', {}, labelsOf(row)), nameOf(row), row.place && !row.internal && [' at ', code(row.place)]]];

/** `at` is the time of the answer. */
const runs = (at) => [
  COUNT,
  ['worst', 'number', (row) => duration(row.took_ms)],
  ['latest', 'number', (row) => (row.ongoing ? 'still held' : clockTime(at - row.ago_ms))],
];

function drawTable(id, columns, rows, empty = 'Nothing.') {
  const keyOf = (row) => JSON.stringify([row.name, row.place, row.queued, row.answered, row.stacks?.map(lineOf) ?? lineOf(row.stack) ?? row.label]);
  const cell = (row) => ([heading, style, content]) => make('td', { class: style, 'data-heading': heading }, content(row));
  const head = make('tr', { class: 'head' }, columns.map(([heading, style]) => make('th', { class: style, scope: 'col' }, heading)));
  const body = rows.map((row) => make('tr', { 'data-key': keyOf(row), class: row.internal ? 'internal' : '' }, columns.map(cell(row))));
  update(byId(id), rows.length > 0 ? [head, body] : make('tr', {}, make('td', {}, empty)));
}

function drawLists({ stalls, waiting, slowest, alive }, at) {
  drawTable('stalls', [['held at', 'long', describeHold], WHO, ...runs(at)], stalls, 'None.');
  drawTable('waiting', GROUPS, waiting);
  drawTable('slowest', [...ORIGIN, ...runs(at)], slowest);
  drawTable('alive', GROUPS, alive);
}

/** `waits` is a loop's part of `/stacks`, with the time of that answer. */
function drawStacks(waits) {
  const isPlumbing = (row) => row.internal && !row.stacks.some(lineOf);
  const rows = waits?.waiting ?? [];
  drawTable('stacks', [['waits at', 'long', describeWaits], WHO, COUNT, IDLE], rows.filter((row) => !isPlumbing(row)), waits ? 'Nothing.' : 'Not known yet.');
  const plumbing = rows.filter(isPlumbing).reduce((total, row) => total + row.count, 0);
  const unseen = [...(waits?.unseen ?? []), { count: plumbing, what: "tasks of the server's own, which wait for their clients" }];
  update(byId('unseen'), unseen.filter((it) => it.count > 0).map((it) => make('li', {}, `Not shown (${count(it.count)}): ${it.what}.`)));
  update(byId('asked'), waits && `asked at ${clockTime(waits.at)}`);
}

function drawRecordings(recordings) {
  byId('recorded').hidden = recordings.length === 0;
  update(byId('recordings'), recordings.map(({ name, title, at }) => make(
    'li',
    { 'data-key': name },
    make('a', { href: `recordings/${name}`, target: '_blank' }, title),
    ` at ${clockTime(at)} `,
    make('a', { href: `recordings/${name}`, download: name }, 'Save'),
  )));
}
