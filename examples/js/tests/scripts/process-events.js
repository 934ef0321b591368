// The order of a process's last events, and what each is told.
process.on('uncaughtException', (error, origin) => console.log('uncaught', error.code ?? error.message ?? error, origin));
let rounds = 0;
process.on('beforeExit', (code) => {
  console.log('beforeExit', code);
  process.nextTick(() => console.log('tick from beforeExit'));
  if (++rounds < 3) setTimeout(() => console.log('revived'), 1);
});
process.once('beforeExit', () => console.log('once'));
process.on('exit', (code) => {
  console.log('exit', code);
  setTimeout(() => console.log('WRONG: timer'), 0);
  setImmediate(() => console.log('WRONG: immediate'));
  process.nextTick(() => console.log('WRONG: tick'));
  Promise.resolve().then(() => console.log('job from exit'));
});

queueMicrotask(() => { throw 'from a microtask'; });
queueMicrotask(() => console.log('next microtask'));
Promise.reject(new Error('an error'));
setImmediate(() => {
  Promise.reject('no error');
  setImmediate(() => {
    const promise = Promise.reject(1);
    process.once('unhandledRejection', (reason, which) => console.log('unhandled', reason, which === promise));
    process.on('rejectionHandled', (which) => console.log('handled late', which === promise));
    setImmediate(() => promise.catch(() => process.nextTick(console.log, 'caught')));
  });
});
console.log(this === module.exports, require.main === module, global === globalThis, typeof window);
sloppy = 'allowed';
return;
