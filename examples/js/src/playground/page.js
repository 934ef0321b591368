// The playground's page. A script's code and output reach it only through value and textContent,
// and the viewer runs in a sandboxed frame, which cannot read the secret.

const $ = (id) => document.getElementById(id);

const PUZZLES = JSON.parse($('puzzles').textContent);
const PROFILES = [...$('profile').options].map((option) => option.value);
const FIELDS = ['code', 'profile', 'page', 'clicks'];
const FIRST_PUZZLE = 'script-start.js';
/** A column of the comparison shows this many lines. */
const MOST_LINES = 2000;
/** As many as fit above the viewer. */
const ERROR_LINES = 3;
/** Browsers refuse a page that changes its address many times a second. */
const ADDRESS_DELAY_MS = 400;

const secret = new URLSearchParams(location.search).get('secret');

function element(parent, tag, className, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

// The script and its options.

const readForm = () => Object.fromEntries(FIELDS.map((id) => [id, $(id).value]));
const toFragment = (form) => `#${new URLSearchParams(Object.entries(form).filter(([id, value]) => value || id === 'code'))}`;

function fillForm({ code = '', profile, page = '', clicks = '' }) {
  [$('code').value, $('page').value, $('clicks').value] = [code, page, clicks];
  $('profile').value = PROFILES.includes(profile) ? profile : PROFILES[0];
  $('page-options').open = Boolean(page || clicks);
  drawLineNumbers();
}

function drawLineNumbers() {
  $('numbers').replaceChildren();
  for (const line of $('code').value.split('\n')) element($('numbers'), 'div', '', line);
}

/** A puzzle that needs options names them in a comment, as they are on a command line. */
function pickPuzzle(name) {
  const code = PUZZLES[name];
  const options = code.match(/Run with:(.*)/)?.[1] ?? '';
  const option = (flag) => [...options.matchAll(new RegExp(`--${flag} (\\S+)`, 'g'))].map(([, value]) => value).join(' ');
  fillForm({ code, profile: option('profile'), page: option('page'), clicks: option('click') });
  $('puzzle').value = name;
  $('from-link').hidden = true;
}

/** A puzzle's elements and clicks would make no sense to the code that replaces it. */
function leavePuzzle() {
  const { selectionStart, selectionEnd, value } = $('code');
  if (!value.includes('Run with:') || selectionStart > 0 || selectionEnd < value.trimEnd().length) return;
  $('page').value = $('clicks').value = '';
  $('page-options').open = false;
}

/** Opening a link fills the form, and never runs it. */
function followAddress() {
  const form = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (form.code === undefined) return;
  fillForm(form);
  $('puzzle').value = '';
  // After a reload, the address holds the user's own code.
  $('from-link').hidden = history.state === 'typed';
  clearResult();
}

let addressTimer;

function noteEdit() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    history.replaceState($('from-link').hidden ? 'typed' : null, '', toFragment(readForm()));
  }, ADDRESS_DELAY_MS);
  if (shownForm) $('status').textContent = 'The script or its options have changed since this run.';
}

/** Enter keeps the line's indentation. Tab is left to move the focus. */
function keepIndent(event) {
  if (event.key !== 'Enter' || event.ctrlKey || event.metaKey || event.isComposing) return;
  const line = $('code').value.slice(0, $('code').selectionStart).split('\n').at(-1);
  // Unlike setRangeText, this can be undone.
  if (document.execCommand('insertText', false, `\n${line.match(/^\s*/)[0]}`)) event.preventDefault();
}

// Runs.

let view = 'steps';
/** The form whose result is on show, and its trace. */
let shownForm = null;
let trace = null;
let requests = new AbortController();

