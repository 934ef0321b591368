async function* numbers() {
  console.log('begun');
  yield await Promise.resolve(1);
  yield 2;
}

async function fail() {
  await null;
  throw new Error('caught later');
}

async function main() {
  for await (const number of numbers()) {
    console.log(number);
  }
  try {
    await fail();
  } catch (error) {
    console.log(error.message);
  }
  await new Promise((resolve) => {
    setImmediate(resolve);
  });
  check();
}

function check() {
  throw new RangeError('never handled');
}

main();
