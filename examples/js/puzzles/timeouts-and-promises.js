// A promise job sets the second timeout, and the first timeout queues a promise job.
// Does that job get in between the two? It depends on the profile: try Compare profiles.
setTimeout(() => {
  console.log('setTimeout1');
  Promise.resolve().then(() => console.log('Promise1'));
}, 0);

Promise.resolve().then(() => {
  console.log('Promise2');
  setTimeout(() => console.log('setTimeout2'), 0);
});
