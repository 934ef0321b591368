// Four hashes fill the pool of four, so a quick stat waits until one of them is done.
const { pbkdf2 } = require('node:crypto');
const fs = require('node:fs');
const t0 = Date.now();
for (let i = 0; i < 4; i++) pbkdf2('pw', 'salt', 100000, 32, 'sha512', () => {});
fs.stat(__filename, () => console.log('the stat had to wait:', Date.now() - t0 > 30));
setImmediate(() => console.log('the loop is free meanwhile'));
