// "Node drains microtasks only between phases." That was nearly so up to Node 10.
// Since Node 11 a drain follows every callback, as in a browser. Try Compare profiles.
setTimeout(() => {
  console.log('setTimeout1');
  Promise.resolve().then(() => console.log('Promise1'));
}, 0);
setTimeout(() => console.log('setTimeout2'), 0);
console.log('1');
