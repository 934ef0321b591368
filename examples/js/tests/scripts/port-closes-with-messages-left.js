const { port1, port2 } = new MessageChannel();
port2.on('message', (n) => { console.log(n); port2.close(); });
port1.postMessage(1); port1.postMessage(2);
const b = new MessageChannel();
b.port2.on('message', (n) => console.log(n)).on('close', () => console.log('closed'));
b.port1.postMessage(3); b.port1.close();
