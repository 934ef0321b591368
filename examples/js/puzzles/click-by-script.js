// Run with: --profile browser --page .outer/.inner
// The same page as click-by-user.js, but the script clicks. It is still running between the two
// listeners, so the microtasks wait, and the observer hears both writes in one call.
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

inner.click();
