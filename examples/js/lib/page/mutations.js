// `MutationObserver`. One microtask calls all the observers that have records, in order of creation.
import { expectFunction } from '../errors.js';
import { native } from '../native.js';
import { guarded, uncaught } from '../process.js';
import { asStep, entering } from '../trace.js';

/** For each observed node, its observers' options by their state. */
const registrations = new WeakMap();
/** The states of the observers that have records. While there are any, the microtask is queued. */
let pending = new Set();
let observerCount = 0;

export class MutationObserver {
  #state;

  constructor(callback) {
    expectFunction(callback);
    const call = (records) => entering(callback).call(this, records, this);
    this.#state = { number: ++observerCount, call, records: [], nodes: new Set() };
  }

  observe(target, { ...options } = {}) {
    if (!target?.nodeType) throw new TypeError("MutationObserver.observe: parameter 1 is not of type 'Node'");
    options.attributes ??= 'attributeFilter' in options || 'attributeOldValue' in options;
    options.characterData ??= 'characterDataOldValue' in options;
    if (!(options.attributes || options.childList || options.characterData)) {
      throw new TypeError("MutationObserver.observe: one of 'attributes', 'characterData' and 'childList' must be true");
    }
    if (!registrations.has(target)) registrations.set(target, new Map());
    registrations.get(target).set(this.#state, options);
    this.#state.nodes.add(target);
  }

  takeRecords() {
    return this.#state.records.splice(0);
  }

  disconnect() {
    for (const node of this.#state.nodes) registrations.get(node).delete(this.#state);
    this.#state.nodes.clear();
    this.takeRecords();
  }
}

function notify() {
  const states = [...pending].sort((a, b) => a.number - b.number);
  pending = new Set();
  for (const { call, records } of states) {
    try {
      if (records.length > 0) call(records.splice(0));
    } catch (error) {
      uncaught(error);
    }
  }
}

const queueNotice = (place) => native.queueJob(guarded('MutationObserver', notify, place));

/** `type` is 'attributes', 'characterData' or 'childList', which are also the names of the options. */
export function recordMutation(type, target, { attributeName = null, oldValue = null, addedNodes = [], removedNodes = [] }) {
  if (observerCount === 0) return;
  const wantsOldValue = new Map();
  for (let node = target; node; node = node.parentNode) {
    for (const [state, options] of registrations.get(node) ?? []) {
      const isFiltered = type === 'attributes' && options.attributeFilter?.includes(attributeName) === false;
      if (!options[type] || isFiltered || (node !== target && !options.subtree)) continue;
      const wants = type === 'attributes' ? options.attributeOldValue : options.characterDataOldValue;
      wantsOldValue.set(state, wants || wantsOldValue.get(state));
    }
  }
  for (const [state, wants] of wantsOldValue) {
    state.records.push({ type, target, addedNodes, removedNodes, attributeName, oldValue: wants ? oldValue : null });
    if (pending.size === 0) asStep('change the page', queueNotice, 'This changes the page, so a microtask is queued to tell its observers.');
    pending.add(state);
  }
}
