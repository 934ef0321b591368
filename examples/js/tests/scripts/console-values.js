// How console.log shows one value.
const show = (...values) => values.forEach((value) => console.log(value));
const range = (n, f = (i) => i) => Array.from({ length: n }, (_, i) => f(i));

show(0, -0, 1e21, NaN, 10n, true, null, undefined, Symbol('s'), '', 'plain', [], {}, [[]], [{}]);
show([-0, 1n, Symbol('s'), null, undefined], ['a', "it's", `"it's"`, '\'"`', 'a\nb\t\\\x01\x7f', '\ud800', '😀é']);
show({ a: 1, 'b-c': 2, 3: 3, $d: 4, _e: 5, [Symbol('f')]: 6, '': 7 });
show({ a: { b: { c: { d: 1 } } } }, [[[[1]]]], { a: { b: { c: {} } } }, { a: { b: { c: [] } }, d: [1, { e: [2] }] });
show([1, , , 4], new Array(5), Object.assign([1, 2], { extra: true }), [, 'x'], Object.assign([], { a: 1 }), Math);
show(range(7), range(26, (i) => i * i), range(101), range(250, String), range(9, (i) => 'word'.repeat(i % 3 + 1)));
show(range(8, (i) => ({ i })), range(8, (i) => [i, i]), range(7, (i) => `a rather long line of text, number ${i}`));
for (let n = 56; n < 76; n++) show({ k: 'x'.repeat(n) }, ['y'.repeat(n)], new Set(['z'.repeat(n - 6)]));
show({ text: `${'long '.repeat(12)}\n${'more '.repeat(12)}` }, { short: 'a\nb' });

class Point { x = 1; y = 2; }
class Empty {}
class Heir extends Point { static count = 3; }
class List extends Array {}
class Tagged { get [Symbol.toStringTag]() { return 'tag'; } }
show(new Point(), new Empty(), Point, Heir, class {}, List.from([1, 2]), new Tagged(), { a: { b: { c: new Point() } } });
show(function named() {}, () => {}, async function later() {}, function* steps() {}, async function* both() {}, { f() {} });
show(Object.assign(function tool() {}, { a: 1 }), Math.max, (function* () {})(), (function () { return arguments; })(1, 2));
show(Object.create(null), Object.assign(Object.create(null), { a: 1 }), Object.create({ inherited: 1 }), Point.prototype);
show({ get a() { return 1; }, set b(_) {}, get c() { return 1; }, set c(_) {} });
show(new Map(), new Map([['a', 1], [{ k: 1 }, [2]]]), new Set(), new Set([1, 'a']), new Set(range(30)), new WeakMap());
show({ a: { b: { c: new Map([[1, 2]]), d: new Set([1]), e: () => {}, f: new Date(0) } } });
show(new Date(0), new Date(NaN), /a+/gi, new Number(1), new String('s'), new Boolean(false), Object(1n));
show(new Uint8Array([1, 2]), new Float64Array(0), Buffer.from('hi'), Buffer.alloc(0), { b: Buffer.alloc(60, 1) });

const rejected = Promise.reject('no');
rejected.catch(() => {});
show(Promise.resolve(1), Promise.resolve({ a: [1] }), new Promise(() => {}), rejected, Promise.resolve());
show([{ status: 'fulfilled', value: 1 }, { status: 'rejected', reason: 'no' }]);

const loop = { name: 'loop' };
loop.self = loop;
loop.list = [loop, { loop }];
const shared = { a: 1 };
show(loop, [shared, shared], { [Symbol.for('nodejs.util.inspect.custom')]: () => 'custom' });