async function ask(form, fields, signal) {
  const job = { code: form.code, profile: form.profile, page: form.page.trim() || null, clicks: form.clicks.match(/\S+/g) ?? [], ...fields };
  const response = await fetch(`/run?secret=${secret}`, { method: 'POST', body: JSON.stringify(job), signal }).catch(() => {
    throw new Error('The playground does not answer. Is phaseloop-js --serve still running?');
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showErrors(text) {
  $('errors').textContent = text.trim();
  $('errors').hidden = !text.trim();
}

/** Also gives up the runs under way, which ends their processes. */
function clearResult() {
  requests.abort();
  requests = new AbortController();
  shownForm = trace = null;
  $('save').disabled = true;
  $('status').textContent = '';
  $('result').replaceChildren();
  showErrors('');
}

/** Each view runs the script, fills the result, and returns the line that says how it went. */
const VIEWS = { steps: showSteps, profiles: showProfiles, orders: showOrders };

async function run(name, form = readForm(), schedule = undefined) {
  clearResult();
  const { signal } = requests;
  view = name;
  for (const each of Object.keys(VIEWS)) $(`show-${each}`).ariaPressed = each === view;
  $('from-link').hidden = true;
  $('status').textContent = 'Running…';
  try {
    $('status').textContent = await VIEWS[view](form, signal, schedule);
    shownForm = form;
    $('watch').scrollIntoView({ block: 'nearest' });
  } catch (error) {
    if (signal.aborted) return;
    $('status').textContent = '';
    showErrors(error.message);
  }
}

const ending = ({ code }) => (code === 0 ? 'Finished' : code === null ? 'Killed' : `Ended with exit code ${code}`);

/** What ended the run, and any advice on it. The viewer has its line, its stack and the rest. */
function lastError(errors) {
  const lines = errors.trim().split('\n\n').at(-1).split('\n');
  return lines.filter((line) => !/^\s+at /.test(line)).slice(-ERROR_LINES).join('\n');
}

async function showSteps(form, signal, schedule) {
  const ran = await ask(form, { wants: 'trace', schedule }, signal);
  if (ran.code !== 0) showErrors(ran.trace === null ? ran.errors : lastError(ran.errors));
  trace = ran.trace;
  if (trace !== null) {
    const frame = Object.assign(document.createElement('iframe'), { title: 'The steps of the run', sandbox: 'allow-scripts', srcdoc: trace });
    // So that the arrow keys step at once, unless the user is still typing.
    frame.onload = () => document.activeElement !== $('code') && frame.focus();
    $('result').append(frame);
    $('save').disabled = false;
  }
  return `${ending(ran)}, under the ${form.profile} profile${schedule === undefined ? '' : `, with the schedule “${schedule}”`}.`;
}

async function showProfiles(form, signal) {
  const runs = await Promise.all(PROFILES.map((profile) => ask(form, { wants: 'output', profile }, signal)));
  const outputs = runs.map(({ out }) => (out === '' ? [] : out.replace(/\n$/, '').split('\n')));
  const columns = element($('result'), 'div', 'columns');
  runs.forEach((ran, index) => {
    const [column, lines] = [element(columns, 'div', 'column'), outputs[index]];
    element(column, 'h2', '', PROFILES[index]);
    const list = element(column, 'ol', '');
    lines.slice(0, MOST_LINES).forEach((line, row) => {
      element(list, 'li', outputs.every((other) => other[row] === line) ? '' : 'differs', line);
    });
    if (lines.length > MOST_LINES) element(column, 'p', 'hint', `and ${lines.length - MOST_LINES} more lines`);
    if (ran.code !== 0 || ran.errors) element(column, 'pre', '', `${ran.errors}${ran.code === 0 ? '' : ending(ran)}`);
    element(column, 'button', '', 'Step through').onclick = () => {
      $('profile').value = PROFILES[index];
      run('steps', { ...form, profile: PROFILES[index] });
    };
  });
  const isSame = runs.every(({ out, code }) => out === runs[0].out && code === runs[0].code);
  return isSame ? 'All three profiles print the same.' : 'The profiles differ. Lines that are not the same in all three are marked.';
}

async function showOrders(form, signal) {
  const ran = await ask(form, { wants: 'orders' }, signal);
  const list = element($('result'), 'ol', 'orders');
  for (const [, schedule, output] of ran.out.matchAll(/^([^\t\n]*)\t(.*)$/gm)) {
    const order = element(list, 'li', 'order');
    element(order, 'code', '', output || '(prints nothing)');
    element(order, 'button', '', 'Step through').onclick = () => run('steps', form, schedule);
  }
  // The explorer's summary says whether the search was complete, and what it assumed.
  if (ran.code === 0) return ran.errors.trim();
  showErrors(ran.errors);
  return `${ending(ran)}.`;
}

// Sharing.

async function copyLink() {
  const link = `${location.origin}/${toFragment(readForm())}`;
  try {
    await navigator.clipboard.writeText(link);
    $('status').textContent = 'The link is copied. It carries the code, and not your secret.';
  } catch {
    $('status').textContent = `Copy this link: ${link}`;
  }
}

function saveTrace() {
  const href = URL.createObjectURL(new Blob([trace], { type: 'text/html' }));
  Object.assign(document.createElement('a'), { href, download: 'trace.html' }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

for (const name of Object.keys(PUZZLES)) element($('puzzle'), 'option', '', name.replace(/\.js$/, '')).value = name;
for (const name of Object.keys(VIEWS)) $(`show-${name}`).onclick = () => run(name);
for (const id of FIELDS) $(id).addEventListener('input', noteEdit);
$('puzzle').onchange = () => {
  if (!$('puzzle').value) return;
  pickPuzzle($('puzzle').value);
  clearResult();
  noteEdit();
};
$('code').oninput = (event) => {
  // A pasted HTML page is a browser's to run.
  if (event.inputType === 'insertFromPaste' && /^\s*</.test($('code').value)) $('profile').value = 'browser';
  $('puzzle').value = '';
  drawLineNumbers();
};
$('code').onbeforeinput = leavePuzzle;
$('code').onkeydown = keepIndent;
$('run').onclick = () => run(view);
$('link').onclick = copyLink;
$('save').onclick = saveTrace;
document.onkeydown = (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) run(view);
};
window.onhashchange = followAddress;

pickPuzzle(FIRST_PUZZLE);
followAddress();
// Last, since a browser may forbid storage. With this, locked.html lets a link in.
localStorage.setItem('secret', secret);
