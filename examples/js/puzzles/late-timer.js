// A delay is a least wait. Work from 9 ms to 14 ms holds the 10 ms timer back until 14 ms.
setTimeout(() => console.log('timer'), 10);

setTimeout(() => {
  const start = performance.now();
  console.log('work');
  while (performance.now() - start < 5);
}, 9);
