// The sentence that says why a step is next. Each claim rests on the queues in the trace, on a note
// from the host, or on a rule of its profile in docs/ordering.md.
/* global about, isPage, sources, ending, steps, lines, QUEUES, queueOf, waiting, ms, shorten, plural, placeOf */
/* exported explain */

/** The heading and the sentence of a step. */
function explain(number) {
  const step = steps[number - 1];
  switch (step.type) {
    case 'start': return [step.callback.origin.title, explainStart(step.callback, number)];
    case 'call': return [step.call.title, step.call.note ?? explainCall(step, number)];
    case 'gap': return explainGap(step);
    default: return [step.call?.title ?? (about.dropped === 0 && (ending || about.hasReturned) ? 'End of the run' : 'End of the recording'), explainEnd(number)];
  }
}

const waitsWhere = (test) => QUEUES.flatMap((queue) => queue.waits.filter(test));

function listOf(waits) {
  const MOST_NAMED = 3;
  const where = (origin) => (origin.line ? ` (${sources.size === 1 && sources.has(origin.file) ? `line ${origin.line}` : placeOf(origin)})` : '');
  const names = waits.slice(0, MOST_NAMED).map(({ origin }) => shorten(origin.title) + where(origin));
  return names.join(', ') + (waits.length > MOST_NAMED ? `, and ${waits.length - MOST_NAMED} more` : '');
}

function explainEnd(number) {
  const left = QUEUES.flatMap((queue) => waiting(queue, number));
  if (about.dropped > 0) {
    return `The recorder is full, so later steps are not known.${ending ? ` The run ended later: ${ending.title}.` : ''}`;
  }
  if (ending) {
    const reason = ending.note ?? `The run ends here: ${ending.title}.`;
    return `${reason} ${left.length > 0 ? `Left in the queues, never to run: ${listOf(left)}.` : 'The queues are empty.'}`;
  }
  if (!about.hasReturned) return 'The loop had not returned when the trace was taken, so what came next is not known.';
  if (left.length === 0) return 'The loop has returned, and nothing is left in its queues.';
  return `The loop has returned. Either it was stopped, or what is left does not keep it alive: ${listOf(left)}.`;
}

// Inside a callback.

function explainCall({ point }, number) {
  const [queued] = waitsWhere((wait) => wait.joined === point);
  const [removed] = waitsWhere((wait) => wait.left === point);
  if (queued) return explainQueueing(queued);
  if (removed) return `It takes ${shorten(removed.origin.title)} out of its queue, so that will not run.`;
  if (lines.some((line) => line.some((piece) => piece.step === number))) {
    return 'It prints at once. Nothing that waits can run until the call stack is empty.';
  }
  return 'It changes no queue.';
}

function explainQueueing({ origin, due }) {
  switch (origin.kind) {
    case 'timer': return `It only sets a timer, due at ${ms(due)}. That is the earliest that its callback can run.`;
    case 'tick': return 'It queues a tick, which waits until the call stack is empty.';
    case 'microtask': return 'It queues a microtask, which waits until the call stack is empty.';
    case 'immediate': return `It queues an immediate${isPage ? '' : ' for the check phase'}.`;
    case 'job': return 'It hands the work to the thread pool, and returns without waiting for it.';
    case 'frame': return 'It asks for a callback in the next rendering step.';
    case 'message': return isPage ? 'It queues a task.' : 'It queues a message for the poll phase.';
    default: return `It adds to the ${queueOf(origin).name} queue, and returns.`;
  }
}

function explainGap({ point, callback, time }) {
  const queued = waitsWhere((wait) => wait.joined === point);
  const [first] = queued;
  if (!first) {
    return ['still running', `The callback runs on until ${ms(time)}. A timer is overdue by then, but no timer can interrupt running code.`];
  }
  if (queued.length === 1 && first.origin.name === 'set_interval' && first.origin === callback.origin) {
    return [`${first.origin.title} again`, `Its callback has returned, so the timer is set again, due at ${ms(first.due)}.`];
  }
  const areJobs = queued.every((wait) => wait.origin.kind === 'microtask');
  const title = areJobs ? plural(queued.length, 'promise job') : queued.length === 1 ? first.origin.title : plural(queued.length, 'callback');
  const cause = areJobs ? 'That happens when a promise settles. The trace' : 'The trace';
  return [`${title} queued`, `Queued since the last step: ${listOf(queued)}. ${cause} has not seen which line did it.`];
}

// The start of a callback.

function explainStart(callback, number) {
  const { note, origin } = callback;
  if (note) return number === 1 ? note : `${explainTurn(callback, number)} ${note}`;
  const isUnknownJob = origin.name === 'job' && origin.kind === 'microtask' && !origin.line;
  return explainTurn(callback, number) + (isUnknownJob ? ' The trace does not know which line it belongs to.' : '');
}

