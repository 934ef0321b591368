// `document` and `MutationObserver`, on phaseloop's `browser` module. It is not a DOM.
import { expectFunction } from './errors.js';
import { native } from './native.js';
import { guarded } from './process.js';
import { ADDED, EventTarget, defineHandler } from './target.js';
import { noteCall } from './trace.js';

/** By the numbers that the host knows them by. */
const elements = [];
const idOf = (element) => elements.indexOf(element);

class Element extends EventTarget {
  #parent;
  #isClicking = false;

  constructor(parent, className = '') {
    super();
    this.#parent = parent;
    this.className = className;
    elements[native.newElement(parent && idOf(parent))] = this;
  }

  get parentNode() {
    return this.#parent ?? null;
  }

  contains(other) {
    return Boolean(other) && (other === this || this.contains(other.parentNode));
  }

  querySelector(selector) {
    return elements.find((each) => `.${each.className}` === selector && this.contains(each.parentNode)) ?? null;
  }

  getAttribute(name) {
    return native.attribute(idOf(this), String(name)) ?? null;
  }

  setAttribute(name, value) {
    noteCall('setAttribute');
    native.setAttribute(idOf(this), String(name), String(value).toWellFormed());
  }

  click() {
    // As in HTML, a listener cannot click the element that a script is clicking already.
    if (this.#isClicking) return;
    this.#isClicking = true;
    try {
      native.dispatch(idOf(this), 'click');
    } finally {
      this.#isClicking = false;
    }
  }

  [ADDED](type, call, captures) {
    const listener = guarded(`${type} listener`, call);
    native.listen(idOf(this), String(type), captures, (target) => {
      let stop;
      listener({
        type,
        target: elements[target],
        currentTarget: this,
        preventDefault() {},
        stopPropagation: () => void (stop ??= 'after this element'),
        stopImmediatePropagation: () => void (stop = 'now'),
      });
      return stop;
    });
  }
}
defineHandler(Element, 'click');

export class MutationObserver {
  #id;
  /** Each observed element's options. */
  #options = new Map();

  constructor(callback) {
    expectFunction(callback);
    this.#id = native.newObserver(guarded('MutationObserver', (writes) => {
      const records = this.#records(writes);
      if (records.length > 0) callback.call(this, records, this);
    }));
  }

  #records(writes) {
    return writes.flatMap(([id, attributeName, before]) => {
      const target = elements[id];
      const { attributeFilter, attributeOldValue } = this.#options.get(target);
      if (attributeFilter?.includes(attributeName) === false) return [];
      return [{ type: 'attributes', target, attributeName, oldValue: attributeOldValue ? (before ?? null) : null }];
    });
  }

  observe(target, options = {}) {
    if (!(target instanceof Element)) throw new TypeError('MutationObserver.observe needs an element');
    // Attributes are all that can change on this page.
    if (!(options.attributes ?? options.attributeFilter ?? options.attributeOldValue)) return;
    for (const element of options.subtree ? elements.filter((each) => target.contains(each)) : [target]) {
      this.#options.set(element, options);
      native.observe(this.#id, idOf(element));
    }
  }

  takeRecords() {
    return this.#records(native.takeRecords(this.#id));
  }

  disconnect() {
    native.disconnect(this.#id);
  }
}

/** A document whose body holds one element for each class, each inside the one before. */
export function buildPage(classes) {
  const document = new Element();
  document.body = new Element(document);
  document.createElement = () => new Element();
  classes.reduce((parent, className) => new Element(parent, className), document.body);
  return document;
}

export function clickAsUser(element) {
  native.labelNext(`user clicks .${element.className}`);
  native.dispatchFromUser(idOf(element), 'click');
}
