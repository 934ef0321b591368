// Messages are copies, wait for a handler, and come in order with a drain after each.
const { port1, port2 } = new MessageChannel();
const sent = { list: [1], map: new Map([[1, new Date(0)]]) };
port1.postMessage(sent);
sent.list.push(2);
port1.postMessage('second');
try {
  port1.postMessage(() => {});
} catch (error) {
  console.log(error.name);
}

setImmediate(() => {
  console.log('listening');
  port2.onmessage = ({ data }) => {
    console.log('got', data);
    process.nextTick(() => console.log('tick'));
    if (data === 'second') port2.postMessage('reply');
  };
  port2.once('message', (data) => console.log('once', typeof data));
  port2.on('close', () => console.log('closed'));
  port1.addEventListener('message', (event) => {
    console.log(event.type, event.data);
    port1.postMessage('last');
    port1.close();
    port1.postMessage('WRONG');
  });
});
