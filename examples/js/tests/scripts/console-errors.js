// How console.log shows errors. Call sites differ between engines, so there are none.
console.log(new TypeError('top').stack.split('\n')[0], /\n    at .*console-errors\.js:2/.test(new Error().stack));
Error.stackTraceLimit = 0;

class Plain extends Error {}
class ParseError extends Error {}
class Named extends Error {
  constructor(message) {
    super(message);
    this.name = 'Named';
    this.detail = { line: 3 };
    Error.captureStackTrace(this, Named);
  }
}
for (const error of [
  new Error('boom'),
  new RangeError(),
  new Plain('plain'),
  new ParseError('parse'),
  new Named('named'),
  Object.assign(new Error('coded'), { code: 'E_CODE' }),
  new Error('outer', { cause: new Error('inner') }),
  new AggregateError([new Error('one'), 2], 'many'),
  new Error('two\nlines'),
  Object.assign(new Error('own'), { stack: 'Error: own\n    at somewhere' }),
]) {
  console.log(error);
  console.log({ error }, String(error));
}
