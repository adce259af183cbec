// The queries that are running, who started them, and those that have lately ended.
import { useEffect } from '../vendor/hooks.js';
import { call } from '../lib/api.js';
import { dateTime, millis, span, stateName } from '../lib/format.js';
import { useAction, useResource } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { href } from '../lib/router.js';
import { Heading } from '../ui/shell.js';
import { Empty, ErrorNotice, Loaded } from '../ui/states.js';

const maxEnded = 50;

const isRunning = (query) => query.state === 'QUERY_STATE_RUNNING';

/** A trace's results go only to whoever started it, so it has no link. */
function Text({ query: { id, sql = id } }) {
  const text = html`<code>${sql.slice(0, 400)}</code>`;
  return sql.startsWith('TRACE ') ? text : html`<a href=${href('query', id)}>${text}</a>`;
}

function Queries({ queries, session, onChange }) {
  const mayChange = (query) => session.roles?.includes('admin') || query.owner === session.name;
  return html`
    <div class="card">
      <table class="list queries">
        <thead><tr><th>Query</th><th>Owner</th><th>Started (UTC)</th><th>${onChange ? 'Time left' : 'Outcome'}</th><th><span class="unseen">Actions</span></th></tr></thead>
        <tbody>
          ${queries.map((query) => html`
            <tr key=${query.id}>
              <td><${Text} query=${query} /></td>
              <td>${query.owner || html`<span class="muted" title="This server has no tokens">Anonymous</span>`}</td>
              <td class="muted">${dateTime(query.start)}</td>
              <td>${onChange ? span(millis(query.timeLeft)) : stateName(query.state)}</td>
              <td>
                ${onChange && mayChange(query) && html`
                  <div class="row tight end">
                    <button class="quiet" onClick=${() => onChange('ExtendQuery', { id: query.id, by: '300s' })}>Extend 5m</button>
                    <button class="quiet" onClick=${() => onChange('CancelQuery', { id: query.id })}>Cancel</button>
                  </div>`}
              </td>
            </tr>`)}
        </tbody>
      </table>
    </div>`;
}

export function RunningView({ session }) {
  const running = useResource((signal) => call('ListQueries', {}, signal), [], 1000);
  // The ended ones can be many, so they are read again only when the running ones change.
  const all = useResource((signal) => call('ListQueries', { includeEnded: true }, signal), []);
  const ids = running.data?.queries?.map(({ id }) => id).join();
  useEffect(() => { all.reload(); }, [ids]);
  const change = useAction(async (method, request) => {
    await call(method, request);
    running.reload();
  });
  const ended = (all.data?.queries ?? []).filter((query) => !isRunning(query)).slice(-maxEnded).reverse();
  return html`
    <div class="page">
      <${Heading} title="Running queries" about="Everything that the services are being asked, by anyone. Each query ends by itself." />
      <${ErrorNotice} error=${change.error} />
      <${Loaded} resource=${running}>${({ queries = [] }) => (queries.length
        ? html`<${Queries} queries=${queries.toReversed()} session=${session} onChange=${change.run} />`
        : html`<div class="card"><${Empty} icon="clock" title="No query is running">The services are doing no work for Scrub.<//></div>`)}
      <//>
      ${ended.length > 0 && html`<h2 class="section">Lately ended</h2><${Queries} queries=${ended} session=${session} />`}
    </div>`;
}
