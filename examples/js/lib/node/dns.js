// `require('dns')`: only `lookup`, which courses show because it takes a thread of the pool.
import { coded, expectFunction, refuseOptions, unsupported, wrongType } from '../errors.js';
import { native } from '../native.js';
import { process, schedule } from '../process.js';
import { entering } from '../trace.js';
import { startPool } from './pool.js';

const FAMILIES = { 0: 0, 4: 4, 6: 6, IPv4: 4, IPv6: 6 };

const entryOf = (address) => ({ address, family: address.includes(':') ? 6 : 4 });

function notFound(hostname) {
  const error = coded(Error, 'ENOTFOUND', `getaddrinfo ENOTFOUND ${hostname}`);
  return Object.assign(error, { syscall: 'getaddrinfo', hostname });
}

function lookup(hostname, ...rest) {
  const [given, callback] = rest.length > 1 ? rest : [{}, rest[0]];
  const options = typeof given === 'number' ? { family: given } : given ?? {};
  const family = FAMILIES[options.family ?? 0];
  if (typeof hostname !== 'string') throw wrongType('hostname', 'of type string', hostname);
  if (family === undefined) throw unsupported(`the family '${options.family}' of dns.lookup`);
  refuseOptions('dns.lookup', options, ['hints', 'order']);
  expectFunction(callback);

  const answer = (entries) => {
    entering(callback);
    if (entries.length === 0) callback(notFound(hostname));
    else if (options.all) callback(null, entries);
    else callback(null, entries[0].address, entries[0].family);
  };
  // An address needs no lookup, so Node answers in a tick.
  if (native.isAddress(hostname)) return process.nextTick(answer, [entryOf(hostname)]);
  startPool();
  return schedule('dns.lookup', (addresses) => {
    answer(addresses.map(entryOf).filter((entry) => family === 0 || entry.family === family));
  }, (done) => native.lookUp(hostname, done));
}

const promises = {
  lookup: (hostname, options) => new Promise((resolve, reject) => {
    lookup(hostname, options, (error, address, family) => {
      if (error) reject(error);
      else resolve(options?.all ? address : { address, family });
    });
  }),
};
lookup[Symbol.for('nodejs.util.promisify.custom')] = promises.lookup;

export default { lookup, promises };
