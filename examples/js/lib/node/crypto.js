// `require('crypto')`: the calls with which courses fill the thread pool, or block the loop.
import { Buffer, bytesFrom } from '../buffer.js';
import { expectFunction, expectInteger, wrongType } from '../errors.js';
import { native } from '../native.js';
import { schedule } from '../process.js';
import { entering } from '../trace.js';
import { startPool } from './pool.js';

function derivation(password, salt, iterations, length, digest) {
  if (typeof digest !== 'string') throw wrongType('digest', 'of type string', digest);
  return {
    password: bytesFrom(password, 'utf8', 'password'),
    salt: bytesFrom(salt, 'utf8', 'salt'),
    iterations: expectInteger(iterations, 'iterations', 1),
    length: expectInteger(length, 'keylen', 0),
    digest,
  };
}

function pbkdf2(password, salt, iterations, length, digest, callback) {
  const checked = derivation(password, salt, iterations, length, digest);
  expectFunction(callback);
  startPool();
  schedule('crypto.pbkdf2', (key) => entering(callback)(null, new Buffer(key)), (done) => native.deriveKeyOnPool(checked, done));
}

function randomBytes(size, callback) {
  const bytes = new Buffer(native.randomBytes(expectInteger(size, 'size', 0)));
  if (callback === undefined) return bytes;
  expectFunction(callback);
  startPool();
  return schedule('crypto.randomBytes', () => entering(callback)(null, bytes), native.visitPool);
}

function randomUUID() {
  const bytes = randomBytes(16);
  [bytes[6], bytes[8]] = [0x40 | (bytes[6] & 0x0f), 0x80 | (bytes[8] & 0x3f)];
  return bytes.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

function createHash(algorithm) {
  const parts = [];
  const hash = () => new Buffer(native.digest(String(algorithm), Buffer.concat(parts)));
  // It throws now if the algorithm is unknown.
  hash();
  return {
    update(data, encoding) {
      parts.push(Buffer.from(bytesFrom(data, encoding)));
      return this;
    },
    digest: (encoding) => (encoding ? hash().toString(encoding) : hash()),
  };
}

export default {
  pbkdf2,
  pbkdf2Sync: (...args) => new Buffer(native.deriveKeyNow(derivation(...args))),
  randomBytes,
  randomUUID,
  createHash,
};
