const fs = require('fs');
const { once } = require('events');
const trace = (stream, name, events) => {
  for (const event of events.split(' ')) {
    stream.on(event, (value) => {
      console.log(name, event, event === 'data' ? String(value) : value?.code ?? '');
      queueMicrotask(() => console.log('  microtask after', event));
    });
  }
  return stream;
};
const closed = (stream) => new Promise((resolve) => stream.on('close', () => setTimeout(resolve, 1)));
(async () => {
  const out = trace(fs.createWriteStream('a.txt', { highWaterMark: 4 }), 'write', 'open ready drain finish close');
  console.log(out.write('añb', () => console.log('first written')), out.write('€cd'));
  await once(out, 'drain');
  await closed(out.end('!', () => console.log('ended')));
  await closed(trace(fs.createReadStream('a.txt', { highWaterMark: 2, encoding: 'utf8' }), 'read', 'open ready resume data end close'));
  await closed(trace(fs.createReadStream('missing'), 'missing', 'open error close'));
  await closed(trace(fs.createWriteStream('no/folder').end('x'), 'missing', 'finish error close'));
  const early = trace(fs.createReadStream('a.txt'), 'destroyed', 'open data close');
  await closed(early.destroy());
  const paused = trace(fs.createReadStream('a.txt', { start: 6, highWaterMark: 2 }), 'paused', 'pause resume end close');
  await closed(paused.once('data', () => paused.pause() && setTimeout(() => paused.resume(), 100)));
  const pulled = fs.createReadStream('a.txt');
  await closed(trace(pulled.on('readable', () => console.log('readable', pulled.read()?.length)), 'pulled', 'end close'));
  await closed(fs.createReadStream('a.txt', { highWaterMark: 3 }).pipe(fs.createWriteStream('b.txt', { highWaterMark: 1 })));
  for await (const chunk of fs.createReadStream('b.txt', { highWaterMark: 8 })) console.log(chunk);
  fs.createReadStream('b.txt').on('end', () => console.log()).pipe(process.stdout);
})();
