// What a script can see of `Promise.any` and `then`, which the host wraps.
const isConstructor = (value) => attempt(() => typeof Reflect.construct(Object, [], value)) === 'object';
const reasonOf = (promise) => promise.then(() => 'fulfilled', (error) => error);

function attempt(action) {
  try {
    return action();
  } catch (error) {
    return error.name;
  }
}

for (const [owner, name] of [[Promise, 'any'], [Promise.prototype, 'then'], [Promise.prototype, 'finally']]) {
  const { value, ...flags } = Object.getOwnPropertyDescriptor(owner, name);
  console.log(value.name, value.length, flags, isConstructor(value), 'prototype' in value, /\[native code]/.test(value));
  console.log([undefined, 1, {}, () => {}].map((self) => attempt(() => value.call(self, []))));
}

(async () => {
  for (const inputs of [[], [Promise.reject(1), Promise.reject(2)]]) {
    const error = await reasonOf(Promise.any(inputs));
    console.log(error.name, error.message, error.errors, Object.keys(error));
  }

  const own = new AggregateError([]);
  const throwing = { [Symbol.iterator]() { throw own; } };
  console.log(await reasonOf(Promise.any(throwing)) === own, JSON.stringify(own.message));

  const seen = [];
  class Watched extends Promise {
    constructor(executor) {
      seen.push(`new ${executor.length}`);
      super(executor);
    }

    static get resolve() {
      seen.push('get');
      return function resolve(...values) {
        seen.push(`resolve ${this.name} ${values}`);
        return Promise.reject(values[0]);
      };
    }
  }
  const watched = Watched.any([1, 2]);
  Watched.any([]).catch(() => {});
  console.log(watched instanceof Watched, seen.join());
  console.log((await reasonOf(watched)).message);

  class Broken extends Promise {
    static resolve = null;
  }
  console.log((await reasonOf(Broken.any([]))).name);
  console.log(attempt(() => Promise.any.call(function Lazy(executor) { executor(() => {}, 1); }, [])));

  const handler = new Proxy(() => {}, { get: (_, key) => console.log('read', key) });
  await Promise.resolve().then(handler);
})();
