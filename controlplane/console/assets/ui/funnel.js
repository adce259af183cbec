// Where a query's events went, for an answer with no rows.
import { call } from '../lib/api.js';
import { sentence, whole } from '../lib/format.js';
import { useResource } from '../lib/hooks.js';
import { classes, html } from '../lib/html.js';
import { Loaded, shortfall } from './states.js';

const singular = (label) => label.replace(/^(host|event|group|row)s\b/, '$1').replace(/^host have/, 'host has');

function Steps({ steps }) {
  // Hosts and events are counted apart, so each has its own scale.
  const unit = (step) => step.name.startsWith('hosts_');
  const most = (step) => Math.max(1, ...steps.filter((other) => unit(other) === unit(step)).map((other) => Number(other.count ?? 0)));
  return html`
    <ol>
      ${steps.filter((step) => !step.loss || step.count || step.cause).map((step) => html`
        <li class=${classes(step.cause && 'cause', step.loss && 'loss')}>
          <b>${whole(step.count)}</b>
          <span>${step.count === '1' ? singular(step.label) : step.label}</span>
          <span class="track"><i style=${{ width: `${(100 * Number(step.count ?? 0)) / most(step)}%` }}></i></span>
        </li>`)}
    </ol>`;
}

export function Funnel({ results: { query, end }, what = 'rows' }) {
  const resource = useResource((signal) => call('DiagnoseQuery', { id: query.id }, signal), [query.id, Boolean(end)], end ? 0 : 1500);
  return html`
    <${Loaded} resource=${resource}>${({ diagnosis }) => html`
      <section class="funnel">
        <h2>No ${what}${!end && ' yet'}</h2>
        <p>${sentence(diagnosis.conclusion ?? '')}</p>
        <${Steps} steps=${diagnosis.steps ?? []} />
        ${shortfall({ missing: diagnosis.missing }).filter(Boolean).map((line) => html`<p>${line}</p>`)}
      </section>`}
    <//>`;
}
