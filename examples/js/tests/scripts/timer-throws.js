process.on('uncaughtException', (error) => console.log('caught', error));
const tick = (name) => process.nextTick(() => console.log(name));
setTimeout(() => { tick('tick of the timer'); throw 1; }, 0);
setTimeout(() => console.log('second timer'), 0);
setImmediate(() => console.log('immediate'));
tick('tick of the script');
console.log('script');
throw 0;
