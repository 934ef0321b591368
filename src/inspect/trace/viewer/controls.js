// The buttons, the keys and the address.
/* global $, about, sources, ending, steps, LANES, buildRing, draw, stepAtPixel, placeOf */

const KEYS = { Home: 'first', ArrowLeft: 'back', PageUp: 'back', ' ': 'play', ArrowRight: 'next', PageDown: 'next', End: 'last' };
/** Browsers refuse a page that changes its address many times a second. */
const ADDRESS_DELAY_MS = 150;
const PROFILES = { Node: 'node', PhaseBoundary: 'phase-boundary', Browser: 'browser' };

let current = 1;
let player = null;
let addressTimer = null;

function show(step) {
  current = Math.max(1, Math.min(step, steps.length));
  $('count').textContent = `step ${current} of ${steps.length}`;
  $('scrub').value = current;
  $('first').ariaDisabled = $('back').ariaDisabled = current === 1;
  $('last').ariaDisabled = $('next').ariaDisabled = $('skip').ariaDisabled = current === steps.length;
  draw(current);
}

/** Replaces the address, so that Back leaves the page. A page inside a frame has none of its own. */
function updateAddress() {
  if (window !== top || addressTimer !== null || location.hash === `#${current}`) return;
  history.replaceState(null, '', `#${current}`);
  addressTimer = setTimeout(() => {
    addressTimer = null;
    updateAddress();
  }, ADDRESS_DELAY_MS);
}

function pause() {
  clearInterval(player);
  player = null;
  $('play').textContent = 'Play';
}

function go(step) {
  pause();
  show(step);
  updateAddress();
}

function followAddress() {
  pause();
  // A script that failed before it did anything, as with a syntax error, opens at its error.
  show(Number.parseInt(location.hash.slice(1), 10) || (steps.length === 2 && steps[1].call?.isError ? 2 : 1));
}

function togglePlay() {
  if (player !== null) return pause();
  if (current === steps.length) go(1);
  $('play').textContent = 'Pause';
  // Slow enough to follow a puzzle, and quicker on a long trace.
  player = setInterval(() => {
    show(current + 1);
    updateAddress();
    if (current === steps.length) pause();
  }, Math.max(50, Math.min(1200, 60_000 / steps.length)));
}

const ACTIONS = {
  first: () => go(1),
  back: () => go(current - 1),
  play: togglePlay,
  next: () => go(current + 1),
  skip: () => go(steps.findIndex((step, index) => index >= current && step.type === 'start') + 1 || steps.length),
  last: () => go(steps.length),
};

function pressKey(event) {
  const { key, target, shiftKey } = event;
  if (!KEYS[key] || event.altKey || event.ctrlKey || event.metaKey) return;
  // Space presses a focused button, and a focused panel scrolls with every key but the two arrows.
  if (key === ' ' && target.closest('button, a')) return;
  if (!key.startsWith('Arrow') && target.scrollHeight > target.clientHeight && target.matches('.scrolls')) return;
  event.preventDefault();
  if (shiftKey && key === 'ArrowRight') ACTIONS.skip();
  else if (shiftKey && key === 'ArrowLeft') go(steps.findLastIndex((step, index) => index < current - 1 && step.type === 'start') + 1);
  else ACTIONS[KEYS[key]]();
}

/** Where a finger came down on the timeline, until it has moved sideways. */
let touchStart = null;

/** A finger scrubs only once it moves sideways, since it may have come to scroll the page. */
function scrubTimeline({ type, pointerType, buttons, offsetX, clientX, clientY }) {
  const LEAST_DRAG_PX = 10;
  if (type === 'pointerdown') touchStart = pointerType === 'mouse' ? null : { x: clientX, y: clientY };
  if (touchStart && Math.abs(clientX - touchStart.x) > LEAST_DRAG_PX + Math.abs(clientY - touchStart.y)) touchStart = null;
  if (buttons === 1 && !touchStart) go(stepAtPixel(offsetX));
}

function start() {
  for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = action;
  document.onkeydown = pressKey;
  $('scrub').max = steps.length;
  $('scrub').oninput = () => go($('scrub').valueAsNumber);
  $('timeline').onpointerdown = $('timeline').onpointermove = scrubTimeline;
  $('timeline').onclick = (event) => go(stepAtPixel(event.offsetX));
  $('failure').onclick = ACTIONS.last;
  // A button that the mouse has pressed gives up the focus, or Space would press it again and not play.
  document.onclick = ({ detail, target }) => {
    if (detail > 0) target.closest('button')?.blur();
  };
  window.onresize = matchMedia('(prefers-color-scheme: dark)').onchange = () => show(current);
  window.onhashchange = followAddress;

  const hasCalls = steps.some((step) => step.call || step.frames);
  $('stack-panel').hidden = $('skip').hidden = !hasCalls;
  document.querySelector('main').classList.toggle('stackless', !hasCalls);
  document.querySelector('main').classList.toggle('sourceless', sources.size === 0);
  $('timeline').style.setProperty('--lanes', LANES.length);
  buildRing();
  followAddress();
}

const subject = steps[0]?.callback.origin.file ?? sources.keys().next().value;
document.title = [subject, `${PROFILES[about.profile]} profile`, 'phaseloop trace'].filter(Boolean).join(' · ');
$('dropped').hidden = about.dropped === 0;
$('dropped').textContent = `The recorder was full, and dropped ${about.dropped} later events.`;
$('failure').hidden = !ending?.isError;
if (ending?.isError) $('failure').textContent = `The run ended${ending.line ? ` at ${placeOf(ending)}` : ''}: ${ending.title}`;
if (steps.length > 0) {
  start();
} else {
  $('why').textContent = 'No callback was recorded.';
  document.querySelector('main').hidden = document.querySelector('footer').hidden = true;
}
