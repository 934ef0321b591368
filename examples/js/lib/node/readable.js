// The reading side of a stream. It reads ahead until its buffer is full. The buffer is emptied by
// 'data' events while the stream flows, and otherwise by calls of `read`.
import { Buffer, StringDecoder } from '../buffer.js';
import { coded } from '../errors.js';
import { process } from '../process.js';
import { IS_DONE, OPENED, READ, Stream } from './stream.js';

export class Readable extends Stream {
  /** null until the stream is first paused or resumed. */
  readableFlowing = null;
  readableLength = 0;
  readableEnded = false;
  #chunks = [];
  #decoder;
  #hasSourceEnded = false;
  #isReading = false;
  /** True inside READ, and until the first. What is pushed then is announced only in a tick. */
  #isInRead = true;
  /** Somebody has found too little in the buffer, and waits for 'readable'. */
  #isWanted = false;
  /** The ticks that are queued, so that none is queued twice. */
  #queued = new Set();
  /** For each destination of `pipe`, the function that undoes it. */
  #pipes = new Map();

  constructor(options = {}) {
    super(options);
    this.readableHighWaterMark = options.highWaterMark ?? 64 * 1024;
    if (options.encoding) this.setEncoding(options.encoding);
  }

  get readable() {
    return !this.destroyed && !this.readableEnded;
  }

  [OPENED]() {
    super[OPENED]();
    if (this.#isWanted) this.#readAheadSoon();
  }

  [IS_DONE]() {
    return this.readableEnded && super[IS_DONE]();
  }

  #soon(name, action) {
    if (this.#queued.has(name)) return;
    this.#queued.add(name);
    process.nextTick(() => {
      this.#queued.delete(name);
      action();
    });
  }

  setEncoding(encoding) {
    this.#decoder = new StringDecoder(encoding);
    this.#chunks = this.#chunks.map((chunk) => (typeof chunk === 'string' ? chunk : this.#decoder.write(chunk)));
    this.readableLength = this.#chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    return this;
  }

  /** Takes a chunk from the source, or null for its end. Returns whether there is room for more. */
  push(bytes) {
    this.#isReading = false;
    const chunk = bytes === null ? this.#decoder?.end() : this.#decoder?.write(bytes) ?? bytes;
    const goesStraightOut = bytes !== null && this.readableFlowing && this.readableLength === 0 && !this.#isInRead;
    if (chunk?.length > 0 && goesStraightOut && this.listenerCount('data') > 0) {
      this.emit('data', chunk);
    } else if (chunk?.length > 0) {
      this.#chunks.push(chunk);
      this.readableLength += chunk.length;
      if (this.#isWanted && bytes !== null) this.#announceSoon();
    }
    if (bytes === null) {
      this.#hasSourceEnded = true;
      if (this.#isInRead) this.#announceSoon();
      else this.#announce();
    } else {
      this.#readAheadSoon();
    }
    return this.readableLength < this.readableHighWaterMark;
  }

  /** How much a `read` of `size` gives now. */
  #available(size) {
    if (size === undefined) return this.readableFlowing && this.#chunks.length > 0 ? this.#chunks[0].length : this.readableLength;
    if (size <= this.readableLength) return size;
    return this.#hasSourceEnded ? this.readableLength : 0;
  }

  #take(size) {
    const parts = [];
    for (let left = size; left > 0; left -= parts.at(-1).length) {
      const chunk = this.#chunks.shift();
      if (chunk.length > left) this.#chunks.unshift(chunk.slice(left));
      parts.push(chunk.slice(0, left));
    }
    this.readableLength -= size;
    return this.#decoder ? parts.join('') : Buffer.concat(parts);
  }

  read(size) {
    if (size > this.readableHighWaterMark) this.readableHighWaterMark = size;
    const hasRoom = this.readableLength - this.#available(size) < this.readableHighWaterMark;
    if (hasRoom && this.isActive && !this.#hasSourceEnded && !this.#isReading) {
      [this.#isReading, this.#isInRead] = [true, true];
      this.#isWanted ||= this.readableLength === 0;
      this[READ](this.readableHighWaterMark);
      this.#isInRead = false;
    }
    const count = this.#available(size);
    const chunk = count > 0 ? this.#take(count) : null;
    this.#isWanted ||= chunk === null || this.readableLength === 0;
    if (this.readableLength === 0 && this.#hasSourceEnded) this.#soon('end', () => this.#end());
    if (chunk !== null && !this.destroyed) this.emit('data', chunk);
    return chunk;
  }

  #end() {
    if (this.readableEnded || this.destroyed) return;
    this.readableEnded = true;
    this.emit('end');
    if (this.allowHalfOpen === false && this.writable) process.nextTick(() => this.end());
    else this.destroyIfDone();
  }

  #announceSoon() {
    this.#isWanted = false;
    this.#soon('readable', () => this.#announce());
  }

  #announce() {
    if (!this.destroyed && (this.readableLength > 0 || this.#hasSourceEnded)) this.emit('readable');
    this.#isWanted = !this.readableFlowing && !this.#hasSourceEnded;
    this.#flow();
  }

  #readAheadSoon() {
    if (!this.isActive) return;
    this.#soon('read ahead', () => {
      if (!this.#hasSourceEnded && this.readableLength < this.readableHighWaterMark) this.read(0);
    });
  }

