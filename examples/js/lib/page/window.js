// The page's globals: `window`, `document`, frames, messages, and what becomes of an error.
import { structuredClone } from '../channel.js';
import { expectFunction, refuseProperties } from '../errors.js';
import { inspect } from '../inspect.js';
import { native } from '../native.js';
import { guarded, pageHandlers, printer, process, schedule, uncaught } from '../process.js';
import { report } from '../report.js';
import { EventTarget, MessageEvent, PARENT, defineHandler, eventClass, eventSteps, queueTask } from '../target.js';
import { asStep, entering } from '../trace.js';
import { EVENT_TYPES, Element, MouseEvent } from './element.js';
import { MutationObserver } from './mutations.js';
import { Comment, DocumentFragment, Node, ParentNode, Text } from './nodes.js';

const ErrorEvent = eventClass('ErrorEvent', { message: '', filename: '', lineno: 0, colno: 0, error: undefined });
const PromiseRejectionEvent = eventClass('PromiseRejectionEvent', { promise: undefined, reason: undefined });
const KeyboardEvent = eventClass('KeyboardEvent', { key: '', code: '' });

class Document extends ParentNode {
  nodeType = Node.DOCUMENT_NODE;
  nodeName = '#document';
  readyState = 'loading';

  get documentElement() {
    return this.firstElementChild;
  }

  get head() {
    return this.querySelector('html > head');
  }

  get body() {
    return this.documentElement?.children.find((child) => child.localName === 'body') ?? null;
  }

  get title() {
    return this.querySelector('title')?.textContent.trim() ?? '';
  }

  set title(text) {
    (this.querySelector('title') ?? this.head.appendChild(new Element('title'))).textContent = text;
  }

  createElement(tag) {
    return new Element(tag);
  }

  createTextNode(text) {
    return new Text(text);
  }

  createComment(text) {
    return new Comment(text);
  }

  createDocumentFragment() {
    return new DocumentFragment();
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    return '#document';
  }
}
for (const type of [...EVENT_TYPES, 'readystatechange']) defineHandler(Document.prototype, type);
refuseProperties(Document.prototype, 'document', ['cookie']);

class Window extends EventTarget {
  [PARENT]() {
    return null;
  }
}
for (const type of [...EVENT_TYPES, 'message', 'pageshow', 'unhandledrejection', 'rejectionhandled']) {
  defineHandler(Window.prototype, type);
}
defineHandler(Window.prototype, 'error', {
  // Unlike every other handler, it takes the event's fields, and returns true to cancel it.
  call: (handler, window, event) => {
    const { message, filename, lineno, colno, error } = event;
    if (entering(handler).call(window, message, filename, lineno, colno, error) === true) event.preventDefault();
  },
});

export const document = new Document();

let lastFrameId = 0;

function requestAnimationFrame(callback) {
  expectFunction(callback);
  schedule('requestAnimationFrame', (time) => entering(callback)(time), (call) => native.requestFrame(++lastFrameId, call));
  return lastFrameId;
}

function cancelAnimationFrame(id) {
  asStep('cancelAnimationFrame', () => native.cancelFrame(id >>> 0));
}

function postMessage(message) {
  const event = new MessageEvent('message', { data: structuredClone(message), origin: 'null', source: globalThis });
  asStep('postMessage', (place) => queueTask('postMessage', eventSteps(globalThis, event, place), place));
}

const print = printer(1, 'alert');

Object.setPrototypeOf(globalThis, Window.prototype);
Object.assign(globalThis, {
  window: globalThis,
  self: globalThis,
  document,
  alert: (message = '') => print(`${String(message)}\n`),
  postMessage,
  requestAnimationFrame,
  cancelAnimationFrame,
  reportError: (error) => void uncaught(error),
});
Object.assign(globalThis, { Node, Element, HTMLElement: Element, Text, DocumentFragment, MutationObserver });
Object.assign(globalThis, { ErrorEvent, KeyboardEvent, MouseEvent, PointerEvent: MouseEvent, PromiseRejectionEvent });

/** The page goes on, but the exit code still tells of the failure. */
function reportToConsole(error, place, isRejection) {
  report(error, place, { endsRun: false, isRejection, prefix: isRejection ? 'Uncaught (in promise) ' : 'Uncaught ' });
  process.exitCode = 1;
}

let isReportingError = false;

function onError(error, place) {
  const message = `Uncaught ${error instanceof Error ? error : inspect(error)}`;
  const event = new ErrorEvent('error', { cancelable: true, message, filename: place?.[0], lineno: place?.[1], error });
  // An error in an error listener goes straight to the console.
  if (!isReportingError) {
    isReportingError = true;
    globalThis.dispatchEvent(event);
    isReportingError = false;
  }
  if (!event.defaultPrevented) reportToConsole(error, place, false);
}

/** The rejected promises whose task has yet to run. A handler that comes before it is in time. */
const aboutToBeReported = new Set();

function* rejectionSteps(reason, promise, place) {
  if (!aboutToBeReported.delete(promise)) return;
  const event = new PromiseRejectionEvent('unhandledrejection', { cancelable: true, promise, reason });
  yield* eventSteps(globalThis, event);
  if (event.defaultPrevented) return;
  yield guarded('unhandled rejection', () => reportToConsole(reason, place, true), place);
}

/** From now on an error ends only its own task. */
export function surviveErrors() {
  Object.assign(pageHandlers, {
    error: onError,
    rejection(reason, promise, place) {
      aboutToBeReported.add(promise);
      queueTask('unhandledrejection', rejectionSteps(reason, promise, place), place);
    },
    lateHandler(reason, promise) {
      if (aboutToBeReported.delete(promise)) return;
      const event = new PromiseRejectionEvent('rejectionhandled', { promise, reason });
      queueTask('rejectionhandled', eventSteps(globalThis, event));
    },
  });
}
