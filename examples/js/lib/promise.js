// Small additions to QuickJS's promises. None adds or moves a job.
import { sources } from './errors.js';
import { tracedThen } from './trace.js';

const builtIn = { then: Promise.prototype.then, any: Promise.any };

/** The place of the handler that a promise follows, to report a rejection that has no other place. */
export const handlerPlaces = new WeakMap();

Promise.prototype.then = function then(onFulfilled, onRejected) {
  const next = tracedThen(builtIn.then, this, onFulfilled, onRejected);
  const handler = onFulfilled ?? onRejected;
  const isScripts = sources.has(handler?.fileName);
  handlerPlaces.set(next, isScripts ? [handler.fileName, handler.lineNumber] : handlerPlaces.get(this));
  return next;
};

// QuickJS gives this error no message.
Promise.any = function any(inputs) {
  const message = 'All promises were rejected';
  const named = (error) => (error instanceof AggregateError ? new AggregateError(error.errors, message) : error);
  const Type = this;
  function Naming(executor) {
    return new Type((resolve, reject) => executor(resolve, (error) => reject(named(error))));
  }
  Naming.resolve = (value) => Type.resolve(value);
  return builtIn.any.call(Naming, inputs);
};
