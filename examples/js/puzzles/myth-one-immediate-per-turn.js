// "One immediate runs per turn." Then the overdue timer would get in between these two.
// All that wait when the check phase begins run in it.
setImmediate(() => {
  setTimeout(() => console.log('timer'), 1);
  console.log('first');
  const start = performance.now();
  while (performance.now() - start < 2);
  process.nextTick(() => console.log('tick'));
});
setImmediate(() => console.log('second'));
