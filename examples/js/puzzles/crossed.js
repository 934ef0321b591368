// Each callback schedules one of the other kind. Possible orders finds three outputs.
setImmediate(() => {
  console.log('setImmediate1');
  setTimeout(() => console.log('setTimeout1'), 0);
});

setTimeout(() => {
  console.log('setTimeout2');
  setImmediate(() => console.log('setImmediate2'));
}, 0);
