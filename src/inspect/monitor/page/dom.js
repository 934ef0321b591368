// Making and updating the page's nodes. A label may be a stranger's text, so no text is parsed as HTML.
/* exported byId, make, code, update, duration, count, plural, clockTime */

const byId = (id) => document.getElementById(id);

const SVG_TAGS = new Set(['rect', 'circle', 'line', 'polyline', 'text']);

/** Children may be nodes, strings or nested lists. Those that are null, false or empty are left out. */
function make(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

/** A path or a name. One that is too long for a phone may break between its parts. */
function code(text) {
  const parts = text.length > 34 ? text.split(/(?<=\/|::)/) : [text];
  return make('code', {}, parts.map((part, index) => [index > 0 && make('wbr'), part]));
}

/**
 * Gives `parent` these children, but keeps each node that it already has for one: by `data-key`, or
 * else by position. Replacing or moving a node would clear the selection in it, and take its focus.
 */
function update(parent, ...children) {
  const keyOf = (node, index) => `${node.nodeName} ${node.dataset?.key ?? index}`;
  const present = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  const nodes = [...make('div', {}, children).childNodes].map((fresh, index) => {
    const kept = present.get(keyOf(fresh, index));
    present.delete(keyOf(fresh, index));
    return kept ? copyInto(kept, fresh) : fresh;
  });
  const wanted = new Set(nodes);
  [...parent.childNodes].filter((node) => !wanted.has(node)).forEach((node) => node.remove());

  // The others are arranged round the node that is in use.
  const selection = getSelection();
  const isInUse = (node) => node.contains(selection.anchorNode) || node.contains(document.activeElement);
  const fixed = Math.max(0, nodes.findIndex(isInUse));
  if (nodes.length > 0 && nodes[fixed].parentNode !== parent) parent.prepend(nodes[fixed]);
  for (let at = fixed + 1; at < nodes.length; at++) {
    if (nodes[at - 1].nextSibling !== nodes[at]) nodes[at - 1].after(nodes[at]);
  }
  for (let at = fixed - 1; at >= 0; at--) {
    if (nodes[at + 1].previousSibling !== nodes[at]) nodes[at + 1].before(nodes[at]);
  }
}

function copyInto(kept, fresh) {
  if (kept.nodeType === Node.TEXT_NODE) {
    if (kept.data !== fresh.data) kept.data = fresh.data;
    return kept;
  }
  // `open` is the reader's doing.
  kept.getAttributeNames().filter((name) => name !== 'open' && !fresh.hasAttribute(name)).forEach((name) => kept.removeAttribute(name));
  for (const { name, value } of fresh.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  update(kept, [...fresh.childNodes]);
  return kept;
}

function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)}\u00a0ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)}\u00a0s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)}\u00a0min` : `${Math.round(ms / 3_600_000)}\u00a0h`;
}

const count = (number) => number.toLocaleString('en');
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
const clockTime = (unixMs) => new Date(unixMs).toLocaleTimeString('en-GB');
