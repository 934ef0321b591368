// Run with: --profile browser --page .outer/.inner --click .inner
// A user's click bubbles with no script beneath it, so microtasks run after each listener.
const outer = document.querySelector('.outer');
const inner = document.querySelector('.inner');

new MutationObserver(() => console.log('mutate')).observe(outer, { attributes: true });

function react() {
  console.log('click');
  setTimeout(() => console.log('timeout'), 0);
  Promise.resolve().then(() => console.log('promise'));
  outer.setAttribute('data-clicked', 'yes');
}

inner.addEventListener('click', react);
outer.addEventListener('click', react);
