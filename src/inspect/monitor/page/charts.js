// The two charts. A sample is what one loop did between two answers of the monitor.
/* exported CHART_MS, PHASES, sampleBetween, drawPhases, drawDelay */

const CHART_MS = 60_000;
const PHASES = ['timers', 'pending', 'poll', 'check', 'close', 'other'];
const MARGIN = { left: 48, top: 8, bottom: 20 };

/** `before` and `after` are two answers for one loop. */
function sampleBetween({ totals: before }, { totals: after, held_ms: held }) {
  const growth = (get) => get(after) - get(before);
  const length = growth((it) => it.uptime_ms);
  const shares = Object.fromEntries(PHASES.map((phase) => [phase, 0]));
  for (const phase of Object.keys(after.phase_ms)) {
    shares[phase in shares ? phase : 'other'] += growth((it) => it.phase_ms[phase]) / length;
  }
  const turns = growth((it) => it.turns);
  const bounds = Object.keys(after.turns_over_ms).map(Number).sort((a, b) => a - b);
  const bound = bounds.find((ms) => growth((it) => it.turns_over_ms[ms]) === 0) ?? bounds.at(-1);
  return {
    from: before.uptime_ms,
    until: after.uptime_ms,
    shares,
    mean: turns > 0 ? growth((it) => it.turn_ms) / turns : 0,
    // A turn is counted only when it ends, and a stuck one never does.
    longest: Math.max(turns > 0 ? bound : 0, held),
  };
}

function shape(tag, attributes, text = '') {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

/** Draws the grid, and the shapes that `draw` makes of each sample. Heights run from 0 to 1. */
function drawChart(svg, samples, gridLines, draw) {
  const { width, height } = svg.getBoundingClientRect();
  const end = samples.at(-1)?.until ?? 0;
  const x = (ms) => width - (width - MARGIN.left) * Math.min(1, (end - ms) / CHART_MS);
  const y = (level) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - Math.min(1, Math.max(0, level)));
  const grid = gridLines.flatMap(([level, text]) => [
    shape('line', { x1: MARGIN.left, x2: width, y1: y(level), y2: y(level) }),
    shape('text', { x: MARGIN.left - 6, y: y(level) + 4, 'text-anchor': 'end' }, text),
  ]);
  const marks = samples.flatMap((sample) => {
    const [left, right] = [x(sample.from), x(sample.until)];
    const bar = (tone, low, high) => shape('rect', {
      class: tone, x: left, width: Math.max(1, right - left - 1), y: y(high), height: Math.max(0, y(low) - y(high)),
    });
    const dot = (tone, level) => shape('circle', { class: tone, cx: (left + right - 1) / 2, cy: y(level), r: 2.5 });
    return draw(sample, bar, dot);
  });
  svg.replaceChildren(
    ...grid,
    ...marks,
    shape('text', { x: MARGIN.left, y: height - 4 }, 'a minute ago'),
    shape('text', { x: width, y: height - 4, 'text-anchor': 'end' }, 'now'),
  );
}

function drawPhases(svg, samples) {
  drawChart(svg, samples, [[0, '0%'], [0.5, '50%'], [1, '100%']], ({ shares }, bar) => {
    let top = 0;
    return PHASES.map((phase) => bar(phase, top, top += shares[phase]));
  });
}

/** The scale is logarithmic, from 10 µs to 10 s. */
function drawDelay(svg, samples) {
  const level = (ms) => (Math.log10(ms) + 2) / 6;
  const grid = [[0.01, '10 µs'], [1, '1 ms'], [100, '0.1 s'], [10_000, '10 s']].map(([ms, text]) => [level(ms), text]);
  drawChart(svg, samples, grid, ({ mean, longest }, bar, dot) => [
    bar('longest', 0, level(longest)),
    ...(mean > 0 ? [dot('mean', level(mean))] : []),
  ]);
}
