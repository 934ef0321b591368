const trace = JSON.parse(document.getElementById('trace').textContent);
const row = ([origin, phase]) => `${phase}: ${trace.origins[origin].join(' ')}`;
document.getElementById('list').textContent = trace.callbacks.map(row).join('\n');
