// A table that draws only the rows in view, so that its cost does not grow with their number.
import { useLayoutEffect, useMemo, useRef, useState } from '../vendor/hooks.js';
import { visible } from '../lib/format.js';
import { classes, html } from '../lib/html.js';

const rowHeight = 32; // as in results.css
const spare = 8;
const longestCell = 300;

const cellText = (column, row) => visible(column.text(row).slice(0, longestCell));

/** Sizes columns by the rows seen so far. They only grow, so that a live table keeps still. */
function useWidths(columns, shown) {
  const widths = useMemo(() => columns.map(({ name }) => name.length), [columns.map(({ name }) => name).join('\n')]);
  columns.forEach((column, i) => {
    for (const row of shown) widths[i] = Math.max(widths[i], cellText(column, row).length + (column.note?.(row)?.length ?? -1) + 1);
  });
  return widths.map((width) => Math.min(Math.max(width, 6), 72) + 5);
}

function Cell({ column, row }) {
  const note = column.note?.(row);
  return html`
    <td role="gridcell" class=${classes(column.numeric && 'number', column.faint?.(row) && 'faint')}>
      ${cellText(column, row)}${note && html` <small>${note}</small>`}
    </td>`;
}

/**
 * A column is {name, text(row), numeric, note(row), faint(row)}. While follow is set, a table that is
 * scrolled to its end stays there. The arrow keys move among the rows, and Enter opens one.
 */
export function Grid({ label, columns, rows, opened, onOpen, follow = false, flagged = () => false }) {
  const scroller = useRef(null);
  const atEnd = useRef(true);
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState(-1);
  const page = Math.ceil(innerHeight / rowHeight);
  const first = Math.max(0, Math.min(Math.floor(top / rowHeight), rows.length - page) - spare);
  const shown = rows.slice(first, first + page + 2 * spare);
  const widths = useWidths(columns, shown);

  useLayoutEffect(() => {
    if (follow && atEnd.current && !opened) {
      scroller.current.scrollTop = scroller.current.scrollHeight;
      setTop(scroller.current.scrollTop);
    }
  }, [rows.length]);
  const onScroll = ({ target }) => {
    atEnd.current = target.scrollHeight - target.scrollTop - target.clientHeight < rowHeight;
    setTop(target.scrollTop);
  };
  const onKeyDown = (event) => {
    const box = scroller.current;
    const fit = Math.floor(box.clientHeight / rowHeight) - 1;
    const from = cursor < 0 ? Math.ceil(box.scrollTop / rowHeight) - 1 : cursor;
    const to = { ArrowDown: from + 1, ArrowUp: from - 1, PageDown: from + fit, PageUp: from - fit, Home: 0, End: rows.length }[event.key];
    if (event.key === 'Enter' && rows[cursor]) onOpen(rows[cursor]);
    else if (to === undefined) return;
    else {
      const next = Math.max(0, Math.min(to, rows.length - 1));
      box.scrollTop = Math.max(Math.min(box.scrollTop, next * rowHeight), (next + 2) * rowHeight - box.clientHeight);
      setCursor(next);
    }
    event.preventDefault();
  };
  const gap = (count) => count > 0 && html`<tr class="gap" aria-hidden="true" style=${{ height: `${count * rowHeight}px` }}></tr>`;
  return html`
    <div class="grid" ref=${scroller} tabindex="0" role="grid" aria-label=${label} aria-rowcount=${rows.length + 1}
      aria-activedescendant=${cursor >= first && cursor < first + shown.length ? `row-${cursor}` : undefined}
      onScroll=${onScroll} onKeyDown=${onKeyDown}>
      <table role="presentation" style=${{ minWidth: `${widths.reduce((sum, width) => sum + width, 0)}ch` }}>
        <colgroup>${widths.map((width) => html`<col style=${{ width: `${width}ch` }} />`)}<col /></colgroup>
        <thead>
          <tr role="row" aria-rowindex="1">
            ${columns.map(({ name, numeric }) => html`<th role="columnheader" class=${classes(numeric && 'number')}>${visible(name)}</th>`)}
            <th class="filler" aria-hidden="true"></th>
          </tr>
        </thead>
        <tbody>
          ${gap(first)}
          ${shown.map((row, i) => html`
            <tr key=${first + i} id="row-${first + i}" role="row" aria-rowindex=${first + i + 2} aria-selected=${row === opened}
              class=${classes(first + i === cursor && 'cursor', flagged(row) && 'flagged')}
              onClick=${() => { setCursor(first + i); onOpen(row); }}>
              ${columns.map((column) => html`<${Cell} column=${column} row=${row} />`)}
              <td class="filler" aria-hidden="true"></td>
            </tr>`)}
          ${gap(rows.length - first - shown.length)}
        </tbody>
      </table>
    </div>`;
}
