// Just enough of SQL's spelling to colour it and to write it. The server alone decides what it means.
import { exact, unwrap } from './values.js';

export const keywords = `SELECT DISTINCT FROM WHERE GROUP BY HAVING ORDER ASC DESC NULLS LIMIT WINDOW EVERY SAMPLE HOSTS EVENTS
  INTO START FOR JOIN LEFT USING ON WITHIN EXPLAIN AS AND OR NOT IN IS NULL TRUE FALSE BETWEEN LIKE ILIKE MATCHES
  CASE WHEN THEN ELSE END CAST FILTER ANY ALL ARRAY INTERVAL`.split(/\s+/);

const token = new RegExp([
  /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))/,
  /(?<string>\b[eE]'(?:[^'\\]|\\[^]|'')*'?|'(?:[^']|'')*'?)/,
  /(?<quoted>"(?:[^"]|"")*"?)/,
  /(?<number>\d[\w.]*%?)/,
  /::|(?<parameter>:\w+)/,
  /(?<word>[\p{L}_][\p{L}\p{N}_.]*)/u,
  /\s+|[^]/,
].map((part) => part.source).join('|'), 'gu');

/** Splits text into {kind, text, start}, losing nothing. */
export function tokenize(text) {
  let previous = '';
  return [...text.matchAll(token)].map((match) => {
    let kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined) ?? '';
    const word = match[0].toUpperCase();
    if (kind === 'word' && keywords.includes(word) && !['FROM', 'JOIN', 'AS'].includes(previous)) kind = 'keyword';
    if (word.trim()) previous = word;
    return { kind, text: match[0], start: match.index };
  });
}

export const isExplain = (text) => tokenize(text).find((each) => each.kind && each.kind !== 'comment')?.text.toUpperCase() === 'EXPLAIN';

export const quoteText = (text) => `'${text.replaceAll("'", "''")}'`;

/** Writes the steps of a path, each in quotes unless it is a plain word. */
export function quotePath(steps) {
  const plain = (step, i) => /^[a-z_]\w*$/i.test(step) && (i > 0 || step === 'events' || !keywords.includes(step.toUpperCase()));
  return steps.map((step, i) => (plain(step, i) ? step : `"${step.replaceAll('"', '""')}"`)).join('.');
}

export const quoteStream = (name) => quotePath(name.split('.'));

/** Writes the condition that a column has a value. */
export function equals(column, value) {
  const [kind] = unwrap(value);
  if (kind === 'null') return `${column} IS NULL`;
  const text = exact(value);
  return `${column} = ${/^(-?\d+|true|false)$/.test(text) && kind !== 'string' ? text : quoteText(text)}`;
}

/** Turns an SqlError's place, which is in bytes, into [start, end] in text. */
export function placeOf(text, { offset = 0, length = 0 }) {
  const bytes = new TextEncoder().encode(text);
  const index = (n) => new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes.subarray(0, n)).length;
  return [index(offset), index(offset + length)];
}
