// The reader rests at first, so the writer has to wait for 'drain'.
const { once } = require('events');
const net = require('net');
const server = net.createServer(async (socket) => {
  await new Promise((resolve) => setTimeout(resolve, 30));
  let total = 0;
  for await (const chunk of socket) total += chunk.length;
  console.log('received', total);
  server.close();
}).listen(0, '127.0.0.1', async () => {
  const client = net.connect({ port: server.address().port, host: '127.0.0.1' });
  let hasWaited = false;
  for (let i = 0; i < 64; i++) {
    if (!client.write(Buffer.alloc(1 << 17, 'ab'))) hasWaited = Boolean(await once(client, 'drain'));
  }
  console.log('waited', hasWaited);
  client.end();
});
