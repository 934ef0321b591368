// With one thread, the pool finishes its jobs in order.
process.env.UV_THREADPOOL_SIZE = 1;
const { pbkdf2 } = require('crypto');
pbkdf2('a', 'b', 30000, 32, 'sha256', () => console.log('slow hash'));
require('fs').stat('.', () => console.log('stat'));
pbkdf2('a', 'b', 1, 4, 'sha256', (error, key) => console.log('quick hash', error, key));
