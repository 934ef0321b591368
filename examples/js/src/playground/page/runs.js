// Runs a form, and shows the result in one of three views.
// The viewer runs in a sandboxed frame, which cannot read the secret.
/* global $, element, PROFILES, readForm, clicksOf, latestSecret, drawLines, showRow, endingOf, withoutEscapes, prepare, drawOutput */
/* exported run, clearResult, drawFreshness, saveTrace */

let view = 'steps';
/** The `form` whose result is on show, with its `errors` and any `trace`. */
let shown = null;
let requests = new AbortController();

/** The date and the random numbers that all the runs of one result get. */
const newLuck = () => ({ date: Date.now(), seed: [...crypto.getRandomValues(new Uint8Array(16))] });

async function ask({ form, luck, signal }, fields) {
  const job = { code: form.code.toWellFormed(), profile: form.profile, page: form.page, clicks: clicksOf(form), ...luck, ...fields };
  const response = await fetch(`/run?secret=${latestSecret()}`, { method: 'POST', body: JSON.stringify(job), signal }).catch(() => {
    throw new Error('The playground does not answer. Start it again, and open the address that it prints. Your code stays here.');
  });
  if (!response.ok) throw new Error(await response.text());
  const answer = await response.json();
  signal.throwIfAborted();
  return { ...answer, runs: answer.runs.map((each) => prepare(each, luck.date)) };
}

function showErrors(text) {
  $('errors').textContent = withoutEscapes(text);
  $('errors').hidden = text === '';
}

/** Says whether the result is still that of the form, and marks the lines of its errors only if so. */
function drawFreshness() {
  const form = readForm();
  const matters = (field) => field !== 'profile' || view !== 'profiles';
  const isStale = shown !== null && Object.keys(form).some((field) => matters(field) && form[field] !== shown.form[field]);
  $('stale').hidden = !isStale;
  $('watch').classList.toggle('stale', isStale);
  drawLines(shown && !isStale ? shown.errors : []);
}

/** Also gives up the runs under way, which ends their processes. */
function clearResult() {
  requests.abort();
  requests = new AbortController();
  shown = null;
  $('save').disabled = true;
  $('status').textContent = '';
  $('result').replaceChildren();
  showErrors('');
  drawFreshness();
}

/** Each view fills the result, and returns its `runs` and the `status` that says how they went. */
const VIEWS = { steps: showSteps, profiles: showProfiles, orders: showOrders };

async function run(name = view, { form = readForm(), luck = newLuck(), schedule } = {}) {
  clearResult();
  const { signal } = requests;
  view = name;
  for (const each of Object.keys(VIEWS)) $(`show-${each}`).ariaPressed = each === view;
  $('status').textContent = 'Running…';
  try {
    const { status, runs, trace } = await VIEWS[view]({ form, luck, signal, schedule });
    shown = { form, trace, errors: runs.flatMap((each) => each.uncaught) };
    $('status').textContent = status;
    $('watch').scrollIntoView({ block: 'nearest' });
  } catch (error) {
    if (signal.aborted) return;
    shown = { form, errors: [] };
    $('status').textContent = '';
    showErrors(error.message);
  }
  // The user may have typed on meanwhile.
  drawFreshness();
  const marked = $('numbers').querySelector('.error');
  if (marked) showRow(marked);
}

async function showSteps(request) {
  const { form, schedule } = request;
  const { refusal, runs, trace } = await ask(request, { wants: 'trace', schedule });
  if (refusal) throw new Error(refusal);
  const [{ uncaught, stop }] = runs;
  const errors = uncaught.map(({ line, text }) => (line ? `Line ${line}: ${text}` : text));
  showErrors([...errors, ...(stop ? [endingOf(runs[0])] : [])].join('\n'));
  const frame = Object.assign(document.createElement('iframe'), { title: 'The steps of the run', sandbox: 'allow-scripts', srcdoc: trace });
  // So that the arrow keys step at once, unless the user is at a field.
  frame.onload = () => document.activeElement.matches('textarea, input, select') || frame.focus();
  $('result').append(frame);
  $('save').disabled = false;
  const timing = schedule ? ', in one of the other possible orders' : '';
  return { status: `Run under the ${form.profile} profile${timing}. ${stop ? '' : endingOf(runs[0])}`.trim(), runs, trace };
}

async function showProfiles(request) {
  const answers = await Promise.all(PROFILES.map((profile) => ask(request, { wants: 'output', profile })));
  const runs = answers.flatMap((answer) => answer.runs);
  if (runs.length === 0) throw new Error(answers[0].refusal);
  const columns = element($('result'), 'div', 'columns');
  answers.forEach(({ refusal, runs: [own] }, index) => {
    const [column, profile] = [element(columns, 'div', 'column'), PROFILES[index]];
    element(column, 'h2', '', profile);
    if (refusal) return void element(column, 'p', 'crash', refusal);
    drawOutput(column, own, runs);
    element(column, 'button', '', 'Step through').onclick = () => {
      // A result that is out of date has no say in the form.
      if ($('stale').hidden) {
        $('profile').value = profile;
        $('profile').dispatchEvent(new Event('change'));
      }
      run('steps', { ...request, form: { ...request.form, profile } });
    };
  });
  return { status: verdictOn(runs), runs };
}

function verdictOn(runs) {
  const MARKED = 'Lines that are not the same in all of them are marked.';
  if (runs.length < PROFILES.length) return `Not every profile could run this. ${MARKED}`;
  if (runs.some((each) => each.stop)) return `Not every run came to its end. ${MARKED}`;
  if (runs.some((each) => each.key !== runs[0].key)) return `The profiles differ. ${MARKED}`;
  const isExact = runs.every((each) => each.lines.every((line, row) => line.text === runs[0].lines[row].text));
  return `All three profiles print the same${isExact ? '' : ', apart from timestamps'}.`;
}

async function showOrders(request) {
  const { refusal, runs, summary, leftOut } = await ask(request, { wants: 'orders' });
  if (refusal) throw new Error(refusal);
  // The plain run comes first, so it stands for any that the search has found with the same output.
  const orders = [...Map.groupBy(runs, (each) => each.key).values()].map(([first]) => first);
  const list = element($('result'), 'div', 'columns');
  orders.forEach((order, index) => {
    const card = element(list, 'div', index === 0 ? 'order own' : 'order');
    element(card, 'h2', '', index === 0 ? 'Order 1: what Run shows' : `Order ${index + 1}`);
    drawOutput(card, order, [orders[0]]);
    element(card, 'button', '', 'Step through').onclick = () => run('steps', { ...request, schedule: order.schedule });
  });
  if (summary === null) return { status: 'Other orders are not known: a run that does not end cannot be searched.', runs };
  const sentences = [
    orders.length === 1 ? '1 order was found.' : `${orders.length} orders are shown. Lines that differ from Run’s are marked.`,
    leftOut > 0 && `${leftOut} more outcomes are left out.`,
    orders.length < runs.length - 1 && 'Outcomes that differ only in timestamps or colours are shown once.',
    `The search: ${summary}.`,
  ];
  return { status: sentences.filter(Boolean).join(' '), runs };
}

function saveTrace() {
  const href = URL.createObjectURL(new Blob([shown.trace], { type: 'text/html' }));
  Object.assign(document.createElement('a'), { href, download: 'trace.html' }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
