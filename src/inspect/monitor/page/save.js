// Appended to a trace that the monitor serves. A copy that has been saved needs no such link.
if (location.protocol !== 'file:') {
  const link = Object.assign(document.createElement('a'), { id: 'save', textContent: 'Save', href: location.pathname, download: '' });
  document.querySelector('nav').append(link);
}
