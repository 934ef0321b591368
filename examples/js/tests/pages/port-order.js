const { port1, port2 } = new MessageChannel();
port2.onmessage = ({data}) => console.log('port', data);
port1.postMessage(1);
setTimeout(() => console.log('timeout'), 0);
port1.postMessage(2);
setTimeout(() => {
  setTimeout(() => console.log('later timeout'), 0);
  port1.postMessage('later');
  setTimeout(() => console.log('last timeout'), 0);
}, 100);
