// A race. The timeout wins if a millisecond has passed when the loop first looks at its timers.
// Try --explore.
setTimeout(() => console.log('setTimeout'), 0);
setImmediate(() => console.log('setImmediate'));
