// A throw out of `for await` waits for the generator's cleanup, to the microtask.
async function* source(name, fails) {
  try {
    yield 1;
    yield 2;
  } finally {
    console.log('cleanup', name);
    await null;
    console.log('cleaned', name);
    if (fails) await Promise.reject('from the cleanup');
  }
}
const fail = (what) => { throw what; };
const tries = [
  async () => { for await (const n of source('plain')) throw n; },
  async () => { for await (const n of source('failing', true)) fail(n) // no semicolon
  },
  async () => {
    outer: for await (const a of source('outer'))
      for await (const b of source('inner')) {
        if (a === 1) continue outer;
        fail(`${a} ${b}`);
      } // a comment
  },
  async () => { if (fail) for await (const n of source('left')) return n; else fail(); },
];
let jobs = 0;
(function count() { if (++jobs < 99) queueMicrotask(count); })();
(async () => {
  for (const attempt of tries) await attempt().then((n) => console.log('gave', n, jobs), (n) => console.log('caught', n, jobs));
})();
