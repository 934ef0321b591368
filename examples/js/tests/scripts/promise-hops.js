// Each construct resumes after as many microtasks as in V8.
let now = 0;
(function tick() {
  if (++now < 15) queueMicrotask(tick);
})();
const at = (label) => () => console.log(label, now);
const done = Promise.resolve();

done.then(at('then'));
done.then(() => done).then(at('returned promise'));
done.finally(() => {}).then(at('finally'));
new Promise((resolve) => resolve(done)).then(at('resolved with a promise'));
Promise.resolve({ then: (resolve) => resolve() }).then(at('thenable'));
(async () => {})().then(at('async'));
(async () => done)().then(at('async return'));
(async () => await done)().then(at('async return await'));
(async () => { await { then: (resolve) => resolve() }; })().then(at('await thenable'));
(async () => { throw 1; })().catch(at('async throw'));
for (const name of ['all', 'allSettled', 'race', 'any']) Promise[name]([done, 1]).then(at(name));
(async () => { for await (const _ of [1, done]); })().then(at('for await'));
const steps = (async function* () { yield 1; yield done; return done; })();
for (const step of [1, 2, 3, 4]) steps.next().then(at(`generator ${step}`));
(async function* () { yield* [1]; })().next().then(at('yield*'));
(async function* () {})().return(1).then(at('generator return'));
Promise.any([Promise.reject(1)]).catch((error) => console.log(`${error}`, error.errors, now));
