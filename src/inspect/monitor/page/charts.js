// The three charts, from the history that the server keeps. Time for which it has none is hatched.
/* global make, update, count */
/* exported PHASES, utilisation, drawPhases, drawDelay, drawTasks */

const PHASES = ['timers', 'pending', 'poll', 'check', 'close', 'other'];
const MARGIN = { left: 52, top: 8, bottom: 20 };
const MINUTE = { ms: 60_000, text: 'a minute earlier' };
const TEN_MINUTES = { ms: 600_000, text: 'ten minutes earlier' };

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** The share of these seconds in which the loop was awake, or null if there are none. */
function utilisation(seconds) {
  const length = sum(seconds.map((it) => it.until_ms - it.from_ms));
  return length > 0 ? Math.min(1, sum(seconds.flatMap((it) => Object.values(it.phase_ms))) / length) : null;
}

/**
 * Draws the grid, and the marks that `draw` makes with the two scales. Levels run from 0 to 1.
 * `end` has the loop's clock at the right edge, and what to call that moment.
 */
function drawChart(svg, { span, end, knownFrom = end.ms, gridLines }, draw) {
  const { width, height } = svg.getBoundingClientRect();
  const x = (ms) => width - (width - MARGIN.left) * Math.min(1, Math.max(0, (end.ms - ms) / span.ms));
  const y = (level) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - Math.min(1, Math.max(0, level)));
  const unknown = x(knownFrom) - MARGIN.left;
  update(
    svg,
    make('rect', { class: 'unknown', x: MARGIN.left, width: Math.max(0, unknown), y: y(1), height: y(0) - y(1) }),
    gridLines.map(([level, text]) => [
      make('line', { x1: MARGIN.left, x2: width, y1: y(level), y2: y(level) }),
      make('text', { x: MARGIN.left - 6, y: y(level) + 4, 'text-anchor': 'end' }, text),
    ]),
    make('text', { x: MARGIN.left + 6, y: y(0.85) }, unknown > 110 && 'before it started'),
    make('text', { x: MARGIN.left, y: height - 4 }, span.text),
    make('text', { x: width, y: height - 4, 'text-anchor': 'end' }, end.text),
    draw(x, y),
  );
}

function drawSeconds(svg, { seconds }, end, gridLines, draw) {
  drawChart(svg, { span: MINUTE, end, knownFrom: seconds[0]?.from_ms, gridLines }, (x, y) => seconds.map((second) => {
    const [left, right] = [x(second.from_ms), x(second.until_ms)];
    const bar = (tone, low, high) => right > left && high > low && make('rect', {
      class: tone, x: left, width: Math.max(1, right - left - 1), y: y(high), height: y(low) - y(high),
    });
    const dot = (tone, level) => right > left && make('circle', { class: tone, cx: (left + right - 1) / 2, cy: y(level), r: 2 });
    return draw(second, bar, dot);
  }));
}

function drawPhases(svg, history, end) {
  drawSeconds(svg, history, end, [[0, '0%'], [0.5, '50%'], [1, '100%']], (second, bar) => {
    const times = Object.entries(second.phase_ms);
    const timeOf = (tone) => sum(times.filter(([phase]) => (PHASES.includes(phase) ? phase : 'other') === tone).map(([, ms]) => ms));
    let top = 0;
    return PHASES.map((tone) => bar(tone, top, top += timeOf(tone) / (second.until_ms - second.from_ms)));
  });
}

/** The scale is logarithmic, from 10 µs to 10 s. */
function drawDelay(svg, history, end) {
  const level = (ms) => (Math.log10(ms) + 2) / 6;
  const grid = [[0.01, '10 µs'], [1, '1 ms'], [100, '0.1 s'], [10_000, '10 s']].map(([ms, text]) => [level(ms), text]);
  drawSeconds(svg, history, end, grid, (second, bar, dot) => [
    bar('longest', 0, level(second.longest_ms)),
    second.turns > 0 && dot('mean', level(second.turn_ms / second.turns)),
  ]);
}

function drawTasks(svg, { history, totals }, end) {
  const counts = [...history.counts, { ...totals, at_ms: end.ms }];
  const series = ['tasks', 'tokio_tasks'].filter((name) => totals[name] !== null);
  const most = Math.max(10, ...counts.flatMap((it) => series.map((name) => it[name])));
  const top = [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(most))).find((it) => it >= most);
  const gridLines = [0, 0.5, 1].map((level) => [level, top >= 100_000 ? `${count(level * top / 1000)}k` : count(level * top)]);
  drawChart(svg, { span: TEN_MINUTES, end, knownFrom: counts[0].at_ms, gridLines }, (x, y) => series.map((name) => (
    make('polyline', { class: name, points: counts.map((it) => `${x(it.at_ms)},${y(it[name] / top)}`).join(' ') })
  )));
}
