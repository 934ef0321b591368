// "Immediates outrank timers." Not this one, though it was set first: the loop begins with its
// timers phase, and by then the timeout is due. For where the saying holds, see inside-io.js.
setImmediate(() => console.log('setImmediate'));
setTimeout(() => console.log('setTimeout'), 0);
console.log('1');

const start = performance.now();
while (performance.now() - start < 1);
