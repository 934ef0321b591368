// The drain after the script comes before the loop's first phase.
setTimeout(() => console.log('setTimeout1'), 0);
setTimeout(() => console.log('setTimeout2'), 0);
Promise.resolve().then(() => console.log('Promise1'));
console.log('1');
