const net = require('net');
const first = net.createServer((socket) => socket.setTimeout(20, () => socket.destroy(new Error('idle')))
  .on('error', (error) => console.log('error', error.message))
  .on('close', (hadError) => console.log('close', hadError)));
first.listen(0, '127.0.0.1', () => {
  const { port } = first.address();
  net.createServer().listen(port, '127.0.0.1').on('error', (error) => {
    console.log(error.code, error.syscall);
    net.connect(port, '127.0.0.1').on('close', () => first.close(() => {
      net.connect(port, '127.0.0.1')
        .on('error', (refused) => {
          console.log(refused.code, refused.syscall);
          setImmediate(() => console.log('immediate'));
        })
        .on('close', (hadError) => console.log('close', hadError));
    }));
  });
});
