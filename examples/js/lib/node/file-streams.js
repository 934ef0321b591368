// `fs.createReadStream` and `fs.createWriteStream`. Each chunk is a trip to the pool.
import { Buffer } from '../buffer.js';
import { refuseOptions } from '../errors.js';
import { optionsFrom, pathFrom } from './file-calls.js';
import { Readable } from './readable.js';
import { CLOSE, OPEN, READ, Stream, WRITE } from './stream.js';
import { withWriting } from './writable.js';

/** Makes a trip with the stream's file. A close must wait for it. */
const TRIP = Symbol('trip');

/** `Base`, on a file that it opens and closes. */
const onFile = (fs, Base, defaultFlags) => class extends Base {
  #options;
  #isBusy = false;
  #afterTrip;

  constructor(path, given) {
    const options = optionsFrom(given);
    refuseOptions('a file stream', options, ['fs', 'flush']);
    super(options);
    this.#options = options;
    this.fd = options.fd ?? (path === '/dev/stdin' ? 0 : null);
    this.path = this.fd === null ? pathFrom(path) : undefined;
    this.position = options.start;
    this.flags = optionsFrom({ flag: options.flags ?? defaultFlags }).flag;
  }

  get pending() {
    return this.fd === null;
  }

  [OPEN](done) {
    if (this.fd !== null) return done();
    return fs.open(this.path, this.flags, this.#options.mode, (error, fd) => {
      if (error) return done(error);
      this.fd = fd;
      done();
      this.emit('open', fd);
      return this.emit('ready');
    });
  }

  [TRIP](call, buffer, done) {
    this.#isBusy = true;
    fs[call](this.fd, buffer, 0, buffer.length, this.position, (error, count) => {
      this.#isBusy = false;
      if (this.position !== undefined && !error) this.position += count;
      const close = this.#afterTrip;
      done(error, count);
      close?.();
    });
  }

  [CLOSE](done) {
    const finish = () => done({ emitsClose: this.#options.emitClose ?? true });
    const close = () => {
      if (this.fd === null) finish();
      else fs.close(this.fd, finish);
      this.fd = null;
    };
    if (this.#isBusy) this.#afterTrip = close;
    else close();
  }
};

/** The streams call `fs` as a script would, so `fs.js` hands itself in. */
export function fileStreams(fs) {
  class ReadStream extends onFile(fs, Readable, 'r') {
    bytesRead = 0;
    #length;

    constructor(path, options) {
      super(path, options);
      this.#length = (options?.end ?? Infinity) - (options?.start ?? 0) + 1;
    }

    [READ](size) {
      const buffer = new Buffer(Math.max(Math.min(size, this.#length - this.bytesRead), 0));
      if (buffer.length === 0) return this.push(null);
      return this[TRIP]('read', buffer, (error, count) => {
        if (error || this.destroyed) return this.destroy(error);
        this.bytesRead += count;
        return this.push(count > 0 ? buffer.subarray(0, count) : null);
      });
    }

    close(callback) {
      if (callback) this.once('close', callback);
      this.destroy();
    }
  }

  class WriteStream extends onFile(fs, withWriting(Stream), 'w') {
    bytesWritten = 0;

    [WRITE](bytes, done) {
      this[TRIP]('write', bytes, (error, count = 0) => {
        this.bytesWritten += count;
        done(error);
      });
    }

    close(callback) {
      if (callback) this.once('close', callback);
      this.end();
    }
  }

  return {
    ReadStream,
    WriteStream,
    createReadStream: (path, options) => new ReadStream(path, options),
    createWriteStream: (path, options) => new WriteStream(path, options),
  };
}
