// As much of `Buffer` as files and sockets take, and the text codecs.
import { coded, wrongType } from './errors.js';
import { native } from './native.js';

const bytesOf = (text) => Uint8Array.from(text.split(''), (char) => char.charCodeAt(0));
const textOf = (codes) => Array.from(codes, (code) => String.fromCharCode(code)).join('');
const fromBase64 = (text) => Uint8Array.fromBase64(text.replaceAll('-', '+').replaceAll('_', '/'));

/** Each encoding's way to bytes, and back. */
const CODECS = {
  utf8: [(text) => native.encodeUtf8(text.toWellFormed()), (bytes) => native.decodeUtf8(bytes)],
  utf16le: [
    (text) => new Uint8Array(Uint16Array.from(text.split(''), (char) => char.charCodeAt(0)).buffer),
    (bytes) => textOf(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
  ],
  latin1: [bytesOf, textOf],
  ascii: [bytesOf, (bytes) => textOf(bytes.map((byte) => byte & 0x7f))],
  hex: [(text) => Uint8Array.fromHex(text), (bytes) => bytes.toHex()],
  base64: [fromBase64, (bytes) => bytes.toBase64()],
  base64url: [fromBase64, (bytes) => bytes.toBase64({ alphabet: 'base64url', omitPadding: true })],
};
Object.assign(CODECS, { binary: CODECS.latin1, ucs2: CODECS.utf16le });

const findCodec = (encoding) => CODECS[String(encoding).toLowerCase().replace('-', '')];

function codec(encoding) {
  const found = findCodec(encoding ?? 'utf8');
  if (!found) throw coded(TypeError, 'ERR_UNKNOWN_ENCODING', `Unknown encoding: ${encoding}`);
  return found;
}

export class Buffer extends Uint8Array {
  static from(value, encoding) {
    if (typeof value === 'string') return new Buffer(codec(encoding)[0](value));
    if (Object(value) !== value) throw wrongType('value', 'a string, a Buffer or an Array', value);
    return new Buffer(value);
  }

  static concat(parts, length = parts.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(length);
    let filled = 0;
    for (const part of parts) filled += Buffer.prototype.copy.call(part, whole, filled);
    return whole;
  }

  static alloc = (size, filling = 0, encoding = undefined) => new Buffer(size).fill(filling, encoding);
  static allocUnsafe = (size) => new Buffer(size);
  static byteLength = (value, encoding) => Buffer.from(value, encoding).length;
  static isBuffer = (value) => value instanceof Buffer;
  static isEncoding = (encoding) => Array.isArray(findCodec(encoding));

  toString(encoding, start, end) {
    return codec(encoding)[1](this.subarray(start, end));
  }

  /** Unlike a typed array's, it shares the memory. */
  slice(start, end) {
    return this.subarray(start, end);
  }

  copy(target, targetStart = 0, start = 0, end = this.length) {
    const part = this.subarray(start, Math.min(end, start + target.length - targetStart));
    target.set(part, targetStart);
    return part.length;
  }

  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === 'string' ? rest.pop() : undefined;
    return Buffer.from(text, encoding).copy(this, rest[0], 0, rest[1]);
  }

  fill(filling, ...rest) {
    const encoding = typeof rest.at(-1) === 'string' ? rest.pop() : undefined;
    if (typeof filling === 'number') return super.fill(filling, ...rest);
    const [pattern, range] = [Buffer.from(filling, encoding), this.subarray(...rest)];
    for (let done = pattern.copy(range); done > 0 && done < range.length; done *= 2) range.copyWithin(done, 0, done);
    return this;
  }

  indexOf(value, ...rest) {
    if (typeof value === 'number') return super.indexOf(value, ...rest);
    return textOf(this).indexOf(textOf(Buffer.from(value)), ...rest);
  }

  includes(value, ...rest) {
    return this.indexOf(value, ...rest) >= 0;
  }

  toJSON() {
    return { type: 'Buffer', data: [...this] };
  }

  equals(other) {
    return this.length === other.length && this.every((byte, i) => byte === other[i]);
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    const more = this.length > 50 ? ` ... ${this.length - 50} more byte${this.length > 51 ? 's' : ''}` : '';
    return `<Buffer ${this.toString('hex', 0, 50).replace(/..(?!$)/g, '$& ')}${more}>`;
  }
}

/** The bytes of what a script gives to be written or hashed. */
export function bytesFrom(data, encoding, name = 'data') {
  if (typeof data === 'string') return Buffer.from(data, encoding);
  if (ArrayBuffer.isView(data)) return new Buffer(data.buffer, data.byteOffset, data.byteLength);
  throw wrongType(name, 'of type string or an instance of Buffer, TypedArray, or DataView', data);
}

/** Decodes a stream of chunks. The bytes of a character that a chunk cuts wait for the next. */
export class StringDecoder {
  #rest = new Buffer(0);

  constructor(encoding = 'utf8') {
    codec(encoding);
    this.encoding = encoding;
  }

  #cutBytes(bytes) {
    const found = findCodec(this.encoding);
    if (found === CODECS.utf16le) return bytes.length % 2;
    if (found === CODECS.base64 || found === CODECS.base64url) return bytes.length % 3;
    if (found !== CODECS.utf8) return 0;
    // A UTF-8 character's first byte has as many leading ones as the character has bytes.
    const present = [1, 2, 3].find((count) => bytes.at(-count) >> 6 !== 0b10) ?? 0;
    return Math.clz32(~bytes.at(-present) << 24) > present && bytes.length > 0 ? present : 0;
  }

  write(chunk) {
    const bytes = Buffer.concat([this.#rest, chunk]);
    const end = bytes.length - this.#cutBytes(bytes);
    this.#rest = bytes.subarray(end);
    return bytes.toString(this.encoding, 0, end);
  }

  end() {
    const text = this.#rest.toString(this.encoding);
    this.#rest = new Buffer(0);
    return text;
  }
}

export class TextEncoder {
  encode(text = '') {
    return new Uint8Array(Buffer.from(String(text)));
  }
}

export class TextDecoder {
  #decoder;

  constructor(encoding) {
    this.#decoder = new StringDecoder(encoding);
  }

  decode(bytes = [], { stream = false } = {}) {
    return this.#decoder.write(new Uint8Array(bytes)) + (stream ? '' : this.#decoder.end());
  }
}
