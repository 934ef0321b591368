// A required file runs at once, and what it schedules waits for the whole main script.
console.log('main starts');
require('./parts/helper.cjs');
process.nextTick(() => console.log("main's tick"));
console.log('main ends');
