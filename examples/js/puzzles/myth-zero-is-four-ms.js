// "A 0 ms timeout takes about 4 ms." Then it would come last here.
// It takes 1 ms in Node, and none in a browser until timers nest seven deep. Try Compare profiles.
setTimeout(() => console.log('three'), 3);
setTimeout(() => console.log('one'), 1);
setTimeout(() => console.log('zero'), 0);
