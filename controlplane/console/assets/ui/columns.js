// How a query's columns read in a table.
import { clock, elapsed, millis, rounded } from '../lib/format.js';
import { estimateOf, estimateSign, intervalOf, isNull, isNumeric, readable, valueOf } from '../lib/values.js';

export function cellText(query, { name, key, relativeError }, row) {
  const sign = estimateSign(row, name);
  return sign + readable(valueOf(row, name), { quantity: query.aggregated && !key, digits: sign || relativeError ? 3 : 6 });
}

function intervalText({ name, kind }, row) {
  return intervalOf(row, name)?.map((x) => (kind === 'KIND_DURATION' ? elapsed(x * 1000) : rounded(x, 3))).join(' – ');
}

/** Says in words how far a value can be trusted, unless it is exact. */
export function caveat(column, row) {
  const estimate = estimateOf(row, column.name);
  const interval = intervalText(column, row);
  if (interval) return `An estimate. 95% interval: ${interval}`;
  if (estimate?.bound) return `From a sample: the truth is this or ${estimate.bound === 'BOUND_AT_LEAST' ? 'more' : 'less'}`;
  if (estimate) return 'An estimate, with no interval';
  return column.relativeError ? `Within ${rounded(column.relativeError * 100)}%` : '';
}

export function windowText(query, answer) {
  const fine = millis(query.every ?? query.window) % 1000 !== 0;
  return `${clock(answer.startMs, fine)} – ${clock(answer.endMs, fine)}`;
}

/** Makes the Grid's columns. withWindow adds each row's window. */
export function gridColumns(query, withWindow) {
  const columns = (query.columns ?? []).map((column) => ({
    name: column.name,
    numeric: isNumeric(column),
    text: (row) => cellText(query, column, row),
    note: (row) => intervalText(column, row)?.replace(/.+/, '($&)'),
    faint: (row) => isNull(valueOf(row, column.name)),
  }));
  const when = { name: 'window', text: (row) => windowText(query, row.answer), note: (row) => (row.answer.complete ? undefined : 'incomplete') };
  return withWindow ? [when, ...columns] : columns;
}
