// A timer and a message of the window, each way round.
addEventListener('message', ({ data }) => console.log('message', data));
postMessage('first', '*');
setTimeout(() => console.log('timeout'), 0);
postMessage('second', '*');
setTimeout(() => {
  setTimeout(() => console.log('later timeout'), 0);
  postMessage('later', '*');
  setTimeout(() => console.log('last timeout'), 0);
}, 100);
