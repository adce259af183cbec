// The chart of a query with windows, its choice of column, and its legend.
import { useLayoutEffect, useMemo, useRef, useState } from '../vendor/hooks.js';
import { count, millis, visible } from '../lib/format.js';
import { html } from '../lib/html.js';
import { linesOf, maxPoints, measuresOf } from '../lib/series.js';
import { useStore } from '../lib/store.js';
import { theme } from '../lib/theme.js';
import { cellText } from './columns.js';
import { makePlot } from './plot.js';

const palette = ['#14a394', '#e8743b', '#5b8def', '#c765c9', '#b59a12', '#e0526c', '#6aa84f', '#8793a3'];

/** A line keeps its colour for as long as it is drawn. */
function useColors(lines) {
  const given = useRef(new Map());
  const kept = new Map([...given.current].filter(([id]) => lines.some((line) => line.id === id)));
  for (const { id } of lines) {
    if (!kept.has(id)) kept.set(id, palette.find((color) => ![...kept.values()].includes(color)));
  }
  given.current = kept;
  return lines.map(({ id }) => kept.get(id));
}

/** In seconds. A young query leaves room for the windows to come. */
function timeRange(query, answers) {
  const start = answers[0].startMs;
  const planned = Math.min(start + 15 * millis(query.every ?? query.window), Date.parse(query.deadline));
  return [start / 1000, Math.max(answers.at(-1).endMs, planned) / 1000];
}

export function Chart({ query, answers: every, chosen, onChoose }) {
  const measures = measuresOf(query);
  const [name, setName] = useState(measures[0].name);
  const [hovered, setHovered] = useState(null);
  const measure = measures.find((column) => column.name === name);
  const answers = useMemo(() => every.slice(-maxPoints), [every]);
  const { lines, total } = useMemo(() => linesOf(query, answers, name), [answers, name]);
  const colors = useColors(lines);
  const look = [useStore(theme), name, ...colors].join();

  const element = useRef(null);
  const plot = useRef(null);
  const state = useRef(null);
  state.current = { answers, chosen, onChoose, range: timeRange(query, answers) };
  useLayoutEffect(() => {
    plot.current = makePlot(element.current, { colors, isDuration: measure.kind === 'KIND_DURATION', state, onHover: setHovered });
    return plot.current.destroy;
  }, [look]);
  useLayoutEffect(() => { plot.current.draw(answers, lines); }, [look, lines, chosen, query.deadline]);

  const at = hovered ?? answers.findLastIndex((answer) => !chosen || answer.start === chosen);
  return html`
    <section class="chart" aria-label="Chart">
      <div class="row spread">
        <div class="segments" role="group" aria-label="The column to draw">
          ${measures.map((column) => html`<button aria-pressed=${column === measure} onClick=${() => setName(column.name)}>${column.name}</button>`)}
        </div>
        <div class="row key">
          ${total > lines.length && html`<span>Highest ${lines.length} of ${count(total, 'group')}</span>`}
          ${every.length > answers.length && html`<span>Last ${answers.length} windows</span>`}
          ${lines.some((line) => line.lows.some((low) => low !== null)) && html`<span><i class="swatch band"></i>95% interval</span>`}
          ${answers.some((answer) => answer.complete && answer.short) && html`<span><i class="swatch short"></i>Short window</span>`}
          ${answers.some((answer) => !answer.complete) && html`<span><i class="swatch incomplete"></i>Incomplete</span>`}
          <span>UTC</span>
        </div>
      </div>
      <div class="plot" ref=${element} role="img" aria-label="${name} over ${count(answers.length, 'window')}"></div>
      <ul class="legend">
        ${lines.map((line, i) => html`
          <li key=${line.id}>
            <i style=${{ background: colors[i] }}></i><span>${visible(line.label.slice(0, 200))}</span>
            <b>${line.rows[at] ? cellText(query, measure, line.rows[at]) : '–'}</b>
          </li>`)}
      </ul>
    </section>`;
}
