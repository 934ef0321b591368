// Small additions to QuickJS's promises. None adds or moves a job.
import { native } from './native.js';
import { tracedThen } from './trace.js';

const builtIn = { then: Promise.prototype.then, any: Promise.any };

/** The line of the handler that a promise follows: a place for a rejection that has no other. */
export const handlerLines = new WeakMap();

Promise.prototype.then = function then(onFulfilled, onRejected) {
  const next = tracedThen(builtIn.then, this, onFulfilled, onRejected);
  const handler = onFulfilled ?? onRejected;
  handlerLines.set(next, handler?.fileName === native.file ? handler.lineNumber : handlerLines.get(this));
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
