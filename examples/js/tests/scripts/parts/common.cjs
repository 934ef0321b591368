/* global console */
console.log('common runs', require.main === module);
const answer = 42;
const twice = (n) => 2 * n;
module.exports = { answer, twice };
