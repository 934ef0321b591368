const events = require('events');
process.on('warning', ({ name, code, message }) => console.log(name, code, message.split(/\n| \(/)[0]));
const controller = new AbortController();
const any = AbortSignal.any([controller.signal, AbortSignal.timeout(1e6)]);
controller.signal.onabort = () => console.log('first', any.aborted);
events.addAbortListener(any, (event) => console.log('any', event.type, any.reason.name));
events.once(controller.signal, 'abort').then(([event]) => console.log('once', event.type));
console.log(events.getEventListeners(controller.signal, 'abort').length);
controller.abort();

class Bus extends events {}
const bus = new Bus({ captureRejections: true }).setMaxListeners(1);
bus[events.captureRejectionSymbol] = (error, name) => console.log('captured', error, name);
bus.on('x', () => Promise.reject('no')).on('x', () => {}).on('x', () => {}).emit('x');
setTimeout(() => {}, NaN);
setTimeout(() => {}, 'x');
process.emitWarning('custom', { code: 'MY', type: 'MyWarning' });
const timer = setTimeout(() => console.log('WRONG'));
timer[Symbol.dispose]();
const late = Promise.reject(1);
process.on('unhandledRejection', () => setImmediate(() => late.catch(() => {})));
