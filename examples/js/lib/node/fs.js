// `require('fs')`: each call of `file-calls.js` with a callback, with a promise, and blocking.
import { expectFunction, placedAs } from '../errors.js';
import { native } from '../native.js';
import { guarded, process } from '../process.js';
import { asStep, entering } from '../trace.js';
import { CALLS, Stats } from './file-calls.js';
import { fileStreams } from './file-streams.js';
import path from './path.js';
import { startPool } from './pool.js';

function systemError([errno, code, words], [syscall, file, second]) {
  const hasPath = typeof file === 'string';
  const dest = ['rename', 'copyfile'].includes(syscall) && second;
  const error = new Error(`${code}: ${words}, ${syscall}${hasPath ? ` '${file}'` : ''}${dest ? ` -> '${dest}'` : ''}`);
  return Object.assign(error, { errno, code, syscall }, hasPath && { path: file }, dest && { dest });
}

// The explorer's shortcut (src/pool.rs) holds only while no two calls race for a file.

const underWay = new Set();
const pathsByDescriptor = new Map();

function checkForRace(call) {
  if (!native.hasShortcut) return;
  const paths = call.uses.map((each) => pathsByDescriptor.get(each) ?? each).filter((each) => typeof each === 'string');
  call.paths = paths.map((each) => `${path.resolve(each)}/`);
  const overlaps = (other) => call.paths.some((a) => other.paths.some((b) => a.startsWith(b) || b.startsWith(a)));
  const races = (other) => (call.isOpaque || other.isOpaque) && (call.changes || other.changes) && overlaps(other);
  if (underWay.values().some(races)) native.giveUpShortcut();
}

/** Takes the call on to its next trip, with the result of the one before. */
function resume(call, trip, failure, value) {
  if (trip?.[0] === 'open' && !failure) pathsByDescriptor.set(value, trip[1]);
  return failure ? call.trips.throw(systemError(failure, trip)) : call.trips.next(value);
}

/** Standard output and error go through the host, which may be keeping or tracing them. */
const outputOf = ([syscall, fd]) => syscall === 'write' && { 1: process.stdout, 2: process.stderr }[fd];

function callNow(call) {
  checkForRace(call);
  let step = resume(call);
  while (!step.done) {
    const [trip, [syscall, ...args]] = [step.value, step.value];
    const result = outputOf(trip) ? [!outputOf(trip).write(args[1]), args[1].length] : native.callNow(syscall, args);
    step = resume(call, trip, ...result);
  }
  return step.value;
}

/** Makes the trips one after another, then calls back in Node's way. */
function callOnPool(name, call, callback) {
  const start = new Error();
  let place;
  startPool();
  checkForRace(call);
  underWay.add(call);
  function advance(...last) {
    let step;
    try {
      step = resume(call, ...last);
    } catch (error) {
      // The script is no longer on the stack, so the error takes the place of its call.
      step = { done: true, error: placedAs(start, error) };
    }
    if (step.done) {
      underWay.delete(call);
      entering(callback);
      if (step.error) return callback(step.error);
      return step.value === undefined ? callback(null) : callback(null, step.value, ...(call.extra ?? []));
    }
    const [trip, [syscall, ...args]] = [step.value, step.value];
    const label = name.endsWith('File') ? `fs.${name}: ${syscall}` : `fs.${name}`;
    if (outputOf(trip)) {
      outputOf(trip).write(args[1]);
      return native.visitPool(guarded(label, () => advance(trip, undefined, args[1].length), place));
    }
    const isUnseen = call.isOpaque && syscall !== 'close';
    return native.callOnPool(syscall, args, isUnseen, guarded(label, (...result) => advance(trip, ...result), place));
  }
  asStep(`fs.${name}`, (placeOfCall) => {
    place = placeOfCall;
    advance();
  });
}

const promised = (name, ...args) => new Promise((resolve, reject) => {
  callOnPool(name, CALLS[name](...args), (error, value) => (error ? reject(error) : resolve(value)));
});

const constants = { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1 };
const fs = { Stats, constants, promises: { constants } };
const ON_DESCRIPTORS = ['read', 'write', 'close', 'fstat'];

for (const [name, describe] of Object.entries(CALLS)) {
  fs[name] = (...args) => {
    const callback = name === 'close' && args.length === 1 ? () => {} : args.pop();
    expectFunction(callback, 'cb');
    callOnPool(name, describe(...args), callback);
  };
  fs[`${name}Sync`] = (...args) => callNow(describe(...args));
  if (!ON_DESCRIPTORS.includes(name)) fs.promises[name] = async (...args) => await promised(name, ...args);
}

class FileHandle {
  constructor(fd) {
    this.fd = fd;
  }

  async read(buffer, ...rest) {
    return { bytesRead: await promised('read', this.fd, buffer, ...rest), buffer };
  }

  async write(buffer, ...rest) {
    return { bytesWritten: await promised('write', this.fd, buffer, ...rest), buffer };
  }

  readFile(options) {
    return fs.promises.readFile(this.fd, options);
  }

  writeFile(data, options) {
    return fs.promises.writeFile(this.fd, data, options);
  }

  stat() {
    return promised('fstat', this.fd);
  }

  async close() {
    const { fd } = this;
    this.fd = -1;
    if (fd >= 0) await promised('close', fd);
  }
}

fs.promises.open = async (...args) => new FileHandle(await promised('open', ...args));

const { statSync } = fs;

export default Object.assign(fs, fileStreams(fs), {
  exists: (file, callback) => fs.access(file, (error) => callback(!error)),

  existsSync(file) {
    try {
      fs.accessSync(file);
      return true;
    } catch {
      return false;
    }
  },

  statSync: (file, options) => (options?.throwIfNoEntry === false && !fs.existsSync(file) ? undefined : statSync(file)),
});
