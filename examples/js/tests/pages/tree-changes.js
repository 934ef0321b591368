const list = document.body.appendChild(document.createElement('ul'));
const names = (nodes) => [...nodes].map((node) => node.nodeName).join('+');
new MutationObserver((records) => {
  for (const it of records) console.log(it.type, it.target.nodeName, it.attributeName, it.oldValue, names(it.addedNodes), names(it.removedNodes));
}).observe(list, { childList: true, subtree: true, attributeOldValue: true, characterDataOldValue: true });
Promise.resolve().then(() => console.log('before'));
list.innerHTML = '<li class="a b" data-n="1">one</li><li>two</li>';
const [first, second] = list.children;
first.firstChild.data = 'uno';
first.classList.toggle('a');
first.dataset.n++;
second.hidden = true;
second.style.backgroundColor = 'red';
list.append(first, 'text');
second.remove();
list.insertAdjacentHTML('afterbegin', '<li id=x><br></li>');
Promise.resolve().then(() => console.log('after'));
console.log(list.outerHTML, second.outerHTML, second.isConnected);
console.log(document.querySelectorAll('ul > li.b, body #x br, [data-n="2"]').length, first.closest('ul') === list);
