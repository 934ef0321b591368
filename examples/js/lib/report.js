// Prints an error that nothing caught, with its line and, for the usual slips, its cause.
import { sources } from './errors.js';
import { inspect } from './inspect.js';
import { native } from './native.js';
import { asError, noteEnding } from './trace.js';

const TYPESCRIPT = new RegExp([
  /^\s*(export\s+)?(declare\s+)?(interface|enum|namespace|type)\s+\w+\s*[={<e]/,
  /\b(const|let|var)\s+[\w$]+\s*:/,
  /[\w$)?]\s*:\s*(string|number|boolean|void|any|unknown|never|[A-Z][\w.]*)\s*(\[]|[<=,){;|])/,
  /\sas\s+(const|any|unknown|string|number|[A-Z]\w*)\b/,
  /\w<[\w\s,[\]]+>\(/,
  /\b(private|public|protected|readonly)\s+\w/,
].map(({ source }) => source).join('|'));

const INVISIBLE = { '\u200b': 'a zero-width space', '\u200c': 'a zero-width non-joiner', '\u200d': 'a zero-width joiner' };
const PAGE_GLOBALS = /^(document|window|self|alert|MutationObserver|requestAnimationFrame|addEventListener|postMessage) /;
const MISSING_GLOBALS = /^(fetch|XMLHttpRequest|Worker|WebSocket|requestIdleCallback|scheduler|prompt|confirm|localStorage|location|navigator|Intl|Blob|ReadableStream|BroadcastChannel|\w+Observer) /;
const MANUAL = 'docs/javascript.md lists what phaseloop-js has.';
const HOW_TO_GET_A_PAGE = native.hasOptions
  ? 'use `--profile browser`, `--page .outer/.inner`, or an .html file'
  : 'choose the browser profile, or fill in Elements and clicks';

const codeOf = (char) => `U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, '0')}`;

/** What a web page or a word processor does to code that is copied from it. */
function damageByPasting(error, line, source) {
  const isSyntax = error instanceof SyntaxError;
  const fence = source.split('\n').findIndex((each) => /^\s*(```|~~~)/.test(each));
  // Three backticks are legal JavaScript: they call an empty string.
  if (fence >= 0 && (isSyntax || /not a function$/.test(error.message) && /^\s*```/.test(source))) {
    return `Line ${fence + 1} is a Markdown code fence. Remove the fences, and keep only the code.`;
  }
  const [hidden] = line.match(isSyntax ? /\p{Format}/u : /(?<=\w)\p{Format}|\p{Format}(?=\w)/u) ?? [];
  if (hidden) {
    const what = `${INVISIBLE[hidden] ?? 'an invisible character'} (${codeOf(hidden)})`;
    return `This line has ${what} in column ${line.indexOf(hidden) + 1}. Delete it, or type the line again.`;
  }
  if (isSyntax && /[‘’“”„]/.test(line)) return 'This line has smart quotes (curly ones). Type plain \' or " in their place.';
  if (isSyntax && /[–—−…]/.test(line)) return 'This line has a typographic dash or ellipsis. Type plain - or ... in its place.';
  return undefined;
}

function advice(error, line, source) {
  if (!(error instanceof Error)) return undefined;
  const [message, damage] = [String(error.message), damageByPasting(error, line, source)];
  if (damage) return damage;
  if (error instanceof SyntaxError) {
    if (/^Could not find export .* 'node:/.test(message)) return MANUAL;
    if (/^\s*(import|export)\s+[\w{*'"]/.test(line) && !TYPESCRIPT.test(line)) {
      return 'Only a module may have `import` and `export`: a .mjs file, or in a page <script type="module">.';
    }
    if (TYPESCRIPT.test(line)) return 'This looks like TypeScript, and phaseloop-js runs only JavaScript. Remove the types.';
    if (/\bawait\b/.test(line)) return '`await` is legal only in an async function, or at the top level of a module.';
  }
  if (error instanceof ReferenceError) {
    if (PAGE_GLOBALS.test(message)) return `That belongs to a page: ${HOW_TO_GET_A_PAGE}.`;
    if (MISSING_GLOBALS.test(message)) return `phaseloop-js has no ${message.split(' ')[0]}. ${MANUAL}`;
    if (/^(require|module|exports|__dirname|__filename) /.test(message) && 'process' in globalThis) {
      return 'This runs as an ES module, which has `import` and `import.meta` in place of that.';
    }
  }
  if (error instanceof TypeError && /\w\.\w+ is not a function$/.test(message)) return `If Node or a browser has it: ${MANUAL}`;
  if (message === 'out of memory') return `The heap's limit is ${native.heapLimit} MiB${native.hasOptions ? ' (--max-heap)' : ''}.`;
  return undefined;
}

/** `place` is as `placeOf` gives it. `prefix` is what a page's console would say first. */
export function report(error, place, { endsRun, isRejection, prefix = error instanceof Error ? '' : 'Uncaught ' }) {
  const file = place?.[0] ?? native.file;
  const source = sources.get(file) ?? '';
  const lines = source.trimEnd().split(/\r\n?|[\n\u2028\u2029]/);
  let [number, text] = [place?.[1], prefix + inspect(error)];
  // An unclosed bracket is noticed past the end, in the function that wraps the script.
  if (number > lines.length) [number, text] = [lines.length, `${prefix}SyntaxError: Unexpected end of input`];
  const line = lines[number - 1]?.trimEnd() ?? '';
  const [summary, hint] = [text.split('\n', 1)[0].toWellFormed(), advice(error, line, source)];
  const join = (...parts) => parts.filter(Boolean).join('\n').toWellFormed();
  const heading = number ? `${file}:${number}\n${line}\n` : `${file}\n`;
  const shown = number && [file, number, place[2]];
  const cause = isRejection ? 'A promise was rejected with this, and has no handler' : 'Nothing catches this error';
  if (endsRun) noteEnding(summary, shown, `${cause}, so the run ends here.`, true);
  asError(summary, shown, `${cause}, so it is reported${endsRun ? ', and the run will end' : '. The page goes on'}.`, () => {
    native.printReport(`${join(heading, text, hint)}\n`, join(summary, hint), file.trimEnd() === native.file ? number : undefined);
  });
}
