// Results as CSV, with the CLI's columns, that a spreadsheet can open without running any of it.
import { breathe } from './api.js';
import { visible } from './format.js';
import { estimateOf, exact, valueOf } from './values.js';

const signedNumber = /^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$/;
const rowsPerSlice = 2000;

function cell(raw) {
  let text = visible(raw.replaceAll('\r\n', '\n'));
  if (/^\s*[=+\-@]/.test(text) && !signedNumber.test(text)) text = `'${text}`;
  // Some locales split on semicolons or tabs, where a formula could otherwise begin a cell.
  return /[",;\t\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const record = (cells) => `${cells.map(cell).join(',')}\r\n`;

/** Lists [heading, row => text] for each column of the file. */
function layout(query, rows) {
  const fields = [];
  for (const { name } of query.columns ?? []) {
    fields.push([name, (row) => exact(valueOf(row, name))]);
    if (rows.some((row) => estimateOf(row, name))) {
      fields.push(...['low', 'high'].map((side) => [`${name}_ci95_${side}`, (row) => String(estimateOf(row, name)?.[side] ?? '')]));
    }
  }
  if (query.window) fields.push(['_window_start', (row) => row.answer.start], ['_window_end', (row) => row.answer.end]);
  if (query.aggregated) fields.push(['_complete', (row) => String(row.answer.complete)]);
  return fields;
}

export async function downloadCSV(query, rows) {
  const fields = layout(query, rows);
  const parts = ['\ufeff', record(fields.map(([heading]) => heading))]; // Excel needs the mark to read UTF-8.
  for (let i = 0; i < rows.length; i += rowsPerSlice) {
    parts.push(new Blob(rows.slice(i, i + rowsPerSlice).map((row) => record(fields.map(([, read]) => read(row))))));
    await breathe();
  }
  const url = URL.createObjectURL(new Blob(parts, { type: 'text/csv' }));
  Object.assign(document.createElement('a'), { href: url, download: `scrub-${query.id || 'plan'}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
