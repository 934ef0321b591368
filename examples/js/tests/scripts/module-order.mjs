// A module's body is a microtask, so its promise jobs come before its ticks.
/* global console, process */
process.nextTick(() => console.log('tick'));
Promise.resolve().then(() => console.log('promise'));
