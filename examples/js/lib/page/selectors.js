// The simple CSS selectors: tag, #id, .class and [attribute], with spaces, > and commas between them.
import { unsupported } from '../errors.js';

const TOKEN = /\s*([>,])\s*|(\s+)|([#.]?)([-\p{L}\p{N}_]+|\*)|\[\s*([-\w]+)\s*(?:=\s*(?:"([^"]*)"|'([^']*)'|([-\w]+))\s*)?\]/guy;

function testOf([, , , sigil, name, attribute, ...values]) {
  if (sigil === '#') return (element) => element.id === name;
  if (sigil === '.') return (element) => element.classList.contains(name);
  if (name) return (element) => name === '*' || element.localName === name.toLowerCase();
  const value = values.find((each) => each !== undefined);
  return (element) => element.hasAttribute(attribute) && (value === undefined || element.getAttribute(attribute) === value);
}

const byParent = (test) => (element) => Boolean(element.parentElement) && test(element.parentElement);

const byAncestor = (test) => (element) => {
  let ancestor = element.parentElement;
  while (ancestor && !test(ancestor)) ancestor = ancestor.parentElement;
  return Boolean(ancestor);
};

/** Gives a function that says whether an element matches `selector`. */
export function matcher(selector) {
  const text = String(selector).trim();
  const tokens = [...text.matchAll(TOKEN)];
  if (text === '' || tokens.map(([token]) => token).join('') !== text) throw unsupported(`the selector '${text}'`);
  const all = (tests) => (element) => tests.every((test) => test(element));
  const alternatives = [[]];
  for (const token of tokens) {
    const [, punctuation, space] = token;
    if (punctuation === ',') alternatives.push([]);
    else if (punctuation || space) alternatives.push([(space ? byAncestor : byParent)(all(alternatives.pop()))]);
    else alternatives.at(-1).unshift(testOf(token));
  }
  return (element) => alternatives.some((tests) => all(tests)(element));
}
