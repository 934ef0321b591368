const net = require('net');
const events = { server: [], client: [] };
const watch = (socket, side) => {
  for (const name of ['connect', 'ready', 'data', 'end', 'close']) socket.on(name, (value) => events[side].push(`${name} ${value ?? ''}`.trim()));
  return socket;
};
const server = net.createServer((socket) => watch(socket, 'server').pipe(socket));
server.listen(0, '127.0.0.1', () => {
  console.log('listening', server.address().family, server.listening);
  const client = watch(net.connect(server.address().port, '127.0.0.1'), 'client').setEncoding('utf8');
  client.write('héllo', () => events.client.push('written'));
  client.once('data', () => client.end()).on('close', () => server.close(() => console.log('server closed')));
});
process.nextTick(() => console.log('tick'));
process.on('exit', () => console.log(events));
