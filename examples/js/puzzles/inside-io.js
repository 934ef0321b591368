// The same two lines as in timeout-or-immediate.js, with no race. A file's callback runs in the
// poll phase, and check comes next, even when the timer is overdue.
require('fs').stat('.', () => {
  setTimeout(() => console.log('timeout'), 0);
  setImmediate(() => console.log('setImmediate'));

  const start = performance.now();
  while (performance.now() - start < 5);
});
