// The tree of the page. Every change to it goes through `replaceRange`, which tells the observers.
/* global DOMException */
import { EventTarget, PARENT } from '../target.js';
import { recordMutation } from './mutations.js';
import { matcher } from './selectors.js';

const NODE_TYPES = { ELEMENT_NODE: 1, TEXT_NODE: 3, COMMENT_NODE: 8, DOCUMENT_NODE: 9, DOCUMENT_FRAGMENT_NODE: 11 };
const { ELEMENT_NODE, TEXT_NODE, COMMENT_NODE, DOCUMENT_NODE, DOCUMENT_FRAGMENT_NODE } = NODE_TYPES;

/** A node's method that is called before a script gives it a parent. */
export const INSERTING = Symbol('inserting');

const isElement = (node) => node.nodeType === ELEMENT_NODE;

/** Adds a node as the HTML parser does. */
export let appendParsed;

export class Node extends EventTarget {
  #parent = null;
  #children = [];

  static {
    appendParsed = (parent, node) => parent.#replaceRange(parent.#children.length, 0, [node]);
  }

  get parentNode() {
    return this.#parent;
  }

  get parentElement() {
    return this.#parent && isElement(this.#parent) ? this.#parent : null;
  }

  get childNodes() {
    return [...this.#children];
  }

  get firstChild() {
    return this.#children[0] ?? null;
  }

  get lastChild() {
    return this.#children.at(-1) ?? null;
  }

  get nextSibling() {
    return this.#parent?.#children[this.#index() + 1] ?? null;
  }

  get previousSibling() {
    return this.#parent?.#children[this.#index() - 1] ?? null;
  }

  get isConnected() {
    return [...this.#lineage()].at(-1).nodeType === DOCUMENT_NODE;
  }

  get textContent() {
    return [...descendantsOf(this)].filter((node) => node.nodeType === TEXT_NODE).map((node) => node.data).join('');
  }

  set textContent(text) {
    this.replaceChildren(...(String(text ?? '') === '' ? [] : [String(text)]));
  }

  [PARENT]() {
    return this.nodeType === DOCUMENT_NODE ? globalThis : this.#parent;
  }

  #index() {
    return this.#parent.#children.lastIndexOf(this);
  }

  /** This node and its ancestors. */
  *#lineage() {
    for (let node = this; node; node = node.#parent) yield node;
  }

  #replaceRange(start, count, addedNodes) {
    const removedNodes = this.#children.splice(start, count);
    const after = this.#children.splice(start);
    for (const node of [...addedNodes, ...after]) this.#children.push(node);
    for (const node of removedNodes) node.#parent = null;
    for (const node of addedNodes) node.#parent = this;
    if (addedNodes.length + removedNodes.length > 0) recordMutation('childList', this, { addedNodes, removedNodes });
  }

  /** Turns texts and fragments into nodes, and takes each from the parent that it has. */
  #adopt(items) {
    return items.flatMap((item) => {
      const node = item instanceof Node ? item : new Text(item);
      if (node === this || (node.firstChild && node.contains(this))) {
        throw new DOMException('The new child contains the parent.', 'HierarchyRequestError');
      }
      const nodes = node.nodeType === DOCUMENT_FRAGMENT_NODE ? node.childNodes : [node];
      for (const each of nodes) each[INSERTING]?.();
      if (node.nodeType === DOCUMENT_FRAGMENT_NODE) node.replaceChildren();
      else node.remove();
      return nodes;
    });
  }

  #insert(items, next) {
    const nodes = this.#adopt(items);
    this.#replaceRange(next?.#parent === this ? next.#index() : this.#children.length, 0, nodes);
  }

  #expectChild(node) {
    if (node?.parentNode !== this) throw new DOMException('The node is not a child of this node.', 'NotFoundError');
  }

  contains(other) {
    return other instanceof Node && other.#lineage().some((node) => node === this);
  }

  hasChildNodes() {
    return this.#children.length > 0;
  }

  insertBefore(node, next) {
    if (!(node instanceof Node)) throw new TypeError("parameter 1 is not of type 'Node'");
    if (next) this.#expectChild(next);
    this.#insert([node], next);
    return node;
  }

  appendChild(node) {
    return this.insertBefore(node, null);
  }

  removeChild(node) {
    this.#expectChild(node);
    node.remove();
    return node;
  }

  replaceChild(node, old) {
    this.#expectChild(old);
    old.replaceWith(node);
    return old;
  }

  append(...items) {
    this.#insert(items, null);
  }

  prepend(...items) {
    const nodes = this.#adopt(items);
    this.#replaceRange(0, 0, nodes);
  }

  before(...items) {
    this.#parent?.#insert(items, this);
  }

  after(...items) {
    this.#parent?.#insert(items, this.nextSibling);
  }

  replaceWith(...items) {
    const nodes = this.#parent?.#adopt(items);
    this.#parent?.#replaceRange(this.#index(), 1, nodes);
  }

  replaceChildren(...items) {
    const nodes = this.#adopt(items);
    this.#replaceRange(0, this.#children.length, nodes);
  }

  remove() {
    this.#parent?.#replaceRange(this.#index(), 1, []);
  }
}
Object.assign(Node, NODE_TYPES);

/** The nodes inside `root`, in document order. */
export function* descendantsOf(root) {
  const unvisited = root.childNodes.reverse();
  while (unvisited.length > 0) {
    const node = unvisited.pop();
    yield node;
    for (const child of node.childNodes.reverse()) unvisited.push(child);
  }
}

/** A node that may hold elements. */
export class ParentNode extends Node {
  get children() {
    return this.childNodes.filter(isElement);
  }

  get childElementCount() {
    return this.children.length;
  }

  get firstElementChild() {
    return this.children[0] ?? null;
  }

  get lastElementChild() {
    return this.children.at(-1) ?? null;
  }

  #find(test) {
    return descendantsOf(this).filter(isElement).filter(test);
  }

  querySelector(selector) {
    return this.#find(matcher(selector)).next().value ?? null;
  }

  querySelectorAll(selector) {
    return [...this.#find(matcher(selector))];
  }

  getElementById(id) {
    return this.#find((element) => element.id === String(id)).next().value ?? null;
  }

  getElementsByTagName(tag) {
    return this.querySelectorAll(tag);
  }

  getElementsByClassName(names) {
    const wanted = String(names).trim().split(/\s+/);
    return [...this.#find((element) => wanted.every((name) => element.classList.contains(name)))];
  }
}

export class DocumentFragment extends ParentNode {
  nodeType = DOCUMENT_FRAGMENT_NODE;
  nodeName = '#document-fragment';
}

class CharacterData extends Node {
  #data;

  constructor(data = '') {
    super();
    this.#data = String(data);
  }

  static {
    const accessors = {
      get() {
        return this.#data;
      },
      set(data) {
        const oldValue = this.#data;
        this.#data = String(data);
        recordMutation('characterData', this, { oldValue });
      },
    };
    Object.defineProperties(this.prototype, { data: accessors, nodeValue: accessors, textContent: accessors });
  }
}

export class Text extends CharacterData {
  nodeType = TEXT_NODE;
  nodeName = '#text';
}

export class Comment extends CharacterData {
  nodeType = COMMENT_NODE;
  nodeName = '#comment';
}
