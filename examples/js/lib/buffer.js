// As much of `Buffer` as reading and writing files takes.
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

  static alloc = (size, byte = 0) => new Buffer(size).fill(byte);
  static concat = (buffers) => new Buffer(buffers.flatMap((buffer) => [...buffer]));
  static byteLength = (value, encoding) => Buffer.from(value, encoding).length;
  static isBuffer = (value) => value instanceof Buffer;
  static isEncoding = (encoding) => Array.isArray(findCodec(encoding));

  toString(encoding, start, end) {
    return codec(encoding)[1](this.subarray(start, end));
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
