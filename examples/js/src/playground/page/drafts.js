// Keeps what the user has typed in the browser's storage, at every keystroke.
//
// A draft is a form that the user has edited. It is overwritten only by later edits of the same code
// in the same tab, and removed only by the user. All else, such as picking a puzzle, pasting over the
// code, or editing it in a second tab, leaves it in the list.
/* exported allDrafts, openDraft, saveDraft, deleteDraft, titleOf, tabMemory, rememberTab, latestSecret */

const DRAFT_PREFIX = 'draft ';

/** A browser may forbid storage, and it may be full. Then this gives `undefined`. */
function withStorage(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Each draft's stored text as this tab last saw it. If it has changed since, another tab has the draft. */
const seenDrafts = new Map();

/** The newest first. */
function allDrafts() {
  const entries = withStorage(() => Object.entries(localStorage)) ?? [];
  const drafts = entries.filter(([id]) => id.startsWith(DRAFT_PREFIX)).map(([id, text]) => ({ id, ...JSON.parse(text) }));
  return drafts.sort((a, b) => b.savedAt - a.savedAt);
}

/** `null` if it is gone. */
function openDraft(id) {
  seenDrafts.set(id, withStorage(() => localStorage.getItem(id)) ?? null);
  return JSON.parse(seenDrafts.get(id));
}

/** Gives the id under which it is saved, or `undefined` if it is not. With no `id`, it begins a draft. */
function saveDraft(id, form, isFromLink) {
  return withStorage(() => {
    const isOurs = id && localStorage.getItem(id) === seenDrafts.get(id);
    const key = isOurs ? id : DRAFT_PREFIX + crypto.getRandomValues(new BigUint64Array(1));
    const text = JSON.stringify({ form, isFromLink, savedAt: Date.now() });
    localStorage.setItem(key, text);
    seenDrafts.set(key, text);
    return key;
  });
}

const deleteDraft = (id) => withStorage(() => localStorage.removeItem(id));

function titleOf({ form, savedAt }) {
  const time = new Date(savedAt).toLocaleString(undefined, { month: 'short', day: 'numeric', hour: 'numeric', minute: 'numeric' });
  return `${form.code.trim().split('\n', 1)[0].slice(0, 40)} (${time})`;
}

// What this tab shows, for after a reload.

const tabMemory = () => withStorage(() => JSON.parse(sessionStorage.getItem('tab')));
const rememberTab = (state) => withStorage(() => sessionStorage.setItem('tab', JSON.stringify(state)));

// With the stored secret, locked.html lets a link in, and an old tab goes on after the server's restart.

const ownSecret = new URLSearchParams(location.search).get('secret');
withStorage(() => localStorage.setItem('secret', ownSecret));
const latestSecret = () => withStorage(() => localStorage.getItem('secret')) ?? ownSecret;
