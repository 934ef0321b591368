/* global console */
export let value = 1;
export const raise = () => (value += 1);
console.log('counter runs');
