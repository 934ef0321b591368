// The text area as an editor: line numbers, marks for errors, and keys that indent.
/* global $, element */
/* exported drawLines, showRow, showCaret, indentByKey */

const INDENT = '  ';

/** `errors` are pairs of a `line` and a `text`. */
function drawLines(errors) {
  $('numbers').replaceChildren();
  for (const line of $('code').value.split('\n')) element($('numbers'), 'div', '', line);
  for (const { line } of errors) $('numbers').children[line - 1]?.classList.add('error');
}

/** Scrolls the editor, and not the page, until a row of the numbers shows. */
function showRow(row) {
  const [editor, box] = [$('editor').getBoundingClientRect(), row.getBoundingClientRect()];
  $('editor').scrollTop += Math.min(box.top - editor.top - 8, Math.max(box.bottom - editor.bottom + 8, 0));
}

function showCaret() {
  showRow($('numbers').children[$('code').value.slice(0, $('code').selectionEnd).split('\n').length - 1]);
}

/** Moves the lines that the selection touches in or out. */
function shiftLines(isOutward) {
  const { value, selectionStart: start, selectionEnd: end } = $('code');
  const from = value.slice(0, start).lastIndexOf('\n') + 1;
  const to = `${value}\n`.indexOf('\n', Math.max(start, end - 1));
  const lines = value.slice(from, to).split('\n');
  const text = lines.map((line) => (isOutward ? line.replace(/^(\t| {1,2})/, '') : line && INDENT + line)).join('\n');
  $('code').setRangeText(text, from, to, 'select');
  const caret = Math.max(from, start + text.length - (to - from));
  if (start === end) $('code').setSelectionRange(caret, caret);
}

/** Keeps the line's indentation, and adds to it after an opening bracket. */
function breakLine() {
  const { value, selectionStart: start, selectionEnd: end } = $('code');
  const line = value.slice(0, start).split('\n').at(-1);
  const [indent, opens] = [line.match(/^[ \t]*/)[0], /[{[(]\s*$/.test(line)];
  const text = `\n${indent}${opens ? INDENT : ''}`;
  $('code').setRangeText(opens && /[}\])]/.test(value[end]) ? `${text}\n${indent}` : text, start, end);
  $('code').setSelectionRange(start + text.length, start + text.length);
}

/** After Escape, Tab moves the focus as it does elsewhere, so the keyboard has a way out. */
let isLeaving = false;

/** Returns whether the key was one that indents. It has then done its work. */
function indentByKey({ key, shiftKey, ctrlKey, metaKey, altKey, isComposing }) {
  const wasLeaving = isLeaving;
  if (key !== 'Shift') isLeaving = key === 'Escape';
  if (ctrlKey || metaKey || altKey || isComposing) return false;
  const { value, selectionStart: start, selectionEnd: end } = $('code');
  if (key === 'Enter') {
    breakLine();
  } else if (key === 'Tab' && !wasLeaving) {
    if (shiftKey || start < end) shiftLines(shiftKey);
    else $('code').setRangeText(INDENT, start, end, 'end');
  } else if (/^[}\])]$/.test(key) && start === end && /^[ \t]* {2}$/.test(value.slice(0, start).split('\n').at(-1))) {
    $('code').setRangeText(key, start - INDENT.length, end, 'end');
  } else {
    return false;
  }
  return true;
}
