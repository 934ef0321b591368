// The rest of EventEmitter.
const { EventEmitter, once, on } = require('node:events');
const say = (label) => (...args) => console.log(label, ...args);

class Bus extends EventEmitter {}
const bus = new Bus();
const [a, b] = [say('a'), say('b')];
bus.on('removeListener', (event, listener) => console.log('removed', event, listener === a));
bus.on('newListener', (event) => console.log('new', event, bus.listenerCount(event)));
bus.on('x', a).once('x', b).prependListener('x', a).prependOnceListener('x', function () { console.log(this === bus); });
console.log(bus.listeners('x').length, bus.listeners('x')[3] === b, bus.rawListeners('x')[3].listener === b, bus.listenerCount('x', a));
bus.emit('x', 1, 2);
bus.off('x', a).emit('x');
console.log(bus.eventNames(), bus.getMaxListeners(), bus.setMaxListeners(3).getMaxListeners());
bus.removeAllListeners('x').removeAllListeners();
console.log(bus.eventNames(), require('events') === EventEmitter);

for (const attempt of [() => bus.emit('error', new RangeError('range')), () => bus.emit('error', 'text'), () => bus.emit('error'), () => bus.on('x', 1)]) {
  try {
    attempt();
  } catch (error) {
    console.log(error.name, error.code, error.message);
  }
}

function Old() { EventEmitter.call(this); }
Object.setPrototypeOf(Old.prototype, EventEmitter.prototype);
new Old().on('x', say('old style')).emit('x');

once(bus, 'ready').then(say('ready'));
bus.emit('ready', 1, 2);
once(bus, 'never').catch(say('failed'));
bus.emit('error', 'why');
Promise.resolve().then(say(1)).then(say(2)).then(say(3)).then(say(4)).then(async () => {
  setImmediate(() => [1, 2, 3].forEach((n) => bus.emit('n', n)));
  for await (const [n] of on(bus, 'n')) {
    console.log('n', n);
    if (n === 2) break;
  }
  console.log(bus.eventNames());
});

const risky = new EventEmitter({ captureRejections: true });
risky.on('error', say('captured')).on('x', async () => { throw 'late'; }).emit('x');
