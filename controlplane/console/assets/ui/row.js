// One row of results, whole, and the queries that can be started from it.
import { breakdowns, narrowTo, startRows, startSummary, startTrace } from '../lib/drill.js';
import { useAction } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { isNumeric, valueOf } from '../lib/values.js';
import { caveat, cellText, windowText } from './columns.js';
import { Drawer, Fields } from './drawer.js';
import { Icon } from './icons.js';
import { ErrorNotice } from './states.js';

const origins = [['Where it ran', /^_/], ['What was asked', /^request\./], ['What was answered', /^response\./], ['What happened', /^/]];

function NextSteps({ step, catalog }) {
  const next = useAction((start, to) => start(to));
  const columns = Map.groupBy(breakdowns(step, catalog), ({ path }) => origins.find(([, pattern]) => pattern.test(path))[0]);
  return html`
    <section class="next">
      <div class="row">
        <button onClick=${() => next.run(startRows, step)}><${Icon} name="pulse" />See these events</button>
        ${step.stream !== 'events' && html`<button onClick=${() => startTrace(step)}><${Icon} name="trace" />Trace them</button>`}
      </div>
      <${ErrorNotice} error=${next.error} />
      <h3>Break this row down by</h3>
      ${origins.filter(([title]) => columns.has(title)).map(([title]) => html`
        <h4>${title}</h4>
        <div class="chips">
          ${columns.get(title).map(({ path, doc }) => html`
            <button title=${doc} onClick=${() => next.run(startSummary, { ...step, by: [path] })}>${path}</button>`)}
        </div>`)}
    </section>`;
}

/** step is set if the query was made by clicking. */
export function RowDrawer({ query, row, step, catalog, onClose }) {
  const field = (column) => {
    const note = caveat(column, row);
    return [column.name, note && isNumeric(column) ? { string: cellText(query, column, row) } : valueOf(row, column.name), note];
  };
  return html`
    <${Drawer} title=${query.window ? `Row for ${windowText(query, row.answer)}` : 'Row'} onClose=${onClose}>
      <${Fields} fields=${query.columns.map(field)} />
      ${step && html`<${NextSteps} step=${narrowTo(step, query, row)} catalog=${catalog} />`}
    <//>`;
}
