// A message is a task. It waits for its port to have a handler, and for the script to end.
const { port1, port2 } = new MessageChannel();

port1.postMessage('I love you');
console.log('1');
port2.onmessage = (event) => {
  console.log(event.data);
  port2.close();
};
console.log('2');
