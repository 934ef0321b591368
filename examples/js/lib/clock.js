// `Date` and `performance`, on the loop's clock.
import { native } from './native.js';

const { timeOrigin } = native;
const now = () => Math.floor(timeOrigin + native.now());

export const performance = { timeOrigin, now: () => native.now() };

export const LoopDate = new Proxy(Date, {
  construct: (Real, args, target) => Reflect.construct(Real, args.length > 0 ? args : [now()], target),
  apply: (Real) => String(new Real(now())),
});
LoopDate.now = now;
LoopDate.prototype.constructor = LoopDate;
