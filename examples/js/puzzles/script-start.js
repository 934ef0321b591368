// The interview favourite. The script runs to its end, then every promise job, even one that
// another has just queued, and only then a timer.
console.log('script start');

setTimeout(() => console.log('setTimeout'), 0);

Promise.resolve()
  .then(() => console.log('promise1'))
  .then(() => console.log('promise2'));

console.log('script end');
