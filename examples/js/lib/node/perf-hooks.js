// `require('perf_hooks')`: marks and measures, and the loop's delay.
import { entryObservers, performance } from '../clock.js';
import { expectFunction, unsupported } from '../errors.js';
import { timers } from '../timers.js';

/** As in Node, it hears of its entries in an immediate. */
class PerformanceObserver {
  #callback;
  #types = [];
  #entries = [];

  #hear = (entry) => {
    if (this.#types.includes(entry.entryType) && this.#entries.push(entry) === 1) timers.setImmediate(() => this.#deliver());
  };

  constructor(callback) {
    expectFunction(callback);
    this.#callback = callback;
  }

  #deliver() {
    const entries = this.takeRecords().sort((a, b) => a.startTime - b.startTime);
    const having = (field) => (value) => entries.filter((entry) => entry[field] === value);
    const list = { getEntries: () => entries, getEntriesByName: having('name'), getEntriesByType: having('entryType') };
    if (entries.length > 0) this.#callback(list, this);
  }

  observe({ type, buffered, entryTypes = [...this.#types, type] }) {
    const other = entryTypes.find((each) => each !== 'mark' && each !== 'measure');
    if (other !== undefined) throw unsupported(`observing '${other}' entries`);
    this.#types = entryTypes;
    entryObservers.add(this.#hear);
    if (buffered && type) performance.getEntriesByType(type).forEach(this.#hear);
  }

  takeRecords() {
    return this.#entries.splice(0);
  }

  disconnect() {
    entryObservers.delete(this.#hear);
    [this.#types, this.#entries] = [[], []];
  }
}

/** The times between the runs of an interval, in nanoseconds. */
class IntervalHistogram {
  #resolution;
  #timer;
  /** How often each time has been seen, to three digits, so that a long run takes little memory. */
  #counts = new Map();

  constructor(resolution) {
    this.#resolution = resolution;
  }

  enable() {
    if (this.#timer) return false;
    let last;
    this.#timer = timers.setInterval(() => {
      const now = performance.now();
      const time = Number(((now - last) * 1e6).toPrecision(3));
      if (last !== undefined) this.#counts.set(time, (this.#counts.get(time) ?? 0) + 1);
      last = now;
    }, this.#resolution).unref();
    return true;
  }

  disable() {
    const wasEnabled = Boolean(this.#timer?.close());
    this.#timer = undefined;
    return wasEnabled;
  }

  reset() {
    this.#counts.clear();
  }

  #sum(term) {
    return [...this.#counts].reduce((sum, [time, count]) => sum + term(time) * count, 0);
  }

  percentile(percent) {
    let below = (this.count * percent) / 100;
    return [...this.#counts].sort(([a], [b]) => a - b).find(([, count]) => (below -= count) <= 0)?.[0] ?? 0;
  }

  get count() {
    return this.#sum(() => 1);
  }

  get min() {
    return this.percentile(0);
  }

  get max() {
    return this.percentile(100);
  }

  get mean() {
    return this.#sum((time) => time) / this.count;
  }

  get stddev() {
    const { mean, count } = this;
    return Math.sqrt(this.#sum((time) => (time - mean) ** 2) / count);
  }
}

export default {
  performance,
  PerformanceObserver,
  monitorEventLoopDelay: ({ resolution = 10 } = {}) => new IntervalHistogram(resolution),
};
