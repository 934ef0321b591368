// `require('path')`. It writes forward slashes, which Windows accepts too.
import { wrongType } from '../errors.js';
import { native } from '../native.js';

const isWindows = native.system === 'windows';
const ROOT = isWindows ? /^([a-z]:)?\//i : /^\//;

function checked(path) {
  if (typeof path !== 'string') throw wrongType('path', 'of type string', path);
  return isWindows ? path.replaceAll('\\', '/') : path;
}

const rootOf = (path) => checked(path).match(ROOT)?.[0] ?? '';
const isAbsolute = (path) => rootOf(path) !== '';
const withoutEndSlash = (path) => rootOf(path) + checked(path).slice(rootOf(path).length).replace(/\/+$/, '');

function partsOf(path) {
  const parts = [];
  for (const part of checked(path).slice(rootOf(path).length).split('/')) {
    if (part === '..' && (parts.length > 0 ? parts.at(-1) !== '..' : isAbsolute(path))) parts.pop();
    else if (part !== '' && part !== '.') parts.push(part);
  }
  return parts;
}

function normalize(path) {
  const plain = rootOf(path) + partsOf(path).join('/') || '.';
  return checked(path).endsWith('/') && !plain.endsWith('/') ? `${plain}/` : plain;
}

const join = (...paths) => normalize(paths.map(checked).filter(Boolean).join('/'));

function resolve(...paths) {
  const all = [native.workingFolder(), ...paths];
  return withoutEndSlash(join(...all.slice(all.findLastIndex(isAbsolute))));
}

function relative(from, to) {
  const [start, end] = [partsOf(resolve(from)), partsOf(resolve(to))];
  let shared = 0;
  while (shared < start.length && start[shared] === end[shared]) shared += 1;
  return [...start.slice(shared).fill('..'), ...end.slice(shared)].join('/');
}

function parse(path) {
  const [root, whole] = [rootOf(path), withoutEndSlash(path)];
  const slash = whole.lastIndexOf('/');
  const base = whole.slice(slash + 1);
  const ext = base === '..' ? '' : base.match(/(?<=.)\.[^.]*$/)?.[0] ?? '';
  return { root, dir: whole.slice(0, Math.max(slash, root.length)), base, ext, name: base.slice(0, base.length - ext.length) };
}

function basename(path, suffix) {
  const { base } = parse(path);
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

export default {
  sep: '/',
  delimiter: isWindows ? ';' : ':',
  isAbsolute,
  normalize,
  join,
  resolve,
  relative,
  parse,
  basename,
  dirname: (path) => parse(path).dir || '.',
  extname: (path) => parse(path).ext,
  format: ({ root = '', dir = root, name = '', ext = '', base = name + ext }) => (dir === root ? dir + base : `${dir}/${base}`),
};
