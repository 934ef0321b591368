// Nothing is scheduled, so the loop has no say. A call ends before the next line begins.
function second() {
  console.log('2');
}

console.log('1');
second();
console.log('3');
