// Elements: their attributes, their HTML, and clicks. Nothing is laid out, styled or fetched.
/* global DOMException */
import { refuseProperties, unsupported } from '../errors.js';
import { native } from '../native.js';
import { ADDING, defineHandler, eventClass } from '../target.js';
import { recordMutation } from './mutations.js';
import { Comment, DocumentFragment, INSERTING, Node, ParentNode, Text, appendParsed } from './nodes.js';
import { matcher } from './selectors.js';

const words = (text) => text.split(/\s+/).filter(Boolean);

/** The events that have an `on...` property on an element, the document and the window. */
export const EVENT_TYPES = words(`click dblclick contextmenu mousedown mouseup mousemove mouseover mouseout mouseenter
  mouseleave pointerdown pointerup pointermove keydown keyup keypress input change submit focus blur scroll resize load`);

const VOID_TAGS = words('area base br col embed hr img input link meta source track wbr');

export const MouseEvent = eventClass('MouseEvent', { button: 0, clientX: 0, clientY: 0 });
export const newClick = () => new MouseEvent('click', { bubbles: true, cancelable: true, composed: true });

const hyphenated = (name) => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
const escaped = (text, marks) => text.replace(marks, (mark) => `&${{ '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot' }[mark]};`);

function htmlOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return escaped(node.data, /[&<>]/g);
  return node.nodeType === Node.COMMENT_NODE ? `<!--${node.data}-->` : node.outerHTML ?? '';
}

/** Makes a node of what the host's parser gives. */
export function nodeFrom([, name, text, attributes]) {
  const Type = { '#text': Text, '#comment': Comment, '#document-fragment': DocumentFragment }[name];
  if (Type) return new Type(text);
  const element = new Element(name);
  for (const [attribute, value] of attributes) element.setAttribute(attribute, value);
  return element;
}

function fragmentFrom(html) {
  // The parser puts all of a fragment into an `<html>`.
  const [, ...parsed] = native.parseFragment(String(html).toWellFormed());
  const nodes = [new DocumentFragment()];
  for (const each of parsed) {
    nodes.push(nodeFrom(each));
    if (each[1] !== '#document-fragment') appendParsed(nodes[each[0]], nodes.at(-1));
  }
  return nodes[0];
}

/** As in a browser, an element's id is also a global, unless that name is taken. */
function exposeById(id) {
  if (id in globalThis) return;
  Object.defineProperty(Object.getPrototypeOf(globalThis), id, {
    configurable: true,
    get: () => globalThis.document.getElementById(id) ?? undefined,
    set(value) {
      Object.defineProperty(globalThis, id, { value, writable: true, configurable: true, enumerable: true });
    },
  });
}

export class Element extends ParentNode {
  nodeType = Node.ELEMENT_NODE;
  #attributes = new Map();
  #isClicking = false;
  #value;

  constructor(tag) {
    super();
    this.localName = String(tag).toLowerCase();
    this.tagName = this.nodeName = this.localName.toUpperCase();
  }

  getAttribute(name) {
    return this.#attributes.get(String(name).toLowerCase()) ?? null;
  }

  hasAttribute(name) {
    return this.getAttribute(name) !== null;
  }

  getAttributeNames() {
    return [...this.#attributes.keys()];
  }

  setAttribute(name, value) {
    this.#write(String(name).toLowerCase(), String(value));
  }

  removeAttribute(name) {
    if (this.hasAttribute(name)) this.#write(String(name).toLowerCase(), null);
  }

  toggleAttribute(name, force = !this.hasAttribute(name)) {
    if (!force) this.removeAttribute(name);
    else if (!this.hasAttribute(name)) this.setAttribute(name, '');
    return force;
  }

  #write(attributeName, value) {
    const oldValue = this.getAttribute(attributeName);
    if (value === null) this.#attributes.delete(attributeName);
    else this.#attributes.set(attributeName, value);
    if (attributeName === 'id' && value) exposeById(value);
    if (attributeName.startsWith('on') && attributeName in this) this[attributeName] = value && inlineHandler(attributeName, value);
    recordMutation('attributes', this, { attributeName, oldValue });
  }

  get classList() {
    const names = () => words(this.className);
    const write = (all) => void (this.className = [...new Set(all)].join(' '));
    const list = {
      length: names().length,
      contains: (name) => names().includes(name),
      add: (...added) => write([...names(), ...added]),
      remove: (...removed) => write(names().filter((name) => !removed.includes(name))),
      toggle(name, force = !list.contains(name)) {
        if (force !== list.contains(name)) list[force ? 'add' : 'remove'](name);
        return force;
      },
      toString: () => this.className,
      [Symbol.iterator]: () => names().values(),
    };
    return list;
  }

  get dataset() {
    const attribute = (name) => `data-${hyphenated(String(name))}`;
    return new Proxy({}, {
      get: (_, name) => this.getAttribute(attribute(name)) ?? undefined,
      set: (_, name, value) => this.setAttribute(attribute(name), value) ?? true,
      deleteProperty: (_, name) => this.removeAttribute(attribute(name)) ?? true,
    });
  }