  #flow() {
    while (this.readableFlowing && this.read() !== null);
  }

  on(event, listener) {
    super.on(event, listener);
    if (event === 'data' && this.readableFlowing !== false) this.resume();
    if (event === 'readable' && !this.readableEnded && this.listenerCount(event) === 1) {
      [this.readableFlowing, this.#isWanted] = [false, true];
      if (this.readableLength > 0) this.#announceSoon();
      else if (!this.#isReading) process.nextTick(() => this.read(0));
    }
    return this;
  }

  addListener(event, listener) {
    return this.on(event, listener);
  }

  resume() {
    if (this.readableFlowing) return this;
    this.readableFlowing = this.listenerCount('readable') === 0;
    this.#soon('resume', () => {
      if (!this.#isReading) this.read(0);
      this.emit('resume');
      this.#flow();
    });
    return this;
  }

  pause() {
    if (this.readableFlowing === false) return this;
    this.readableFlowing = false;
    this.emit('pause');
    return this;
  }

  isPaused() {
    return this.readableFlowing === false;
  }

  pipe(destination, { end = true } = {}) {
    const endsIt = end && destination !== process.stdout && destination !== process.stderr;
    const unpipe = () => this.unpipe(destination);
    const links = [
      [this, 'data', (chunk) => destination.write(chunk) === false && this.pause()],
      [this, 'end', () => (endsIt ? destination.end() : unpipe())],
      [destination, 'drain', () => [...this.#pipes.keys()].some((each) => each.writableNeedDrain) || this.resume()],
      [destination, 'close', unpipe],
      [destination, 'finish', unpipe],
    ];
    for (const [emitter, event, listener] of links) emitter.on(event, listener);
    this.#pipes.set(destination, () => links.forEach(([emitter, event, listener]) => emitter.off(event, listener)));
    destination.emit('pipe', this);
    this.resume();
    return destination;
  }

  unpipe(only) {
    for (const [destination, undo] of this.#pipes) {
      if (only && destination !== only) continue;
      undo();
      this.#pipes.delete(destination);
      if (this.#pipes.size === 0) this.pause();
      destination.emit('unpipe', this);
    }
    return this;
  }

  async *[Symbol.asyncIterator]() {
    let [wake, isClosed] = [() => {}, this.closed];
    this.on('readable', () => wake()).on('end', () => wake()).on('error', () => {});
    this.on('close', () => {
      isClosed = true;
      wake();
    });
    try {
      for (;;) {
        const chunk = this.destroyed ? null : this.read();
        if (chunk !== null) yield chunk;
        else if (isClosed && this.errored) throw this.errored;
        else if (this.readableEnded && (isClosed || !this.destroyed)) return;
        else if (isClosed) throw coded(Error, 'ERR_STREAM_PREMATURE_CLOSE', 'Premature close');
        else await new Promise((resolve) => (wake = resolve));
      }
    } finally {
      if (!this.readableEnded) this.destroy();
    }
  }
}
