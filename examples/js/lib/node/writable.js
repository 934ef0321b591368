// The writing side of a stream. One write is under way at a time, and those that come meanwhile go
// out together after it.
import { Buffer, bytesFrom } from '../buffer.js';
import { coded } from '../errors.js';
import { process } from '../process.js';
import { END, IS_DONE, OPENED, WRITE } from './stream.js';

/** `Base` with a writing side. A socket has both sides, so this cannot be a class of its own. */
export const withWriting = (Base) => class Writable extends Base {
  writableLength = 0;
  writableEnded = false;
  writableFinished = false;
  writableNeedDrain = false;
  writableCorked = 0;
  #encoding;
  #waiting = [];
  #isWriting = false;
  /** Writes whose callbacks have yet to run. */
  #unannounced = 0;
  #isFinishing = false;
  #onFinish = [];

  constructor(options = {}) {
    super(options);
    this.writableHighWaterMark = options.highWaterMark ?? 64 * 1024;
    this.#encoding = options.encoding;
  }

  get writable() {
    return !this.destroyed && !this.writableEnded;
  }

  [OPENED]() {
    super[OPENED]();
    this.#writeWaiting();
    this.#finishIfIdle();
  }

  [IS_DONE]() {
    return this.writableFinished && super[IS_DONE]();
  }

  write(chunk, ...rest) {
    const callback = typeof rest.at(-1) === 'function' ? rest.pop() : () => {};
    const bytes = bytesFrom(chunk, rest[0] ?? this.#encoding, 'chunk');
    if (!this.writable) {
      const error = this.writableEnded
        ? coded(Error, 'ERR_STREAM_WRITE_AFTER_END', 'write after end')
        : coded(Error, 'ERR_STREAM_DESTROYED', 'Cannot call write after a stream was destroyed');
      process.nextTick(callback, error);
      this.destroy(error);
      return false;
    }
    this.writableLength += bytes.length;
    this.#unannounced += 1;
    this.#waiting.push({ bytes, callback });
    this.#writeWaiting();
    const hasRoom = this.writableLength < this.writableHighWaterMark;
    this.writableNeedDrain ||= !hasRoom;
    return hasRoom && !this.destroyed;
  }

  #writeWaiting() {
    if (this.#isWriting || this.writableCorked > 0 || !this.isActive || this.#waiting.length === 0) return;
    const writes = this.#waiting.splice(0);
    const bytes = Buffer.concat(writes.map((write) => write.bytes));
    let isInWrite = true;
    this.#isWriting = true;
    this[WRITE](bytes, (error) => {
      this.#isWriting = false;
      this.writableLength -= bytes.length;
      if (!error) this.#writeWaiting();
      // A callback never runs inside the call that it was given to.
      if (isInWrite) process.nextTick(() => this.#announce(writes, error));
      else this.#announce(writes, error);
    });
    isInWrite = false;
  }

  #announce(writes, error) {
    if (this.writableNeedDrain && this.writableLength === 0 && this.writable && !error) {
      this.writableNeedDrain = false;
      this.emit('drain');
    }
    this.#unannounced -= writes.length;
    for (const { callback } of writes) callback(error ?? null);
    if (error) this.destroy(error);
    else this.#finishIfIdle();
  }

  cork() {
    this.writableCorked += 1;
  }

  uncork() {
    this.writableCorked = Math.max(this.writableCorked - 1, 0);
    this.#writeWaiting();
  }

  end(...args) {
    const callback = typeof args.at(-1) === 'function' ? args.pop() : undefined;
    if ((args[0] ?? null) !== null) this.write(...args);
    if (callback && (this.writableFinished || this.destroyed)) process.nextTick(callback, this.errored);
    else if (callback) this.#onFinish.push(callback);
    [this.writableEnded, this.writableCorked] = [true, 0];
    this.#writeWaiting();
    this.#finishIfIdle();
    return this;
  }

  #finishIfIdle() {
    if (!this.writableEnded || this.#isFinishing || this.#isWriting || this.#waiting.length > 0 || !this.isActive) return;
    // A socket shuts down at once. A file has nothing to do, and waits for its writes' callbacks.
    if (!this[END] && this.#unannounced > 0) return;
    this.#isFinishing = true;
    const finish = () => process.nextTick(() => {
      if (this.destroyed) return;
      this.writableFinished = true;
      for (const callback of this.#onFinish.splice(0)) callback(null);
      this.emit('finish');
      this.destroyIfDone();
    });
    if (this[END]) this[END](finish);
    else finish();
  }

  destroy(error) {
    const callbacks = [...this.#waiting.splice(0).map(({ callback }) => callback), ...this.#onFinish.splice(0)];
    const reason = error ?? coded(Error, 'ERR_STREAM_DESTROYED', 'Cannot call write after a stream was destroyed');
    if (callbacks.length > 0) process.nextTick(() => callbacks.forEach((callback) => callback(reason)));
    return super.destroy(error);
  }
};
