// Reading, writing and failing. It runs in an empty folder.
const fs = require('fs');
const { readFile, writeFile, stat } = require('node:fs/promises');
const told = (error) => console.log(error instanceof Error, error.message, { ...error });

async function main() {
  console.log(await writeFile('a.txt', 'héllo\n'), await readFile('a.txt'), readFile === fs.promises.readFile);
  for (const encoding of ['utf8', 'UTF-8', 'latin1', 'ascii', 'hex', 'base64', 'base64url', 'utf16le']) {
    console.log(encoding, [await readFile('a.txt', { encoding })]);
  }
  await writeFile('a.txt', '21', { flag: 'a', encoding: 'hex' });
  await writeFile('b.bin', new Uint8Array([0, 255, 65, 66]).subarray(1));
  await writeFile('empty', '');
  const [text, bytes, empty] = await Promise.all(['a.txt', 'b.bin', 'empty'].map((name) => readFile(name)));
  console.log([`${text}`, bytes.toString(), bytes.length, bytes.slice(1).toString(), empty], JSON.stringify(bytes));
  await writeFile('big', 'é'.repeat(200000));
  console.log((await readFile('big', 'utf8')).length);

  const [file, folder] = [await stat('a.txt'), await stat(__dirname)];
  console.log(file.size, file.isFile(), file.isDirectory(), folder.isDirectory(), file.mtime instanceof Date);
  console.log((await readFile(__filename, 'utf8')).slice(0, 10), __filename.startsWith(__dirname));

  for (const attempt of [
    () => readFile('missing'),
    () => readFile('.'),
    () => stat('a.txt/inside'),
    () => writeFile('missing/a', ''),
    () => writeFile('.', ''),
    () => writeFile('a.txt', '', { flag: 'wx' }),
  ]) await attempt().catch(told);
  await readFile(null).catch((error) => console.log(error.code));
  for (const attempt of [() => fs.readFile('a.txt'), () => fs.stat({}, told), () => fs.writeFile('a', 1, told), () => fs.readFile('a', 'morse', told)]) {
    try {
      attempt();
    } catch (error) {
      console.log(error.name, error.code);
    }
  }

  fs.writeFile('c.txt', 'c', (...written) => fs.readFile('c.txt', 'utf8', (...read) => {
    console.log(written, read);
    fs.stat('missing', (...failed) => console.log(failed.length, failed[0].code));
  }));
  // A read is four trips to the pool, so it cannot finish in fewer turns.
  let turns = 0;
  fs.readFile('a.txt', () => (turns < 3 ? console.log('WRONG') : 0));
  (function turn() { if (turns++ < 5) setImmediate(turn); })();
}

main();
