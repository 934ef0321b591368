// What the editor holds, and each way in which that changes: an edit, a pick, a link, and undo.
//
// Undo is our own. A browser's goes a character at a time once the line numbers are redrawn, and
// could not bring back the options, or the code that a puzzle has replaced.
/* global $, element, PUZZLES, OPTIONS, isHtml, plainOptions, readForm, fillForm, puzzleForm, toFragment, fromFragment, drawClickHint */
/* global allDrafts, openDraft, saveDraft, deleteDraft, titleOf, tabMemory, rememberTab */
/* global showCaret, indentByKey, run, clearResult, drawFreshness, saveTrace */

const FIRST_PUZZLE = 'script-start.js';
/** Browsers refuse a page that changes its address many times a second. */
const ADDRESS_DELAY_MS = 400;
/** Typing is undone back to the last pause of this length, new line or move of the caret. */
const TYPING_PAUSE_MS = 2000;
const MOST_UNDOS = 500;

/**
 * The `form` and its `selection`, and where the code is from: a `puzzle`'s name, a `draft`'s id, and
 * whether it `isFromLink` and has yet to be run. It is replaced, never changed, so undo can keep it.
 */
let state = {};
const [undos, redos] = [[], []];
/** The last edit's `kind`, `time` and `caret`, while more of the same can join it. */
let typing = null;
/** The options that the user has set since the last run or pick. They are meant for the code to come. */
const chosenOptions = new Set();
let addressTimer;

const selection = () => [$('code').selectionStart, $('code').selectionEnd];

function drawList() {
  const drafts = allDrafts();
  $('drafts').hidden = drafts.length === 0;
  $('drafts').replaceChildren(...drafts.map((draft) => new Option(titleOf(draft), draft.id)));
  $('puzzle').value = state.draft ?? state.puzzle ?? '';
  if ($('puzzle').selectedIndex < 0) $('puzzle').value = '';
  $('delete').hidden = !state.draft;
}

function setState(next) {
  state = next;
  rememberTab({ state, addresses: [location.hash] });
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    // A reload that has begun already will come back with the address from before.
    const before = location.hash;
    // The last field tells it from a link to the same code.
    history.replaceState(null, '', `${toFragment(state.form)}&own`);
    rememberTab({ state, addresses: [before, location.hash] });
  }, ADDRESS_DELAY_MS);
  $('from-link').hidden = !state.isFromLink;
  drawList();
  drawFreshness();
  drawClickHint(addClick);
}

/** Makes `next` the state, and saves its code as a draft. Blank code never overwrites one. */
function keep(next) {
  if (next.form.code.trim() === '') return setState({ ...next, draft: undefined });
  const draft = saveDraft(next.draft, next.form, next.isFromLink);
  $('unsaved').hidden = draft !== undefined;
  return setState({ ...next, draft: draft ?? next.draft });
}

function pushUndo() {
  if (state.form) undos.push(state);
  undos.splice(0, undos.length - MOST_UNDOS);
  redos.length = 0;
  typing = null;
}

/** Puts other code in the editor, with its own options. */
function load(next) {
  pushUndo();
  chosenOptions.clear();
  fillForm(next.form);
  $('options-reset').hidden = true;
  $('editor').scrollTop = 0;
  clearResult();
  setState({ selection: [0, 0], ...next, form: readForm() });
}

function pick(value) {
  if (Object.hasOwn(PUZZLES, value)) return load({ puzzle: value, form: puzzleForm(value) });
  const draft = openDraft(value);
  return draft ? load({ draft: value, form: draft.form, isFromLink: draft.isFromLink }) : drawList();
}

/** Opening a link fills the form, and never runs it. */
function followAddress() {
  const form = fromFragment(location.hash);
  if (form) load({ form, isFromLink: true });
}

/** Whether an edit has left less than a third of the code. Then what follows is other code. */
function isReplacement(before, after) {
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === after[head]) head += 1;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  return before.trim() !== '' && (after.trim() === '' || 3 * (head + tail) < before.length);
}

/** Sets options back to the plain ones for the code, but for those that the user has just chosen. */
function resetOptions(names) {
  const [form, plain] = [readForm(), plainOptions($('code').value)];
  const stale = names.filter((name) => !chosenOptions.has(name) && form[name] !== plain[name]);
  fillForm(Object.fromEntries(stale.map((name) => [name, plain[name]])));
  return stale.length > 0;
}

