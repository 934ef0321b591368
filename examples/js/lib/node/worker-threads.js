// `require('worker_threads')`, which is where Node's docs take `MessageChannel` from. There are no workers.
import { MessageChannel, MessagePort } from '../channel.js';
import { unsupported } from '../errors.js';

function Worker() {
  throw unsupported('Worker');
}

export default { MessageChannel, MessagePort, Worker, isMainThread: true, parentPort: null, threadId: 0 };
