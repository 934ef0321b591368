const fs = require('fs');
const { promisify } = require('util');
const attempt = (action) => {
  try {
    return action();
  } catch (error) {
    return error.message;
  }
};
fs.mkdirSync('a/b', { recursive: true });
fs.writeFileSync('a/one', '1');
fs.appendFileSync('a/one', '23');
fs.copyFileSync('a/one', 'a/two');
fs.renameSync('a/two', 'a/three');
console.log(fs.readdirSync('a'), fs.readdirSync('a', { withFileTypes: true }).map((it) => it.isDirectory()));
console.log(fs.existsSync('a/two'), fs.statSync('a/three').size, fs.readFileSync('a/three'));
for (const action of [() => fs.readFileSync('no'), () => fs.mkdirSync('a'), () => fs.rmdirSync('a'), () => fs.renameSync('no', 'b'), () => fs.closeSync(999)]) {
  console.log(attempt(action));
}
fs.writeSync(1, 'straight to standard output\n');
fs.open('a/one', 'r+', (error, fd) => fs.write(fd, 'x', 1, (_, written) => fs.read(fd, Buffer.alloc(4), 1, 3, 0, async (__, count, buffer) => {
  console.log(error, written, count, buffer);
  await promisify(fs.close)(fd);
  const handle = await fs.promises.open('a/one');
  console.log(await handle.readFile('utf8'));
  await handle.close();
  await fs.promises.readFile('a/one', { signal: AbortSignal.abort() }).catch((aborted) => console.log(aborted.name));
  await fs.promises.rm('a', { recursive: true });
  fs.access('a', (missing) => console.log(missing.code));
})));
