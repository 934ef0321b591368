const first = require('./parts/common.cjs');
console.log(first === require('./parts/../parts/common.cjs'), require('./parts/data'), require.main === module);
console.log(require('./parts/counter.mjs').value, this === module.exports);
for (const name of ['./parts/missing', 'no-such-package']) {
  try {
    require(name);
  } catch (error) {
    console.log(error.code);
  }
}
