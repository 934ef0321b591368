// The outputs of several runs side by side, with their differences marked.
/* global element */
/* exported endingOf, withoutEscapes, prepare, drawOutput */

/** A terminal's codes for colours, for the cursor and for links. */
// eslint-disable-next-line no-control-regex
const withoutEscapes = (text) => text.replace(/\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))/g, '');

const DAY_MS = 86_400_000;

/**
 * Blanks the timestamps of a run that began at `date`. That a line is printed a millisecond later
 * does not make another order.
 */
function withoutTimestamps(text, date) {
  return text.replace(/\b\d{13}\b|\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/g, (stamp) => {
    const time = stamp.includes('T') ? Date.parse(stamp) : Number(stamp);
    return date <= time && time < date + DAY_MS ? '\0' : stamp;
  });
}

function endingOf({ code, stop, uncaught }) {
  if (stop) return `It was ${stop}.`;
  if (uncaught.length > 0) return `It had an uncaught error, and its exit code is ${code}.`;
  return code === 0 ? '' : `It ended with exit code ${code}.`;
}

/** Gives a run, and each of its lines, a `key`. Those that count as the same have the same key. */
function prepare(run, date) {
  const lines = run.lines.map(({ stream, text }) => {
    const plain = withoutEscapes(text);
    return { stream, text: plain, key: withoutTimestamps(plain, date) };
  });
  return { ...run, lines, key: JSON.stringify([lines.map((line) => line.key), run.moreHash, endingOf(run)]) };
}

/** Marks each line that one of `others` does not have in the same place. */
function drawOutput(parent, run, others) {
  const list = element(parent, 'ol', 'lines');
  run.lines.forEach(({ stream, text, key }, row) => {
    const differs = others.some((other) => other.lines[row]?.key !== key);
    element(list, 'li', differs ? `${stream} differs` : stream, text);
  });
  if (run.lines.length === 0) element(parent, 'p', 'note', 'It prints nothing.');
  if (run.moreLines > 0) {
    const differs = others.some((other) => other.moreHash !== run.moreHash);
    element(parent, 'p', differs ? 'note differs' : 'note', `and ${run.moreLines} more lines${differs ? ', which differ' : ''}`);
  }
  if (endingOf(run)) element(parent, 'p', 'crash', endingOf(run));
}
