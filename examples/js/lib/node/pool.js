// The size of the thread pool. Like libuv, it looks at the environment when the pool is first used.
import { unsupported } from '../errors.js';
import { native } from '../native.js';
import { process } from '../process.js';

let isStarted = false;

export function startPool() {
  if (isStarted) return;
  isStarted = true;
  if (!native.setPoolSize(process.env.UV_THREADPOOL_SIZE?.toString())) {
    throw unsupported('raising UV_THREADPOOL_SIZE outside the main script');
  }
}
