// `URL` and `require('url')`, for `file:` URLs alone: they are how a module finds the files beside it.
import { unsupported } from '../errors.js';
import path from './path.js';

export class URL {
  protocol = 'file:';

  constructor(address, base) {
    const [text, isWhole] = [String(address), /^[a-z][\w+.-]+:/i.test(address)];
    if (!/^file:\/\/\//.test(isWhole ? text : base)) throw unsupported(`a URL that is not of a file: ${text}`);
    const folder = isWhole || text.startsWith('/') ? '' : new URL(base).pathname.replace(/[^/]*$/, '');
    const pathname = (folder + text.replace(/^file:\/\/|[?#].*/g, '')).replace(/(?<=\/\.\.?)$/, '/');
    this.pathname = path.normalize(pathname).replace(/[^!-~]+/g, encodeURI);
    this.href = `file://${this.pathname}`;
  }

  toString() {
    return this.href;
  }
}

export const fileURLToPath = (url) => decodeURIComponent(new URL(url).pathname).replace(/^\/(?=[a-z]:\/)/i, '');

const pathToFileURL = (file) => new URL(`file:///${path.resolve(file).replace(/^\//, '').replace(/[%?#]/g, encodeURIComponent)}`);

export default { URL, fileURLToPath, pathToFileURL };
