// Queries made by clicking. A step is {stream, by, where, method}: the columns to group by, the
// conditions so far, and the gRPC method that they fix, whose fields can then be grouped by.
import { call } from './api.js';
import { columnsOf, findStream } from './catalog.js';
import { go, href } from './router.js';
import { equals, quoteStream } from './sqltext.js';
import { exact, valueOf } from './values.js';

const latency = 'percentile(duration_ms, 99) AS p99_ms';
const grpc = { by: ['method'], unit: 'calls', failed: "code <> 'OK'", more: [latency] };
const http = { by: ['method', 'route'], unit: 'requests', failed: 'status >= 500', more: [latency] };
const recipes = new Map([
  ['grpc.server', grpc], ['grpc.client', grpc], ['http.server', http], ['http.client', { ...http, by: ['method', 'host'] }],
  ['log', { by: ['_service', 'level'], unit: 'lines' }],
  ['events', { by: ['key'], unit: 'total' }],
]);
const recipeOf = (stream) => recipes.get(stream) ?? { by: ['_service'], unit: 'total' };

const source = ({ stream, where }) => `FROM ${quoteStream(stream)}${where.length ? ` WHERE ${where.join(' AND ')}` : ''}`;

function summarySQL(step) {
  const { unit, failed, more = [] } = recipeOf(step.stream);
  const measures = [`count(*) AS ${unit}`, ...(failed ? [`count(*) FILTER (WHERE ${failed}) AS errors`] : []), ...more];
  return [
    `SELECT ${[...step.by, ...measures].join(', ')}`,
    source(step),
    `GROUP BY ${step.by.join(', ')} ORDER BY ${failed ? 'errors DESC, ' : ''}${unit} DESC LIMIT 100 WINDOW 2s FOR 2m`,
  ].join('\n');
}

export const firstStep = (stream, where = []) => ({ stream, by: recipeOf(stream).by, where, method: '' });

/** Adds the conditions that pick out one row of a step's results. */
export function narrowTo(step, query, row) {
  const values = step.by.map((_, i) => valueOf(row, query.columns[i].name));
  return {
    ...step,
    where: [...step.where, ...step.by.map((path, i) => equals(path, values[i]))],
    method: step.by.includes('method') ? exact(values[step.by.indexOf('method')]) : step.method,
  };
}

/** The columns that a narrowed step could be grouped by next. */
export function breakdowns(step, catalog) {
  const stream = findStream(catalog, step.stream);
  return (stream ? columnsOf(stream, [step.method]) : []).filter(({ path, kind, inList }) =>
    ['KIND_STRING', 'KIND_BOOL', 'KIND_INT'].includes(kind) && !inList && !/^_request_id$|^(request|response)_(size|messages)$/.test(path)
    && !step.where.some((condition) => condition.startsWith(`${path} `)));
}

/** Reads a step from an address, and believes it only if it made this very query. */
export function stepOf(params, query) {
  try {
    const step = JSON.parse(params.get('step'));
    return [...step.by, ...step.where].every((text) => typeof text === 'string') && summarySQL(step) === query.sql ? step : null;
  } catch {
    return null;
  }
}

/** The query that this tab last started by a click. The next click ends it, so that they do not pile up. */
let latest = '';

/** Leaves a query running whatever is clicked next, as once it has been shared or extended. */
export function keep(id) {
  if (latest === id) latest = '';
}

async function start(sql, params) {
  const { query } = await call('CreateQuery', { sql });
  if (latest) call('CancelQuery', { id: latest }).catch(() => {}); // It expires in any case.
  latest = query.id;
  go(href('query', query.id, params));
}

export const startSummary = (step) => start(summarySQL(step), { step: JSON.stringify(step) });

export const startRows = (step) => start(`SELECT _time, _host, *\n${source(step)}\nLIMIT 200 FOR 2m`);

export const startTrace = ({ stream, where }) => go(href('trace', '', { stream, where: where.join(' AND ') }), 'start');
