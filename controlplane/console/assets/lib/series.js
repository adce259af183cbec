// Turns the answers of windows into the lines of a chart.
import { exact, intervalOf, isNumeric, plotted, readable, unwrap, valueOf } from './values.js';

export const maxLines = 8;
export const maxPoints = 600;

/** The columns that can be drawn. */
export const measuresOf = (query) => (query.columns ?? []).filter((column) => !column.key && (isNumeric(column) || column.kind === 'KIND_DYNAMIC'));

const groupsOfAnswer = new WeakMap();

/** Maps each group of an answer to its row. Rows that their keys do not tell apart are told by rank. */
function groups(answer, keys) {
  if (!groupsOfAnswer.has(answer)) {
    const found = new Map();
    const repeats = new Map();
    for (const row of answer.rows) {
      const key = JSON.stringify(keys.map(({ name }) => valueOf(row, name)).map((value) => [unwrap(value)[0], exact(value)]));
      const rank = (repeats.get(key) ?? 0) + 1;
      repeats.set(key, rank);
      found.set(key + rank, { row, rank });
    }
    groupsOfAnswer.set(answer, found);
  }
  return groupsOfAnswer.get(answer);
}

/** Returns the lines of the groups with the highest peaks, and how many groups there are in all. */
export function linesOf(query, answers, measure) {
  const keys = query.columns.filter((column) => column.key);
  const all = new Map();
  for (const answer of answers) {
    for (const [id, group] of groups(answer, keys)) {
      if (!all.has(id)) all.set(id, { id, ...group, peak: 0 });
      all.get(id).peak = Math.max(all.get(id).peak, Math.abs(plotted(valueOf(group.row, measure)) ?? 0));
    }
  }
  const lines = [...all.values()].sort((a, b) => b.peak - a.peak).slice(0, maxLines).map(({ id, row, rank }) => {
    const rows = answers.map((answer) => groups(answer, keys).get(id)?.row);
    const intervals = rows.map((each) => each && intervalOf(each, measure));
    const label = keys.map(({ name }) => readable(valueOf(row, name))).join(' · ') || measure;
    return {
      id, rows, label: rank > 1 ? `${label} #${rank}` : label,
      values: rows.map((each) => (each ? plotted(valueOf(each, measure)) : null)),
      lows: intervals.map((interval) => interval?.[0] ?? null),
      highs: intervals.map((interval) => interval?.[1] ?? null),
    };
  });
  return { lines: lines.sort((a, b) => (a.id < b.id ? -1 : 1)), total: all.size };
}
