// crossed.js with a tick in the timeout. Can another timer get ahead of the tick?
// Try Compare profiles.
setImmediate(() => {
  console.log('setImmediate1');
  setTimeout(() => console.log('setTimeout1'), 0);
});

setTimeout(() => {
  process.nextTick(() => console.log('nextTick'));
  console.log('setTimeout2');
  setImmediate(() => console.log('setImmediate2'));
}, 0);
