// What file streams and sockets share: they open, and they are destroyed once.
//
// Node's streams announce most things in a tick, and scripts can see those ticks in the order of
// their callbacks. So here and in `readable.js` and `writable.js`, each `nextTick` is one of Node's.
import { abortError } from '../errors.js';
import { EventEmitter } from '../events.js';
import { process } from '../process.js';

/** What each kind of stream does for itself. Each takes a callback, but READ, which pushes. */
export const [OPEN, READ, WRITE, END, CLOSE] = ['open', 'read', 'write', 'end', 'close'].map(Symbol);
/** Called when OPEN has succeeded. */
export const OPENED = Symbol('opened');
/** Whether both of the stream's sides, of those that it has, are done. */
export const IS_DONE = Symbol('is done');

export class Stream extends EventEmitter {
  destroyed = false;
  closed = false;
  errored = null;
  #isOpening = Boolean(this[OPEN]);
  #autoDestroy;

  constructor({ signal, autoClose = true } = {}) {
    super();
    this.#autoDestroy = autoClose;
    if (this.#isOpening) process.nextTick(() => this[OPEN]((error) => process.nextTick(() => this.#opened(error))));
    const abort = () => this.destroy(abortError(signal));
    if (signal?.aborted) process.nextTick(abort);
    signal?.addEventListener('abort', abort);
    if (signal) this.once('close', () => signal.removeEventListener('abort', abort));
  }

  /** Whether it may read and write now. */
  get isActive() {
    return !this.#isOpening && !this.destroyed;
  }

  #opened(error) {
    this.#isOpening = false;
    if (this.destroyed) this.#close(this.errored ?? error);
    else if (error) this.destroy(error);
    else this[OPENED]();
  }

  [OPENED]() {}

  [IS_DONE]() {
    return true;
  }

  destroyIfDone() {
    if (this.#autoDestroy && this[IS_DONE]()) this.destroy();
  }

  destroy(error) {
    if (this.destroyed) return this;
    [this.destroyed, this.errored] = [true, error ?? null];
    if (!this.#isOpening) this.#close(error);
    return this;
  }

  /** A socket passes `emitsClose: false`, because its 'close' comes in the close phase. */
  #close(error) {
    this[CLOSE](({ emitsClose }) => {
      this.closed = true;
      process.nextTick(() => {
        if (error) this.emit('error', error);
        if (emitsClose) this.emit('close');
      });
    }, error);
  }
}
