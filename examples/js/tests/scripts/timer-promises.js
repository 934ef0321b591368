// timers/promises, with the number of microtasks that each result takes.
const timers = require('node:timers/promises');

function count(label) {
  let chain = Promise.resolve();
  for (let i = 1; i <= 7; i++) chain = chain.then(() => console.log(label, i));
}

async function main() {
  console.log(await timers.setTimeout(1, 'slept'), await timers.setImmediate('checked'), await timers.setTimeout());
  await timers.scheduler.wait(1);
  await timers.scheduler.yield();

  let beats = 0;
  for await (const value of timers.setInterval(2, 'beat')) {
    console.log(value, ++beats);
    if (beats === 3) break;
  }

  const control = new AbortController();
  const { signal } = control;
  const told = (label) => (error) => console.log(label, error.name, error.code, error.message, error.cause);
  const aborted = timers.setTimeout(1e6, 'WRONG', { signal }).catch(told('timeout'));
  const ended = timers.setInterval(1e6, 'WRONG', { signal }).next().catch(told('interval'));
  control.abort('enough');
  count('microtask');
  await Promise.all([aborted, ended]);
  await timers.setImmediate('WRONG', { signal }).catch(told('immediate'));
  await timers.setTimeout('1').catch((error) => console.log(error.code));
  timers.setTimeout(1e6, 'WRONG', { ref: false }).then(console.log);
}

main().then(() => console.log('done'));
