// A race. The timeout wins if a millisecond has passed when the loop first looks at its timers.
// Try Possible orders.
setTimeout(() => console.log('setTimeout'), 0);
setImmediate(() => console.log('setImmediate'));
