// Timers fire by deadline, whichever was set first.
setTimeout(() => console.log('1'), 2000);
setTimeout(() => console.log('2'), 1000);
console.log('3');