function noteEdit(kind) {
  const [before, after] = [state.form.code, $('code').value];
  if (before === after) return;
  const isReplaced = isReplacement(before, after);
  const goesOn = typing?.kind === kind && Date.now() - typing.time < TYPING_PAUSE_MS && typing.caret === state.selection[1];
  if (isReplaced || !goesOn) pushUndo();
  typing = /^(insert(Composition)?Text|deleteContent)/.test(kind) ? { kind, time: Date.now(), caret: selection()[1] } : null;
  if (isReplaced) $('options-reset').hidden = !resetOptions(OPTIONS);
  else if (isHtml(after) && !isHtml(before)) resetOptions(['profile']);
  keep({ ...(isReplaced ? {} : state), puzzle: undefined, form: readForm(), selection: selection() });
}

function noteOption(name) {
  chosenOptions.add(name);
  $('options-reset').hidden = true;
  (state.draft ? keep : setState)({ ...state, form: readForm() });
}

function addClick(selector) {
  fillForm({ clicks: selector });
  noteOption('clicks');
  $('run').focus();
}

/** Undoes or redoes. */
function travel(from, to) {
  if (from.length === 0) return;
  to.push(state);
  const next = from.pop();
  typing = null;
  fillForm(next.form);
  $('code').setSelectionRange(...next.selection);
  $('options-reset').hidden = true;
  (next.draft ? keep : setState)(next);
  showCaret();
}

function pressInEditor(event) {
  const { key, ctrlKey, metaKey, altKey, shiftKey } = event;
  const command = (ctrlKey || metaKey) && !altKey ? key.toLowerCase() : '';
  state = { ...state, selection: selection() };
  if (command === 'y' || (command === 'z' && shiftKey)) {
    travel(redos, undos);
  } else if (command === 'z') {
    travel(undos, redos);
  } else if (indentByKey(event)) {
    noteEdit('indent');
    showCaret();
  } else {
    return;
  }
  event.preventDefault();
}

function beforeInput(event) {
  state = { ...state, selection: selection() };
  // These come from the browser's menus.
  const stacks = { historyUndo: [undos, redos], historyRedo: [redos, undos] }[event.inputType];
  if (!stacks) return;
  event.preventDefault();
  travel(...stacks);
}

function start(view) {
  typing = null;
  chosenOptions.clear();
  $('options-reset').hidden = true;
  if (state.isFromLink) (state.draft ? keep : setState)({ ...state, isFromLink: false });
  run(view);
}

async function copyLink() {
  const link = `${location.origin}/${toFragment(readForm())}`;
  try {
    await navigator.clipboard.writeText(link);
    $('status').textContent = 'The link is copied. It carries the code, and not your secret.';
  } catch {
    $('status').textContent = `Copy this link: ${link}`;
  }
}

/** A link comes first, unless it is only this tab's own address, which lags behind its typing. */
function openFirst() {
  const memory = tabMemory();
  if (fromFragment(location.hash) && !memory?.addresses.includes(location.hash)) return followAddress();
  if (!memory) return pick(allDrafts()[0]?.id ?? FIRST_PUZZLE);
  const { draft, form } = memory.state;
  load(memory.state);
  // Another tab has changed or deleted the draft, so this code needs one of its own.
  return draft && openDraft(draft)?.form.code !== form.code && keep({ ...state, draft: undefined });
}

for (const name of Object.keys(PUZZLES)) element($('puzzle-names'), 'option', '', name.replace(/\.js$/, '')).value = name;
for (const name of ['steps', 'profiles', 'orders']) $(`show-${name}`).onclick = () => start(name);
for (const name of OPTIONS) $(name)[name === 'profile' ? 'onchange' : 'oninput'] = () => noteOption(name);
$('puzzle').onchange = () => pick($('puzzle').value);
$('delete').onclick = () => {
  deleteDraft(state.draft);
  load({ form: { code: '', ...plainOptions('') } });
  $('code').focus();
};
$('code').oninput = (event) => noteEdit(event.inputType);
$('code').onbeforeinput = beforeInput;
$('code').onkeydown = pressInEditor;
$('run').onclick = () => start();
$('link').onclick = copyLink;
$('save').onclick = saveTrace;
$('widen').onclick = () => {
  $('widen').textContent = document.body.classList.toggle('wide') ? 'Show editor' : 'Hide editor';
};
document.onkeydown = (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) start();
};
window.onhashchange = followAddress;
window.onstorage = drawList;
window.onbeforeunload = (event) => {
  if (!$('unsaved').hidden) event.preventDefault();
};

openFirst();