  /** It only keeps the `style` attribute, which observers can watch. */
  get style() {
    const text = () => this.getAttribute('style') ?? '';
    const all = () => new Map([...text().matchAll(/([-\w]+)\s*:\s*([^;]+)/g)].map(([, name, value]) => [name, value.trim()]));
    const getPropertyValue = (name) => all().get(name) ?? '';
    const setProperty = (name, value) => {
      if (getPropertyValue(name) === String(value ?? '')) return;
      const pairs = [...all().set(name, String(value ?? ''))].filter(([, each]) => each !== '');
      this.setAttribute('style', pairs.map((pair) => `${pair.join(': ')};`).join(' '));
    };
    return new Proxy({ getPropertyValue, setProperty, removeProperty: (name) => setProperty(name, '') }, {
      get: (methods, name) => methods[name] ?? (name === 'cssText' ? text() : getPropertyValue(hyphenated(String(name)))),
      set: (_, name, value) => (name === 'cssText' ? this.setAttribute('style', value) : setProperty(hyphenated(name), value)) ?? true,
    });
  }

  set style(text) {
    this.setAttribute('style', text);
  }

  get value() {
    return this.#value ?? this.getAttribute('value') ?? '';
  }

  set value(value) {
    this.#value = String(value);
  }

  get innerText() {
    return this.textContent;
  }

  set innerText(text) {
    this.textContent = text;
  }

  get innerHTML() {
    return this.childNodes.map(htmlOf).join('');
  }

  set innerHTML(html) {
    this.replaceChildren(fragmentFrom(html));
  }

  get outerHTML() {
    return VOID_TAGS.includes(this.localName) ? this.#startTag() : `${this.#startTag()}${this.innerHTML}</${this.localName}>`;
  }

  set outerHTML(html) {
    this.replaceWith(fragmentFrom(html));
  }

  #startTag() {
    const attributes = [...this.#attributes].map(([name, value]) => ` ${name}="${escaped(value, /[&"]/g)}"`);
    return `<${this.localName}${attributes.join('')}>`;
  }

  insertAdjacentHTML(where, html) {
    const method = { beforebegin: 'before', afterbegin: 'prepend', beforeend: 'append', afterend: 'after' }[where.toLowerCase()];
    if (!method) throw new DOMException(`'${where}' is not a position.`, 'SyntaxError');
    this[method](fragmentFrom(html));
  }

  matches(selector) {
    return matcher(selector)(this);
  }

  closest(selector) {
    const matches = matcher(selector);
    let element = this;
    while (element && !matches(element)) element = element.parentElement;
    return element;
  }

  click() {
    // As in HTML, a listener cannot click the element that a script is clicking already.
    if (this.#isClicking || this.disabled) return;
    this.#isClicking = true;
    try {
      this.dispatchEvent(newClick());
    } finally {
      this.#isClicking = false;
    }
  }

  [ADDING](type) {
    const isNeverLoaded = ['load', 'error'].includes(type) && ['img', 'script', 'link', 'iframe'].includes(this.localName);
    const isOfDefaultAction = type === 'submit' || (type === 'change' && ['checkbox', 'radio'].includes(this.type));
    if (isNeverLoaded || isOfDefaultAction || /^(transition|animation)(start|end)$/.test(type)) {
      throw unsupported(`the '${type}' event of <${this.localName}>`);
    }
  }

  [INSERTING]() {
    if (this.localName === 'script') throw unsupported('a <script> that a script adds to the page');
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    return this.#startTag();
  }
}

/** An attribute such as `onclick="..."`. Like a browser, it compiles the code only when it is needed. */
export const inlineHandler = (name, code) => function handler(event) {
  return Object.defineProperty(new Function('event', code), 'name', { value: name }).call(this, event);
};

function reflect(property, attribute, { isFlag }) {
  Object.defineProperty(Element.prototype, property, {
    get() {
      return isFlag ? this.hasAttribute(attribute) : this.getAttribute(attribute) ?? '';
    },
    set(value) {
      if (isFlag && !value) this.removeAttribute(attribute);
      else this.setAttribute(attribute, isFlag ? '' : value);
    },
  });
}

reflect('className', 'class', { isFlag: false });
for (const name of words('id title lang name type href src alt placeholder')) reflect(name, name, { isFlag: false });
for (const name of words('hidden disabled')) reflect(name, name, { isFlag: true });
for (const type of [...EVENT_TYPES, 'error', 'transitionend', 'animationend']) defineHandler(Element.prototype, type);
refuseProperties(Element.prototype, 'Element', words(`offsetWidth offsetHeight offsetTop offsetLeft clientWidth clientHeight
  scrollTop scrollLeft scrollWidth scrollHeight checked attributes`));
