// Node goes through its ports in order of creation, so a reply to an older port waits a turn.
const { port1, port2 } = new MessageChannel();
const bounce = (port, name) => port.on('message', (n) => {
  console.log(name, n);
  queueMicrotask(() => console.log('microtask'));
  setImmediate(() => console.log('immediate', n));
  if (n < 4) port.postMessage(n + 1);
  else port.close();
}).on('close', () => console.log(name, 'closed'));
bounce(port1, 'older');
bounce(port2, 'newer');
port2.postMessage(1);
