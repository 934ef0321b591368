// Callbacks that print nothing, and listeners that the library calls.
const EventEmitter = require('events');
const fs = require('fs');

function quiet() {}

setTimeout(quiet, 1);
setImmediate(function later() {});
process.nextTick(quiet);
queueMicrotask(() => {});
Promise.resolve().then(quiet).finally(function last() {});
Promise.reject(new Error('no')).then(quiet, function recover() {});
fs.stat('.', function statted() {});

const emitter = new EventEmitter();
emitter.once('event', quiet).on('event', function loud() {
  console.log('heard');
});
setImmediate(emitter.emit.bind(emitter), 'event');
const interval = setInterval(function tick() {
  clearInterval(interval);
}, 2);
