// Node's first console.log is slow enough for this timeout to win.
setTimeout(() => console.log('timer'), 2);
setImmediate(() => console.log('check'));
console.log('script');
