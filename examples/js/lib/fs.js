// `require('fs')`. Each call makes as many trips to the pool as Node's, because that shows in the
// order of callbacks: a `readFile` is an open, an fstat, a read and a close.
import { Buffer } from './buffer.js';
import { coded, expectFunction, placedAs, wrongType } from './errors.js';
import { inspect } from './inspect.js';
import { native } from './native.js';
import { guarded } from './process.js';
import { noteCall } from './trace.js';

const CHUNK_BYTES = 64 * 1024;
const FILE_TYPE_BITS = 0o170000;

class Stats {
  constructor(fields) {
    Object.assign(this, fields);
    for (const time of ['atime', 'mtime', 'ctime']) this[time] = new Date(Math.round(fields[`${time}Ms`]));
  }

  isFile() {
    return (this.mode & FILE_TYPE_BITS) === 0o100000;
  }

  isDirectory() {
    return (this.mode & FILE_TYPE_BITS) === 0o040000;
  }

  isSymbolicLink() {
    return (this.mode & FILE_TYPE_BITS) === 0o120000;
  }
}

const invalid = (name, value) => {
  return coded(TypeError, 'ERR_INVALID_ARG_VALUE', `The argument '${name}' is invalid. Received ${inspect(value)}`);
};

function pathFrom(path) {
  if (typeof path !== 'string' && !Buffer.isBuffer(path)) {
    throw wrongType('path', 'of type string or an instance of Buffer or URL', path);
  }
  if (String(path).includes('\0')) throw invalid('path', path);
  return String(path).toWellFormed();
}

function optionsFrom(given, defaultFlag) {
  const options = typeof given === 'string' ? { encoding: given } : given;
  const { encoding, flag = defaultFlag, mode = 0o666 } = options ?? {};
  if (encoding && !Buffer.isEncoding(encoding)) throw invalid('encoding', encoding);
  if (!/^(r|[wa]x?)\+?$/.test(flag)) throw invalid('flags', flag);
  return { encoding, flag, mode };
}

// Each of these checks its arguments at once, and returns a generator that yields its trips.
const CALLS = {
  stat(path) {
    return (function* (checked) {
      return new Stats(yield ['stat', checked]);
    })(pathFrom(path));
  },

  readFile(path, given) {
    const options = optionsFrom(given, 'r');
    return withFile(pathFrom(path), options, function* (file) {
      const { size } = yield ['fstat', file];
      let bytes = new Buffer(yield ['read', file, 0, size || CHUNK_BYTES]);
      // Files such as those of /proc claim to be empty.
      for (let more = bytes; size === 0 && more.length > 0; bytes = Buffer.concat([bytes, more])) {
        more = yield ['read', file, bytes.length, CHUNK_BYTES];
      }
      return options.encoding ? bytes.toString(options.encoding) : bytes;
    });
  },

  writeFile(path, data, given) {
    const options = optionsFrom(given, 'w');
    if (typeof data !== 'string' && !ArrayBuffer.isView(data)) {
      throw wrongType('data', 'of type string or an instance of Buffer, TypedArray, or DataView', data);
    }
    const bytes = typeof data === 'string'
      ? Buffer.from(data, options.encoding)
      : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    return withFile(pathFrom(path), options, function* (file) {
      yield ['write', file, bytes];
    });
  },
};

function* withFile(path, { flag, mode }, use) {
  const file = yield ['open', path, flag, mode];
  try {
    return yield* use(file);
  } finally {
    yield ['close', file];
  }
}

function systemError([errno, code, words], syscall, path) {
  const hasPath = typeof path === 'string';
  const error = new Error(`${code}: ${words}, ${syscall}${hasPath ? ` '${path}'` : ''}`);
  return Object.assign(error, { errno, code, syscall }, hasPath && { path });
}

/** Makes the trips one after another, then calls back in Node's way. */
function travel(name, trips, callback) {
  const [line, start] = [noteCall(`fs.${name}`), new Error()];
  (function advance(method, input) {
    let step;
    try {
      step = trips[method](input);
    } catch (error) {
      // The script is no longer on the stack, so the error takes the place of its call.
      return callback(placedAs(start, error));
    }
    if (step.done) return step.value === undefined ? callback(null) : callback(null, step.value);
    const [syscall, ...args] = step.value;
    const resume = (failure, value) => {
      if (failure) advance('throw', systemError(failure, syscall, args[0]));
      else advance('next', value);
    };
    return native[syscall](...args, guarded(syscall === name ? `fs.${name}` : `fs.${name}: ${syscall}`, resume, line));
  })('next');
}

export const fs = { Stats, promises: {} };

for (const [name, call] of Object.entries(CALLS)) {
  fs[name] = (...args) => {
    const callback = args.pop();
    expectFunction(callback, 'cb');
    travel(name, call(...args), callback);
  };
  fs.promises[name] = async (...args) => await new Promise((resolve, reject) => {
    travel(name, call(...args), (error, value) => (error ? reject(error) : resolve(value)));
  });
}
