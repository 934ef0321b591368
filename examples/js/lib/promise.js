// Small additions to QuickJS's promises. None adds or moves a job.
//
// Each is a proxy of the built-in function, so that its name, its length and its text stay as they
// are, and it is still no constructor. They call nothing that a script could have replaced.
import { hasStack, placeOfFunction } from './errors.js';
import { native } from './native.js';
import { tracedFinally, tracedThen } from './trace.js';

const { apply, defineProperty, getPrototypeOf } = Reflect;
const [{ isError }, aggregate] = [Error, AggregateError.prototype];

/** The trap takes the function's name, by which a trace finds the script's call. */
function wrap(owner, name, trap) {
  defineProperty(trap, 'name', { value: name });
  owner[name] = new Proxy(owner[name], { __proto__: null, apply: trap });
}

const places = new WeakMap();
const [getPlace, setPlace] = [places.get.bind(places), places.set.bind(places)];

/** The place of the handler that a promise follows, to report a rejection that has no other place. */
export const handlerPlace = getPlace;

wrap(Promise.prototype, 'then', (then, promise, handlers) => {
  const next = tracedThen(then, promise, handlers);
  setPlace(next, placeOfFunction(handlers[0] ?? handlers[1]) ?? getPlace(promise));
  return next;
});

if (native.isTracing) wrap(Promise.prototype, 'finally', tracedFinally);

/** QuickJS gives the error of `Promise.any` no message. Unlike one that a script has made, it has no stack either. */
function addMessage(error) {
  if (isError(error) && getPrototypeOf(error) === aggregate && !hasStack(error)) {
    defineProperty(error, 'message', { __proto__: null, value: 'All promises were rejected', writable: true, configurable: true });
  }
  return error;
}

// The built-in function is given a stand-in for the promise's class, which sees the error on its way
// to `reject`. It asks the real class for the same things, in the same order.
wrap(Promise, 'any', (any, Type, args) => {
  function StandIn(executor) {
    return new Type((resolve, reject) => {
      executor(resolve, typeof reject === 'function' ? (error) => reject(addMessage(error)) : reject);
    });
  }
  defineProperty(StandIn, 'resolve', {
    __proto__: null,
    get() {
      const { resolve } = Type;
      return typeof resolve === 'function' ? (value) => apply(resolve, Type, [value]) : resolve;
    },
  });
  return apply(any, StandIn, args);
});
