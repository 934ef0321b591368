// A page hears of its own errors, and goes on.
window.onerror = (message, file, line, column, error) => {
  console.log('onerror', message, error.message);
  return true;
};
addEventListener('unhandledrejection', (event) => {
  console.log('unhandled', event.reason);
  event.preventDefault();
});
addEventListener('rejectionhandled', (event) => console.log('handled late', event.reason));
const target = new EventTarget();
target.addEventListener('x', () => { throw new Error('in a listener'); });
target.addEventListener('x', () => console.log('next listener'));
console.log(target.dispatchEvent(new Event('x')));
setTimeout(() => {
  const late = Promise.reject('late');
  setTimeout(() => late.catch(() => console.log('caught')), 100);
  queueMicrotask(() => { throw new Error('in a microtask'); });
  queueMicrotask(() => console.log('next microtask'));
}, 50);
