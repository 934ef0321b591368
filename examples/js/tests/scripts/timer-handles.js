// Arguments, `this`, clearing and references.
for (const schedule of [setTimeout, setInterval, setImmediate, process.nextTick, queueMicrotask]) {
  try {
    schedule('code');
  } catch (error) {
    console.log(error.name, error.code, error.message);
  }
}
for (const nothing of [undefined, null, 12345, 'x', {}]) [clearTimeout, clearInterval, clearImmediate].forEach((clear) => clear(nothing));

const wrong = () => console.log('WRONG');
clearTimeout(+setTimeout(wrong, 1));
clearTimeout(`${setTimeout(wrong, 1)}`);
clearInterval(setTimeout(wrong, 1));
clearTimeout(setInterval(wrong, 1));
setTimeout(wrong, 1).close();
setTimeout(wrong, 1e6).unref().refresh();
setInterval(wrong, 1e6).unref();

const dropped = setImmediate(wrong);
console.log(dropped.hasRef(), dropped.unref().hasRef(), dropped.ref().hasRef());
clearImmediate(dropped);
console.log(dropped.hasRef(), dropped.constructor.name);

process.nextTick((...args) => console.log('tick', args), 1, 2);
const first = setImmediate(function (...args) {
  console.log('immediate', this === first, args, first.hasRef());
  clearImmediate(second);
  const timer = setTimeout(function (...args) {
    console.log('timeout', this === timer, args, typeof timer, timer.constructor.name);
    let beats = 0;
    setInterval(function (step) {
      console.log('beat', (beats += step));
      if (beats < 3) return;
      clearInterval(this);
      clearTimeout(timer);
      console.log('spent', timer.hasRef(), timer.refresh() === timer);
    }, '2', 1);
  }, null, 'a', 'b');
}, 'x');
const second = setImmediate(wrong);
