// `Date` and `performance`, on the loop's clock.
/* global DOMException */
import { native } from './native.js';

const { timeOrigin } = native;
const now = () => Math.floor(timeOrigin + native.now());

let entries = [];

/** Each is called with every new mark and measure. */
export const entryObservers = new Set();

class PerformanceEntry {
  constructor(name, entryType, startTime, duration, detail = null) {
    Object.assign(this, { name: String(name), entryType, startTime, duration, detail });
    entries.push(this);
    entryObservers.forEach((observe) => observe(this));
  }
}
class PerformanceMark extends PerformanceEntry {}
class PerformanceMeasure extends PerformanceEntry {}

function timeOf(mark) {
  if (typeof mark !== 'string') return mark;
  const found = entries.findLast(({ name, entryType }) => name === mark && entryType === 'mark');
  if (!found) throw new DOMException(`The "${mark}" performance mark has not been set`, 'SyntaxError');
  return found.startTime;
}

const matches = (name, type) => (entry) => (name ?? entry.name) === entry.name && (type ?? entry.entryType) === entry.entryType;
const clearing = (type) => (name) => void (entries = entries.filter((entry) => !matches(name, type)(entry)));

export const performance = {
  timeOrigin,
  now: () => native.now(),
  mark: (name, { startTime = native.now(), detail } = {}) => new PerformanceMark(name, 'mark', startTime, 0, detail),
  measure(name, from, to) {
    const { start, end, duration, detail } = typeof from === 'object' ? from : { start: from, end: to };
    const last = timeOf(end) ?? (start !== undefined && duration !== undefined ? timeOf(start) + duration : native.now());
    const first = timeOf(start) ?? last - (duration ?? last);
    return new PerformanceMeasure(name, 'measure', first, last - first, detail);
  },
  getEntries: () => [...entries],
  getEntriesByName: (name, type) => entries.filter(matches(name, type)),
  getEntriesByType: (type) => entries.filter(matches(undefined, type)),
  clearMarks: clearing('mark'),
  clearMeasures: clearing('measure'),
  eventLoopUtilization(first, second) {
    const total = { idle: native.idleTime(), active: native.now() - native.idleTime() };
    const [later, earlier] = second ? [first, second] : [total, first ?? { idle: 0, active: 0 }];
    const [idle, active] = [later.idle - earlier.idle, later.active - earlier.active];
    return { idle, active, utilization: active / (idle + active) || 0 };
  },
};

export const LoopDate = new Proxy(Date, {
  construct: (Real, args, target) => Reflect.construct(Real, args.length > 0 ? args : [now()], target),
  apply: (Real) => String(new Real(now())),
});
LoopDate.now = now;
LoopDate.prototype.constructor = LoopDate;
