// The calls of `fs`, each as a generator that yields its system calls. A driver then makes those at
// once, or one by one on the pool. There are as many as Node makes, because that shows in the order
// of callbacks: a `readFile` is an open, an fstat, a read and a close.
import { Buffer, bytesFrom } from '../buffer.js';
import { abortError, coded, expectInteger, refuseOptions, wrongType } from '../errors.js';
import { inspect } from '../inspect.js';
import { native } from '../native.js';
import { URL, fileURLToPath } from './url.js';

/** How much `readFile` asks for in one trip, when it knows the file's size and when it does not. */
const [CHUNK_BYTES, UNKNOWN_SIZE_CHUNK_BYTES] = [512 * 1024, 64 * 1024];
const FILE_TYPE_BITS = 0o170000;

class Typed {
  #type;

  constructor(mode) {
    this.#type = mode & FILE_TYPE_BITS;
  }

  isFile() {
    return this.#type === 0o100000;
  }

  isDirectory() {
    return this.#type === 0o040000;
  }

  isSymbolicLink() {
    return this.#type === 0o120000;
  }
}

export class Stats extends Typed {
  constructor(fields) {
    super(fields.mode);
    Object.assign(this, fields);
    for (const time of ['atime', 'mtime', 'ctime', 'birthtime']) this[time] = new Date(Math.round(fields[`${time}Ms`]));
  }
}

class Dirent extends Typed {
  constructor(parentPath, [name, mode]) {
    super(mode);
    Object.assign(this, { name, parentPath });
  }
}

const invalid = (name, value) => {
  return coded(TypeError, 'ERR_INVALID_ARG_VALUE', `The argument '${name}' is invalid. Received ${inspect(value)}`);
};

export function pathFrom(path) {
  if (path instanceof URL) return fileURLToPath(path);
  if (typeof path !== 'string' && !Buffer.isBuffer(path)) {
    throw wrongType('path', 'of type string or an instance of Buffer or URL', path);
  }
  if (String(path).includes('\0')) throw invalid('path', path);
  return String(path).toWellFormed();
}

const descriptorFrom = (fd) => expectInteger(fd, 'fd', 0);
const offsetFrom = (position) => (position >= 0 && position !== null ? Number(position) : undefined);

export function optionsFrom(given, defaultFlag) {
  const options = typeof given === 'string' ? { encoding: given } : given;
  const { encoding, flag = defaultFlag, mode = 0o666 } = options ?? {};
  if (encoding && !Buffer.isEncoding(encoding)) throw invalid('encoding', encoding);
  if (flag !== undefined && !/^(r|[wa]x?)\+?$/.test(flag)) throw invalid('flags', flag);
  return { ...options, encoding, flag, mode: typeof mode === 'string' ? parseInt(mode, 8) : mode };
}

/**
 * A call's description: the paths or descriptors that it uses, whether it changes them, and its trips.
 * The explorer may take its shortcut through a call that is `opaque`: only its end can be seen.
 */
const call = (uses, changes, trips, isOpaque = false) => ({ uses, changes, trips, isOpaque });

function oneTrip(uses, changes, trip, convert = (value) => value) {
  return call(uses, changes, (function* trips() {
    return convert(yield trip);
  })());
}

const onPath = (syscall, changes, convert) => (path) => oneTrip([pathFrom(path)], changes, [syscall, pathFrom(path)], convert);
const onTwoPaths = (syscall) => (from, to) => oneTrip([from, to].map(pathFrom), true, [syscall, pathFrom(from), pathFrom(to)]);
const toStats = (fields) => new Stats(fields);

const STANDARD_STREAMS = { '/dev/stdin': 0, '/dev/stdout': 1, '/dev/stderr': 2 };

/** `use` is given a descriptor, and a function that throws if the call has been aborted. */
function withFile(file, { flag, mode, signal }, use) {
  const target = typeof file === 'number' ? descriptorFrom(file) : STANDARD_STREAMS[file] ?? pathFrom(file);
  const checkSignal = () => {
    if (signal?.aborted) throw abortError(signal);
  };
  function* trips() {
    checkSignal();
    if (typeof target === 'number') return yield* use(target, checkSignal);
    const fd = yield ['open', target, flag, mode];
    try {
      return yield* use(fd, checkSignal);
    } finally {
      yield ['close', fd];
    }
  }
  return call([target], flag !== 'r', trips(), typeof target === 'string' && !signal);
}

