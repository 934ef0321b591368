const assert = require('assert');
const crypto = require('crypto');
const path = require('path');
const util = require('util');
const { PerformanceObserver, performance } = require('perf_hooks');

for (const each of ['/a/b.tar.gz', 'a//b/../.c/', '', '/', '../x.', '..']) {
  console.log(JSON.stringify([path.parse(each), path.normalize(each), path.dirname(each), path.join(each, '../y')]));
}
console.log(path.resolve('/a', 'b', '../c/'), path.relative('/a/b', '/a/c/d'), path.basename('a.js', '.js'));
console.log(crypto.pbkdf2Sync('a', 'b', 2, 8, 'sha256').toString('hex'), crypto.createHash('sha1').update('a').digest('base64'));
const checks = [
  () => assert(0), () => assert.equal(1, '1'), () => assert.strictEqual(1, '1'), () => assert.deepEqual([1], ['1']),
  () => assert.deepStrictEqual(new Map([[1, { a: 1 }]]), new Map([[1, { a: 2 }]])), () => assert.throws(() => null.x, TypeError),
  () => assert.throws(() => {}), () => assert.strict.deepEqual({ a: [new Date(0)] }, { a: [new Date(0)] }),
];
console.log(checks.map((check) => { try { return check() ?? 'ok'; } catch (error) { return error.code; } }).join());
console.table([{ a: 1, b: 'x' }, { a: 22 }]);
util.callbackify(async () => 'callbackified')(console.log);
process.nextTick(() => console.log('tick'));
Promise.resolve().then(() => {}).then(() => console.log('second job'));
util.promisify(setImmediate)('promisified').then(console.log);
new PerformanceObserver((list) => console.log(list.getEntries().map((it) => it.entryType))).observe({ entryTypes: ['measure'] });
performance.mark('a');
performance.measure('since a', 'a');
setImmediate(() => console.log('immediate'));
