// The API's Value as text. Integers arrive as strings and stay so: only a chart makes numbers of them.
import { elapsed, millis, rounded, whole } from './format.js';

const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

export const valueOf = (row, name) => own(row.values, name);

export const estimateOf = (row, name) => own(row.estimates, name);

/** Returns a value's kind, as the API names it, and its content. */
export const unwrap = (value) => Object.entries(value ?? {})[0] ?? ['null', null];

export const isNull = (value) => unwrap(value)[0] === 'null';

export const isNumeric = (column) => ['KIND_INT', 'KIND_FLOAT', 'KIND_DURATION'].includes(column.kind);

function json(value) {
  const [kind, content] = unwrap(value);
  switch (kind) {
    case 'int': case 'uint':
      return content;
    case 'list':
      return `[${(content.values ?? []).map(json).join(',')}]`;
    case 'map':
      return `{${Object.entries(content.values ?? {}).map(([key, inner]) => `${JSON.stringify(key)}:${json(inner)}`).join(',')}}`;
    default:
      return JSON.stringify(content);
  }
}

/** Text that loses nothing. NULL is empty. */
export function exact(value) {
  const [kind, content] = unwrap(value);
  return kind === 'list' || kind === 'map' ? json(value) : String(content ?? '');
}

/** Text for a table. A quantity has its digits grouped, which an id should not. */
export function readable(value, { quantity = false, digits = 6 } = {}) {
  const [kind, content] = unwrap(value);
  switch (kind) {
    case 'null':
      return 'NULL';
    case 'int': case 'uint':
      return quantity ? whole(content) : content;
    case 'float':
      return rounded(Number(content), digits);
    case 'time':
      return new Date(content).toISOString().slice(0, -1).replace('T', ' ');
    case 'duration':
      return elapsed(millis(content));
    default:
      return exact(value);
  }
}

/** A value's place on a chart, or null. A duration is in seconds. */
export function plotted(value) {
  const [kind, content] = unwrap(value);
  const x = ['int', 'uint', 'float', 'duration'].includes(kind) ? parseFloat(content) : NaN;
  return Number.isFinite(x) ? x : null;
}

/** Returns [low, high] on the scale of plotted, or null. The API gives a duration's in nanoseconds. */
export function intervalOf(row, name) {
  const { low, high } = estimateOf(row, name) ?? {};
  const scale = unwrap(valueOf(row, name))[0] === 'duration' ? 1e9 : 1;
  return low === undefined || high === undefined ? null : [low / scale, high / scale];
}

/** The sign that goes before a value which is not exact. */
export function estimateSign(row, name) {
  const estimate = estimateOf(row, name);
  return estimate ? ({ BOUND_AT_LEAST: '≥ ', BOUND_AT_MOST: '≤ ' }[estimate.bound] ?? '≈ ') : '';
}

/** Makes the API's parameters of what was typed into a form. The server gives the text its type. */
export const asParameters = (entries) => Object.fromEntries(entries.map(([name, text]) => [name, { string: text }]));
