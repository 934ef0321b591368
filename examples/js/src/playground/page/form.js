// A form is some code with its options. This file has its fields on the page, and its links.
// A script's code and output reach the page only through value and textContent.
/* exported $, element, PUZZLES, PROFILES, OPTIONS, isHtml, plainOptions, readForm, fillForm, clicksOf, puzzleForm, toFragment, fromFragment, drawClickHint */

const $ = (id) => document.getElementById(id);

function element(parent, tag, className, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

const PUZZLES = JSON.parse($('puzzles').textContent);
const PROFILES = [...$('profile').options].map((option) => option.value);
const OPTIONS = ['profile', 'page', 'clicks'];

const isHtml = (code) => /^\s*</.test(code);
const plainOptions = (code) => ({ profile: isHtml(code) ? 'browser' : 'node', page: '', clicks: '' });
const readForm = () => Object.fromEntries(['code', ...OPTIONS].map((id) => [id, $(id).value]));
/** One selector to a line, since a selector may have spaces and commas. */
const clicksOf = (form) => form.clicks.split('\n').map((line) => line.trim()).filter(Boolean);

/** Sets the fields that `form` has. */
function fillForm(form) {
  for (const id of ['code', ...OPTIONS]) {
    if (id in form && $(id).value !== form[id]) $(id).value = form[id];
  }
  $('page-options').open = Boolean($('page').value || $('clicks').value);
}

/** A puzzle's first line may give its options as a command line would. Here the fields show them. */
function puzzleForm(name) {
  const [line = '', flags = ''] = PUZZLES[name].match(/^\/\/ Run with:(.*)\r?\n/) ?? [];
  const values = (flag) => [...flags.matchAll(new RegExp(`--${flag} (\\S+)`, 'g'))].map(([, value]) => value);
  const [profile = 'node'] = values('profile');
  return { code: PUZZLES[name].slice(line.length), profile, page: values('page').join('/'), clicks: values('click').join('\n') };
}

// Users keep links, so what a field of one means never changes. A link has `code`, `profile`, `page`
// and a `click` for each click. In place of those it may have `clicks`, which is split at spaces.

function toFragment(form) {
  const fields = [['profile', form.profile], ['page', form.page], ...clicksOf(form).map((click) => ['click', click])];
  return `#${new URLSearchParams([['code', form.code], ...fields.filter(([, value]) => value)])}`;
}

/** `null` if the fragment is no link. */
function fromFragment(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  if (!fields.has('code')) return null;
  return {
    code: fields.get('code'),
    profile: PROFILES.includes(fields.get('profile')) ? fields.get('profile') : PROFILES[0],
    page: fields.get('page') ?? '',
    clicks: [...(fields.get('clicks')?.match(/\S+/g) ?? []), ...fields.getAll('click')].join('\n'),
  };
}

/** A selector that phaseloop-js understands, and whose first match is `target`, if there is one. */
function selectorOf(target) {
  const isSimple = (name) => /^[a-z][-\w]*$/i.test(name);
  const own = (it) => (isSimple(it.id) ? `#${it.id}` : [it.localName, ...[...it.classList].filter(isSimple)].join('.'));
  const attributes = [...target.attributes].filter(({ name, value }) => isSimple(name) && !/["\\\n]/.test(value));
  const candidates = [
    own(target),
    `${own(target.parentElement)} > ${own(target)}`,
    ...attributes.map(({ name, value }) => `${target.localName}[${name}="${value}"]`),
  ];
  return candidates.find((selector) => target.ownerDocument.querySelector(selector) === target);
}

/** The page of a script is never drawn, so this says how to click it. */
function drawClickHint(addClick) {
  const MOST_BUTTONS = 6;
  const form = readForm();
  // Such a document runs no script and loads nothing.
  const page = new DOMParser().parseFromString(isHtml(form.code) ? form.code : '', 'text/html');
  const targets = [...page.body.querySelectorAll('button, [onclick], input[type=button], input[type=submit]')];
  const listens = /\bonclick\b|(['"`])click\1/.test(form.code) && !form.code.includes('.click()');
  const hasPage = isHtml(form.code) || form.profile === 'browser' || form.page !== '';
  $('click-hint').hidden = clicksOf(form).length > 0 || !(targets.length > 0 || (hasPage && listens));
  $('click-buttons').replaceChildren();
  for (const selector of targets.slice(0, MOST_BUTTONS).map(selectorOf).filter(Boolean)) {
    element($('click-buttons'), 'button', '', `Click ${selector}`).onclick = () => addClick(selector);
  }
}
