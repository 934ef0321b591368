// Loading a page: it is built, its scripts run, and its load events fire. Each script and each
// listener is a step, with a microtask checkpoint after it. The loop does not turn until the end.
import { unsupported } from '../errors.js';
import { mainScript, read, runInlineModule, runModule } from '../modules.js';
import { native } from '../native.js';
import { guarded } from '../process.js';
import { Event, eventSteps, queueTask } from '../target.js';
import { timers } from '../timers.js';
import { hideRunning } from '../trace.js';
import { Element, inlineHandler, newClick, nodeFrom } from './element.js';
import { appendParsed } from './nodes.js';
import { document, surviveErrors } from './window.js';

/** The page of a script that has no HTML: one element for each of `--page`, each inside the last. */
function buildPage() {
  const html = document.appendChild(new Element('html'));
  html.append(new Element('head'), new Element('body'));
  native.page.reduce((parent, selector) => {
    const element = parent.appendChild(new Element(selector.match(/^[^.#]+/) ?? 'div'));
    for (const mark of selector.match(/[.#][^.#]+/g) ?? []) {
      if (mark.startsWith('#')) element.id = mark.slice(1);
      else element.classList.add(mark.slice(1));
    }
    return element;
  }, document.body);
}

function fileOf(src) {
  if (/^(\w+:)?\/\//.test(src)) throw unsupported(`a script from the network: ${src}`);
  const file = native.findFile(native.file, src.replace(/^\/|[?#].*/g, ''));
  if (!file) throw new Error(`Cannot load the script '${src}': there is no such file beside the page`);
  return file;
}

/** `line` is where the script's code begins in the page. */
function scriptStep(script, line) {
  const isModule = script.type === 'module';
  return guarded(isModule ? 'module' : 'script', () => {
    const file = script.hasAttribute('src') && fileOf(script.src);
    const code = file ? read(file).source : '\n'.repeat(line - 1) + script.textContent;
    if (!isModule) native.evaluateScript(file || native.file, code);
    else if (file) runModule(file);
    else runInlineModule(code);
  }, line);
}

/** Gives a function that finds the line of each script in turn. The parser keeps no positions. */
function lineFinder(source) {
  const tags = source.matchAll(/<!--[^]*?-->|(<script\b(?:"[^"]*"|'[^']*'|[^>])*>)([^]*?)(?:<\/script|$)/gi);
  const scripts = [...tags].filter(([, startTag]) => startTag);
  return (script) => {
    const found = scripts.splice(0, scripts.findIndex(([, , code]) => code === script.textContent) + 1).at(-1);
    return found ? source.slice(0, found.index + found[1].length).split('\n').length : 1;
  };
}

const isJavaScript = (script) => /^(|module|(text|application)\/(java|ecma)script)$/i.test(script.type.trim());

/** A script runs as soon as the parser has passed it, so it cannot see what comes after it. */
function* parsingSteps(deferred) {
  const source = read(native.file).source.replace(/\r\n?/g, '\n');
  const [parsed, nodes, lineOf] = [native.parseDocument(source), [], lineFinder(source)];
  for (const [index, each] of parsed.entries()) {
    const [parentIndex, name, , attributes] = each;
    const [node, parent] = [nodeFrom(each), nodes[parentIndex] ?? document];
    nodes.push(node);
    if (name !== '#document-fragment') appendParsed(parent, node);
    // Some handlers of `<body>` are the window's.
    for (const [attribute, code] of name === 'body' ? attributes : []) {
      if (/^on(load|error|message|pageshow)$/.test(attribute)) globalThis[attribute] = inlineHandler(attribute, code);
    }
    const isEmpty = parsed[index + 1]?.[0] !== index;
    const script = [parent, isEmpty && node].find((it) => it.localName === 'script');
    if (!script?.isConnected || !isJavaScript(script) || script.hasAttribute('nomodule')) continue;
    const waits = script.type === 'module' || (script.hasAttribute('src') && script.matches('[defer], [async]'));
    if (waits) deferred.push([script, lineOf(script)]);
    else yield scriptStep(script, lineOf(script));
  }
}

function* readyStateSteps(state) {
  document.readyState = state;
  yield* eventSteps(document, new Event('readystatechange'));
}

export function* loadingSteps(isHtml) {
  const deferred = [];
  if (isHtml || native.isBrowser) surviveErrors();
  if (isHtml) {
    // A page's timers are known by numbers.
    for (const name of ['setTimeout', 'setInterval']) globalThis[name] = (...args) => Number(timers[name](...args));
    yield* parsingSteps(deferred);
  } else {
    buildPage();
    yield mainScript();
  }
  yield* readyStateSteps('interactive');
  for (const [script, line] of deferred) yield scriptStep(script, line);
  yield* eventSteps(document, new Event('DOMContentLoaded', { bubbles: true }));
  yield* readyStateSteps('complete');
  yield* eventSteps(globalThis, new Event('load'));
  yield* eventSteps(globalThis, new Event('pageshow'));
}

export function clickAsUser(selector) {
  const element = document.querySelector(selector);
  if (!element) throw new Error(`cannot click ${selector}: nothing on the page matches it`);
  hideRunning();
  queueTask(`user clicks ${selector}`, element.disabled ? [].values() : eventSteps(element, newClick()));
}