/** Why it is this callback's turn. */
function explainTurn(callback, number) {
  const { origin: { kind }, depth, wait, parent } = callback;
  const [ticks, microtasks] = ['tick', 'microtask'].map((each) => (
    waiting(queueOf({ kind: each }), number - 1).some((other) => other !== wait)
  ));
  if (kind === 'script') return explainScript(callback, number);
  if (kind === 'activity' && callback.origin.name === 'Link') return 'A link deals with this message now. An arrow to the right points to the server.';
  if (depth > 0 && !wait) return `It waits in no queue: ${shorten(parent?.origin.title ?? 'a callback')} calls it at once.`;
  if (kind === 'activity') return 'It waits in none of these queues: code that the trace does not show, such as a task of tokio, runs it.';
  if (kind === 'task' && !wait) return 'A future is polled at once, up to its first await.';
  if (kind === 'tick') {
    const rank = microtasks ? ', and ticks go ahead of the microtasks that are waiting' : '';
    return `${explainDrain(callback, 'ticks')} This is the oldest${rank}.`;
  }
  if (kind === 'microtask' || kind === 'task') {
    const rank = ticks ? ', and once microtasks have begun, a new tick waits for all of them' : '';
    return `${explainDrain(callback, 'microtasks')} This is the oldest${rank}.`;
  }
  const reason = isPage ? explainTask(callback, number) : explainInPhase(callback, number);
  const isHeld = (ticks || microtasks) && about.profile === 'PhaseBoundary';
  return `${reason}.${isHeld ? ' Under this profile, ticks and microtasks wait for the end of the phase.' : ''}`;
}

/** Why ticks or microtasks run at this point. This is where the profiles differ. */
function explainDrain({ follows, phase, turn, depth }, what) {
  if (depth > 0 && follows?.depth > 0) {
    const next = steps.find(({ callback }) => callback.first > follows.first && !callback.follows)?.callback;
    const noun = follows.origin.kind === 'frame' ? 'callback' : 'listener';
    const when = next?.depth === follows.depth ? `before the next ${noun}` : 'now';
    return `The ${noun} has returned and no script is running, so ${what} run ${when}.`;
  }
  if (follows?.origin.title === 'exit') return `The exit listeners have returned, and ${what} get a last chance to run.`;
  if (isPage) return `The call stack is empty, so all ${what} run before the next task or rendering.`;
  if (phase === 'script') return `The call stack is empty, so all ${what} run before the loop ${turn === 0 ? 'starts' : 'goes on'}.`;
  if (about.profile === 'PhaseBoundary') return `The ${phase} phase has no callback left, and under this profile ${what} wait for that.`;
  return `A callback has returned, and Node runs all ${what} before the next one, even within the ${phase} phase.`;
}

function explainScript({ origin, phase, depth, parent }, number) {
  if (origin.name === 'listener' || (depth > 0 && parent?.origin.kind === 'message')) {
    return 'The event has reached this listener. No script is beneath it, so it starts on an empty call stack.';
  }
  if (phase === 'beforeExit') return 'Nothing keeps the loop alive, so beforeExit gets a last chance to add work.';
  if (origin.name.startsWith('on_')) {
    return about.isOfScript
      ? 'The microtasks have all run, and a rejected promise still has no handler, so that is reported now.'
      : 'A panic or a rejection had no handler, so its hook is called at once.';
  }
  if (origin.title === 'exit') return 'The loop has ended, so the exit listeners run. A timer that they set will never fire.';
  if (number === 1) return 'The script runs to its end first: whatever it schedules has to wait.';
  return isPage
    ? 'The page is still loading, and this is its next task.'
    : 'The program has entered the loop again. This too runs to its end before anything that it schedules.';
}

function explainTimer({ wait }, number) {
  if (!wait) return 'This timer is due';
  const late = steps[number - 1].began - wait.due;
  const due = `due at ${ms(wait.due)}${late >= 1 ? ` and ${ms(late)} overdue` : ''}`;
  return waiting(queueOf(wait.origin), number - 1).some((other) => other.due < wait.due)
    ? `This timer is ${due}. Another was due sooner, but timers run in lists of one delay, and its list is ahead`
    : `This timer, ${due}, is the first in line`;
}

function explainTask(callback, number) {
  if (callback.origin.kind === 'frame') return 'The page is about to be drawn, and this is the oldest callback that asked for the frame';
  if (callback.lane === 'rendering') return 'A frame is due and no microtask waits, so the page renders between two tasks';
  const task = callback.origin.kind === 'timer' ? explainTimer(callback, number) : 'This one is ready';
  return `No microtask waits, so the loop takes a task. ${task}`;
}

function explainInPhase(callback, number) {
  switch (callback.origin.kind) {
    case 'timer': return `The loop is in the timers phase. ${explainTimer(callback, number)}`;
    case 'pending': return 'Its I/O result was known at once, and such results wait for the pending phase';
    case 'job': return 'Its job on the thread pool has finished, and the poll phase collects finished jobs';
    case 'request': return 'Its request has finished, and the poll phase collects finished requests';
    case 'descriptor': return 'The system says that its socket or pipe is ready, and the poll phase serves those that are';
    case 'message': return 'It is the oldest message, and the poll phase delivers messages';
    case 'frame': return 'A frame is due, and this is the oldest callback that asked for it';
    case 'immediate': return 'The check phase follows poll, and this is the oldest immediate';
    case 'close': return 'Its handle has been closed, and the close phase reports that';
    default: return `It is a hook, which runs in the ${callback.phase} phase of every turn`;
  }
}
