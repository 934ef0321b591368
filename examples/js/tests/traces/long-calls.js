// Calls of several lines, aliases, and code that runs without a call.
const say = console.log;
const apply = (
  callback,
  value,
) => callback(
  value,
);

class Counter {
  constructor(start) {
    console.log('made', start);
  }

  get value() {
    console.log('read');
    return 1;
  }

  set value(next) {
    console.log('written', next);
  }

  static make() {
    return new Counter(
      0,
    );
  }
}

function first(value) {
  say('first', value);
  return value;
}

const counter = Counter
  .make();
counter
  .value =
  first(
    counter
      .value,
  );
apply(
  first,
  first(
    first(1),
  ),
);
[1, 2]
  .map((each) => first(each))
  .forEach(function visit(each) {
    setTimeout(
      first.bind(null, each),
      each,
    );
  });
console.log(`${{ toString: () => first('converted') }}`);
function* numbers() {
  yield first('yielded');
}
for (const number of numbers()) {
  first(number);
}
