// A delay is a least wait. Work from 9 ms to 14 ms holds the 10 ms timer back until 14 ms.
setTimeout(() => console.log('timer'), 10);

setTimeout(() => {
  console.log('work');
  const start = performance.now();
  while (performance.now() - start < 5);
}, 9);
