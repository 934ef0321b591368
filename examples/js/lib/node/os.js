// `require('os')`: what lessons on the thread pool ask of it.
import { native } from '../native.js';
import { process } from '../process.js';

export default {
  EOL: process.platform === 'win32' ? '\r\n' : '\n',
  availableParallelism: () => native.cores(),
  cpus: () => Array.from({ length: native.cores() }, () => ({})),
  platform: () => process.platform,
  tmpdir: () => native.temporaryFolder(),
};
