// `require('net')`: TCP, on the loop's own sockets.
import { Buffer } from '../buffer.js';
import { coded, expectInteger, refuseOptions, unsupported } from '../errors.js';
import { EventEmitter } from '../events.js';
import { native } from '../native.js';
import { guarded, process, uncaught } from '../process.js';
import { timers } from '../timers.js';
import { placeOfCall } from '../trace.js';
import { Readable } from './readable.js';
import { CLOSE, END, READ, WRITE } from './stream.js';
import { withWriting } from './writable.js';

/** Node would listen on every interface. A pasted lesson should not open a port to the network. */
const DEFAULT_HOST = '127.0.0.1';

const isIPv4 = (text) => /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/.test(text);
const addressOf = (pair) => pair && { address: pair[0], family: isIPv4(pair[0]) ? 'IPv4' : 'IPv6', port: pair[1] };

function systemError([errno, code, words], syscall, to) {
  const reason = syscall === 'listen' ? `${code}: ${words}` : code;
  const message = `${syscall} ${reason}${to ? ` ${to.address}:${to.port}` : ''}`;
  return Object.assign(new Error(message), { errno, code, syscall }, to);
}

/** Takes `(port, host, callback)` or `(options, callback)`. */
function addressArguments(args) {
  const callback = typeof args.at(-1) === 'function' ? args.pop() : undefined;
  const options = Object(args[0]) === args[0] ? args[0] : { port: args[0], host: typeof args[1] === 'string' ? args[1] : undefined };
  if (options.path || Number.isNaN(Number(options.port ?? 0))) throw unsupported('Unix sockets');
  return [{ ...options, port: expectInteger(Number(options.port ?? 0), 'port', 0, 65535) }, callback];
}

/** Gives a socket its connection, which a server has accepted. */
let adopt;

class Socket extends withWriting(Readable) {
  connecting = false;
  bytesRead = 0;
  bytesWritten = 0;
  #id;
  /** Where the script made it, for a trace. */
  #place = placeOfCall();
  #isConnected = false;
  #isReceiving = false;
  /** Whether the loop has closed the connection, which it does unasked once both ends have ended. */
  #isReleased = false;
  #isReferenced = true;
  #idleTimer;
  #addresses = {};
  #onDestroy;

  constructor(options = {}) {
    refuseOptions('net.Socket', options, ['fd', 'onread', 'localAddress', 'localPort']);
    super({ signal: options.signal, highWaterMark: options.highWaterMark });
    this.allowHalfOpen = Boolean(options.allowHalfOpen);
  }