function readFile(file, given) {
  const options = optionsFrom(given, 'r');
  return withFile(file, options, function* read(fd, checkSignal) {
    // A pipe has no size, and files such as those of /proc claim to be empty.
    const { size } = fd === 0 ? { size: 0 } : yield ['fstat', fd];
    const chunks = [];
    let length = 0;
    do {
      checkSignal();
      chunks.push(yield ['read', fd, size > 0 ? Math.min(size - length, CHUNK_BYTES) : UNKNOWN_SIZE_CHUNK_BYTES, undefined]);
      length += chunks.at(-1).length;
    } while (chunks.at(-1).length > 0 && length !== size);
    const bytes = Buffer.concat(chunks);
    return options.encoding ? bytes.toString(options.encoding) : bytes;
  });
}

const writing = (defaultFlag) => (file, data, given) => {
  const options = optionsFrom(given, defaultFlag);
  const bytes = bytesFrom(data, options.encoding);
  refuseOptions('fs.writeFile', options, ['flush']);
  return withFile(file, options, function* write(fd, checkSignal) {
    checkSignal();
    yield ['write', fd, bytes, undefined];
  });
};

function read(fd, buffer, ...rest) {
  const given = Object(rest[0]) === rest[0] ? rest[0] : { offset: rest[0], length: rest[1], position: rest[2] };
  const into = bytesFrom(buffer, undefined, 'buffer').subarray(given.offset ?? 0);
  const length = expectInteger(given.length ?? into.length, 'length', 0, into.length);
  const copy = (bytes) => new Buffer(bytes).copy(into);
  return { ...oneTrip([fd], false, ['read', descriptorFrom(fd), length, offsetFrom(given.position)], copy), extra: [buffer] };
}

/** Takes `(fd, text, position, encoding)` or `(fd, buffer, offset, length, position)`. */
function write(fd, data, ...rest) {
  const [offset, length, position] = typeof data === 'string' ? [0, undefined, rest[0]] : rest;
  const bytes = bytesFrom(data, rest[1], 'buffer').subarray(offset ?? 0).subarray(0, length ?? undefined);
  return { ...oneTrip([fd], true, ['write', descriptorFrom(fd), bytes, offsetFrom(position)]), extra: [data] };
}

function rm(path, { recursive, force } = {}) {
  return call([pathFrom(path)], true, (function* trips(checked) {
    try {
      const isFolder = toStats(yield ['lstat', checked]).isDirectory();
      if (isFolder && !recursive) throw coded(Error, 'ERR_FS_EISDIR', `Path is a directory: rm returned EISDIR (is a directory) ${checked}`);
      yield isFolder ? ['rmdir', checked, true] : ['unlink', checked];
    } catch (error) {
      if (!force || error.code !== 'ENOENT') throw error;
    }
  })(pathFrom(path)));
}

/** Each checks its arguments at once, and gives the call's description. */
export const CALLS = {
  readFile,
  writeFile: writing('w'),
  appendFile: writing('a'),
  read,
  write,
  rm,
  stat: onPath('stat', false, toStats),
  lstat: onPath('lstat', false, toStats),
  realpath: onPath('realpath', false),
  unlink: onPath('unlink', true),
  rename: onTwoPaths('rename'),
  copyFile(from, to, mode) {
    refuseOptions('fs.copyFile', { mode: mode || undefined }, ['mode']);
    return onTwoPaths('copyfile')(from, to);
  },
  access(path, mode = 0) {
    // It only asks whether the path exists, which is as good as readable for a lesson's own files.
    refuseOptions('fs.access', { W_OK: Boolean(mode & 2), X_OK: Boolean(mode & 1) }, ['W_OK', 'X_OK']);
    return onPath('access', false)(path);
  },
  open(path, flags, givenMode) {
    const { flag, mode } = optionsFrom({ flag: flags ?? 'r', mode: givenMode ?? undefined });
    return oneTrip([pathFrom(path)], flag !== 'r', ['open', pathFrom(path), flag, mode]);
  },
  close: (fd) => oneTrip([], false, ['close', descriptorFrom(fd)]),
  fstat: (fd) => oneTrip([fd], false, ['fstat', descriptorFrom(fd)], toStats),
  readdir(path, options) {
    refuseOptions('fs.readdir', options, ['recursive']);
    const entry = (pair) => (options?.withFileTypes ? new Dirent(path, pair) : pair[0]);
    return onPath('scandir', false, (pairs) => pairs.map(entry))(path);
  },
  mkdir: (path, options) => oneTrip([pathFrom(path)], true, ['mkdir', pathFrom(path), Boolean(options?.recursive)]),
  rmdir: (path, options) => oneTrip([pathFrom(path)], true, ['rmdir', pathFrom(path), Boolean(options?.recursive)]),
  mkdtemp(prefix) {
    const path = pathFrom(prefix) + native.randomBytes(3).toHex();
    return oneTrip([path], true, ['mkdir', path, false], () => path);
  },
};
