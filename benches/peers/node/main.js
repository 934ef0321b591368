'use strict';
// The Node peer. See ../../README.md for the workloads.
const assert = require('node:assert');
const fs = require('node:fs');
const net = require('node:net');

const IN_FLIGHT = 64,
  BATCH = 1000,
  LIVE = 100000,
  LONG_MS = 60000,
  FILE_LEN = 4096;
const file = `${require('node:os').tmpdir()}/peer-fixture-${process.pid}`;
const never = () => assert.fail('a long timer fired');

let wall, cpu;
const cpuNs = () => {
  const u = process.cpuUsage();
  return (u.user + u.system) * 1000;
};
const start = () => {
  wall = performance.now();
  cpu = cpuNs();
};
const stop = () => {
  wall = (performance.now() - wall) * 1e6;
  cpu = cpuNs() - cpu;
};
// Times from now until `body` calls its argument.
const timed = (body) =>
  new Promise((resolve) => {
    start();
    body(() => {
      stop();
      resolve();
    });
  });

const chain = (n, queue) =>
  timed((end) => {
    const step = () => {
      if (--n === 0) end();
      else queue(step);
    };
    queue(step);
  });

async function inFlight(n, op, size) {
  fs.writeFileSync(file, Buffer.alloc(FILE_LEN, 'x'));
  await timed((end) => {
    let begun = 0,
      done = 0;
    const cb = (err, r) => {
      if (err || size(r) !== FILE_LEN) throw err ?? new Error('wrong size');
      if (++done === n) end();
      else if (begun < n) {
        begun++;
        op(file, cb);
      }
    };
    for (; begun < IN_FLIGHT && begun < n; begun++) op(file, cb);
  });
  fs.unlinkSync(file);
}

const workloads = {
  turn: (n) => chain(n, setImmediate),
  async turn_io(n) {
    const s = net.createServer();
    await new Promise((r) => s.listen(0, '127.0.0.1', r));
    await chain(n, setImmediate);
    s.close();
  },
  immediates: (n) =>
    timed((end) => {
      let done = 0;
      const cb = () => {
        if (++done === n) end();
      };
      for (let i = 0; i < n; i++) setImmediate(cb);
    }),
  ticks: (n) => chain(n, process.nextTick),
  promise_chain: (n) =>
    timed((end) => {
      const first = Promise.withResolvers();
      const inc = (x) => x + 1;
      let p = first.promise;
      for (let i = 0; i < n; i++) p = p.then(inc);
      p.then((x) => {
        assert.equal(x, n);
        end();
      });
      first.resolve(0);
    }),
  async spawn(n) {
    const task = async (i) => {
      await null;
      return i;
    }; // the await makes it run later, as a task does
    const batch = [];
    let sum = 0;
    start();
    for (let at = 0; at < n; at += BATCH) {
      const k = Math.min(BATCH, n - at);
      for (let i = 0; i < k; i++) batch[i] = task(at + i);
      for (let i = 0; i < k; i++) sum += await batch[i];
    }
    stop();
    assert.equal(sum, (n * (n - 1)) / 2);
  },
  timers_fire: (n) =>
    timed((end) => {
      let done = 0;
      const cb = () => {
        if (++done === n) end();
      };
      for (let i = 0; i < n; i++) setTimeout(cb, 1 + (i % 100));
    }),
  timers_cancel: (n) =>
    timed((end) => {
      const t = new Array(n);
      for (let i = 0; i < n; i++) t[i] = setTimeout(never, LONG_MS + ((i * 7919) % n));
      for (let i = 0; i < n; i++) clearTimeout(t[i]);
      setImmediate(end);
    }),
  async timers_refresh(n) {
    const t = Array.from({ length: LIVE }, () => setTimeout(never, LONG_MS));
    await timed((end) => {
      let done = 0,
        at = 0;
      const step = () => {
        for (let k = 0; k < BATCH && done < n; k++, done++) {
          t[at].refresh();
          at = (at + 7919) % LIVE;
        }
        if (done === n) end();
        else setImmediate(step);
      };
      step();
    });
    t.forEach((x) => clearTimeout(x));
  },
  fs_stat: (n) => inFlight(n, fs.stat, (s) => s.size),
  fs_read: (n) => inFlight(n, fs.readFile, (b) => b.length),
  async wake(n) {
    const { Worker } = require('node:worker_threads');
    const w = new Worker(
      "const p = require('node:worker_threads').parentPort; p.on('message', (m) => p.postMessage(m)); p.postMessage(0);",
      { eval: true },
    );
    await new Promise((r) => w.once('message', r));
    await timed((end) => {
      w.on('message', () => {
        if (--n === 0) end();
        else w.postMessage(0);
      });
      w.postMessage(0);
    });
    await w.terminate();
  },
};

async function main(name, n) {
  if (!(n > 0)) {
    console.error('usage: PEER WORKLOAD N | PEER serve-echo PORT | PEER serve-http PORT');
    process.exit(2);
  }
  if (name === 'serve-echo') {
    function onData(b) {
      if (!this.write(b)) this.pause();
    }
    function onDrain() {
      this.resume();
    }
    function onError() {}
    net
      .createServer({ noDelay: true }, (s) =>
        s.on('data', onData).on('drain', onDrain).on('error', onError),
      )
      .listen(n, '127.0.0.1', 1024);
  } else if (name === 'serve-http') {
    const headers = { 'Content-Type': 'text/plain', 'Content-Length': '13' };
    require('node:http')
      .createServer((req, res) => {
        res.writeHead(200, headers);
        res.end('Hello, World!');
      })
      .listen(n, '127.0.0.1', 1024);
  } else if (Object.hasOwn(workloads, name)) {
    await workloads[name](Math.max(1, Math.floor(n / 10)));
    await workloads[name](n);
    console.log(
      JSON.stringify({
        wall: wall / n,
        cpu: cpu / n,
        peak_rss_kb: Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]),
      }),
    );
  } else {
    console.error(`unsupported workload: ${name}`);
    process.exit(3);
  }
}
main(process.argv[2], Number(process.argv[3]));
