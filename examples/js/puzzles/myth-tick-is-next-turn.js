// "nextTick runs at the start of the next turn." It runs in the next drain, before the loop moves
// on, and so ahead even of a promise job that was queued first.
Promise.resolve().then(() => console.log('Promise'));
process.nextTick(() => console.log('nextTick'));