  static {
    adopt = (socket, id, place, onDestroy) => {
      [socket.#place, socket.#onDestroy] = [place, onDestroy];
      socket.#attach(id);
      socket.#connected();
    };
  }

  #attach(id) {
    this.#id = id;
    native.setSocketRef(id, this.#isReferenced);
    native.onSocketClose(id, this.#listener('socket close', (failure) => {
      this.#isReleased = true;
      if (this.destroyed) this.emit('close', Boolean(this.errored));
      else if (failure) this.#fail(systemError(failure, 'read'));
    }));
  }

  /** The loop reports a failure only in the close phase, so its 'error' and 'close' both come there. */
  #fail(error) {
    this.#id = undefined;
    this.destroy(error);
  }

  /** Like `guarded`, for a socket that exists already: there is no new work for a trace to label. */
  #listener(name, callback) {
    return (...args) => {
      native.labelRunning(name, this.#place);
      try {
        callback(...args);
      } catch (error) {
        uncaught(error);
      }
    };
  }

  #connected() {
    [this.connecting, this.#isConnected] = [false, true];
    this.#addresses = { local: addressOf(native.localAddress(this.#id)), remote: addressOf(native.peerAddress(this.#id)) };
  }

  connect(...args) {
    const [{ port, host = 'localhost', timeout }, callback] = addressArguments(args);
    if (this.connecting || this.#isConnected || this.destroyed) throw unsupported('connecting a socket twice');
    if (callback) this.once('connect', callback);
    if (timeout) this.setTimeout(timeout);
    this.connecting = true;
    const done = (failure) => {
      if (this.destroyed) return;
      if (failure) return void this.destroy(systemError(failure, 'connect', { address: host, port }));
      this.#connected();
      this.#idleTimer?.refresh();
      this.emit('connect');
      this.emit('ready');
      if (!this.isPaused()) this.read(0);
    };
    process.nextTick(() => this.destroyed || this.#attach(native.connect(String(host), port, guarded('net.connect', done, this.#place))));
    return this;
  }

  #whenConnected(action) {
    if (this.#isConnected) action();
    else this.once('connect', action);
  }

  [READ]() {
    this.#whenConnected(() => {
      if (this.#isReceiving) return void native.setPaused(this.#id, false);
      this.#isReceiving = true;
      native.startReading(this.#id, this.#listener('socket data', (bytes) => {
        this.#idleTimer?.refresh();
        this.bytesRead += bytes?.length ?? 0;
        if (!this.push(bytes ? new Buffer(bytes) : null)) native.setPaused(this.#id, true);
        if (!bytes) this.read(0);
      }));
    });
  }

  [WRITE](bytes, done) {
    if (!this.#isConnected && !this.connecting) return done(coded(Error, 'ERR_SOCKET_CLOSED', 'Socket is closed'));
    return this.#whenConnected(() => {
      this.#idleTimer?.refresh();
      this.bytesWritten += bytes.length;
      if (native.send(this.#id, bytes)) done();
      else native.whenSent(this.#id, guarded('socket write', (failure) => done(failure && systemError(failure, 'write')), this.#place));
    });
  }

  [END](done) {
    if (!this.#isConnected && !this.connecting) return done();
    return this.#whenConnected(() => {
      if (this.#isReleased) return done();
      native.whenSent(this.#id, guarded('socket end', () => done(), this.#place));
      return native.endSocket(this.#id);
    });
  }

  [CLOSE](done, error) {
    this.connecting = false;
    this.#idleTimer?.close();
    const announce = () => this.emit('close', Boolean(error));
    done({ emitsClose: false });
    if (this.#id === undefined) process.nextTick(announce);
    else if (this.#isReleased) native.queueClose(guarded('socket close', announce, this.#place));
    else native.destroySocket(this.#id);
    this.#onDestroy?.();
  }

  destroySoon() {
    this.end(() => this.destroy());
  }

  setTimeout(ms, callback) {
    this.#idleTimer?.close();
    this.#idleTimer = ms > 0 && !this.destroyed ? timers.setTimeout(() => this.emit('timeout'), ms).unref() : undefined;
    if (callback) this[ms > 0 ? 'once' : 'off']('timeout', callback);
    return this;
  }

  setNoDelay(isOn = true) {
    this.#whenConnected(() => native.setNoDelay(this.#id ?? 0, Boolean(isOn)));
    return this;
  }

  setKeepAlive(isOn = false, idleMs = 0) {
    this.#whenConnected(() => native.setKeepAlive(this.#id ?? 0, isOn ? idleMs >>> 0 || 7_200_000 : undefined));
    return this;
  }

  #setRef(isReferenced) {
    this.#isReferenced = isReferenced;
    native.setSocketRef(this.#id ?? 0, isReferenced);
    return this;
  }

  ref() {
    return this.#setRef(true);
  }

  unref() {
    return this.#setRef(false);
  }

  address() {
    return this.#addresses.local ?? {};
  }

  get pending() {
    return !this.#isConnected || this.destroyed;
  }

  get localAddress() {
    return this.address().address;
  }

  get localPort() {
    return this.address().port;
  }

  get remoteAddress() {
    return this.#addresses.remote?.address;
  }

  get remotePort() {
    return this.#addresses.remote?.port;
  }
}

class Server extends EventEmitter {
  #id;
  #options;
  #isStarting = false;
  #isReferenced = true;
  #connections = 0;

  constructor(...args) {
    super();
    if (typeof args.at(-1) === 'function') this.on('connection', args.pop());
    this.#options = args[0] ?? {};
  }

  get listening() {
    return this.#id !== undefined;
  }

  listen(...args) {
    const [{ port, host, signal }, callback] = addressArguments(args);
    if (this.listening) throw coded(Error, 'ERR_SERVER_ALREADY_LISTEN', 'Listen method has been called more than once without closing.');
    if (callback) this.once('listening', callback);
    signal?.addEventListener('abort', () => this.close());
    const place = placeOfCall();
    this.#isStarting = true;
    // Node looks a host up first, and even an IP address takes it a tick.
    if (host === undefined) this.#bind(DEFAULT_HOST, port, place);
    else process.nextTick(() => this.#isStarting && this.#bind(String(host), port, place));
    return this;
  }

  #bind(address, port, place) {
    const accepted = (failure, id) => (failure ? this.emit('error', systemError(failure, 'accept')) : this.#accept(id, place));
    const [failure, id] = native.listen(address, port, guarded('connection', accepted, place));
    [this.#id, this.#isStarting] = [id, false];
    if (failure) return process.nextTick(() => this.emit('error', systemError(failure, 'listen', { address, port })));
    native.setServerRef(id, this.#isReferenced);
    return process.nextTick(() => this.listening && this.emit('listening'));
  }

  #accept(id, place) {
    if (this.#connections >= this.maxConnections) {
      native.destroySocket(id);
      return this.emit('drop');
    }
    const socket = new Socket({ allowHalfOpen: this.#options.allowHalfOpen, highWaterMark: this.#options.highWaterMark });
    this.#connections += 1;
    adopt(socket, id, place, () => {
      this.#connections -= 1;
      this.#announceIfDrained();
    });
    if (this.#options.pauseOnConnect) socket.pause();
    else socket.read(0);
    return this.emit('connection', socket);
  }

  /** A server's 'close' comes in a tick, and so before that of its last socket. */
  #announceIfDrained() {
    if (!this.listening && this.#connections === 0) process.nextTick(() => this.emit('close'));
  }

  close(callback) {
    const error = this.listening ? [] : [coded(Error, 'ERR_SERVER_NOT_RUNNING', 'Server is not running.')];
    if (callback) this.once('close', () => callback(...error));
    native.closeServer(this.#id ?? 0);
    [this.#id, this.#isStarting] = [undefined, false];
    this.#announceIfDrained();
    return this;
  }

  address() {
    return addressOf(native.serverAddress(this.#id ?? 0)) ?? null;
  }

  getConnections(callback) {
    process.nextTick(callback, null, this.#connections);
    return this;
  }

  #setRef(isReferenced) {
    this.#isReferenced = isReferenced;
    native.setServerRef(this.#id ?? 0, isReferenced);
    return this;
  }

  ref() {
    return this.#setRef(true);
  }

  unref() {
    return this.#setRef(false);
  }
}

const connect = (...args) => new Socket(Object(args[0]) === args[0] ? args[0] : {}).connect(...args);

export default { Server, Socket, connect, createConnection: connect, createServer: (...args) => new Server(...args), isIPv4 };
