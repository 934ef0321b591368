// A name is looked up on the pool, and answered in the poll phase. An address is answered in a tick.
const dns = require('dns');

dns.lookup('localhost', 4, async (error, address, family) => {
  console.log('name', error, address, family);
  setImmediate(() => console.log('immediate'));
  await new Promise((resolve) => setTimeout(resolve));
  console.log('timeout');
  console.log(await dns.promises.lookup('localhost', { family: 4 }));
  console.log(await require('util').promisify(dns.lookup)('::1', { all: true }));
});
dns.lookup('127.0.0.1', (error, address, family) => console.log('address', error, address, family));
Promise.resolve().then(() => console.log('promise'));
console.log('script');
