// The bar that stays in view above results: a query's state, hosts and time, and what can be done with it.
import { call } from '../lib/api.js';
import { keep } from '../lib/drill.js';
import { count, sentence, span, stateName, whole } from '../lib/format.js';
import { useAction, useTicker } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { maxRows } from '../lib/results.js';
import { ErrorNotice, Notice, shortfall } from './states.js';

function State({ results: { query, end, running, interruption, error } }) {
  if (error) return html`<span class="badge bad">Failed</span>`;
  if (interruption) return html`<span class="badge warn"><span class="spinner"></span>Reconnecting</span>`;
  if (running) return html`<span class="badge live"><i></i>Live</span>`;
  if (!end) return html`<span class="badge"><span class="spinner"></span>Finishing</span>`;
  return html`<span class="badge">${stateName(end.state ?? query.state)}</span>`;
}

function Facts({ results }) {
  const { progress, end } = results;
  const hosts = end?.completeness?.hosts ?? progress?.hosts ?? 0;
  const heard = end ? hosts - (end.completeness?.hostsMissing ?? 0) : (progress?.hostsReporting ?? 0);
  const events = (end?.completeness ?? progress)?.events;
  if (!results.query.id) return html`<span>A plan. Nothing was run.</span>`;
  return html`
    ${(progress || end) && html`<span class=${heard < hosts ? 'short' : ''}><b>${whole(heard)} of ${whole(hosts)}</b> ${hosts === 1 ? 'host' : 'hosts'} ${end ? 'reported' : 'reporting'}</span>`}
    ${results.running && !results.error && html`<span><b>${span(results.millisLeft)}</b> left</span>`}
    ${events?.seen && html`<span class="wide-only"><b>${whole(events.passed)}</b> of ${count(events.seen, 'event')} matched</span>`}`;
}

/** Everything that makes the results less than the whole truth. */
function Caveats({ results: { progress, end, forgotten, trimmed, query } }) {
  const { events = {}, rejected, hostsRejected, warnings = [] } = progress ?? {};
  const trouble = [
    ...warnings.map(sentence),
    ...shortfall({ missing: rejected, hostsMissing: hostsRejected }),
    events.dropped && `Hosts dropped ${count(events.dropped, 'event')} for lack of memory`,
    events.failed && `The query failed on ${count(events.failed, 'event')}`,
    events.throttledRate && `To save its CPU, ${events.throttledHost} is sampling events`,
    trimmed && 'The oldest results were removed before they were read',
  ].filter(Boolean);
  return html`
    ${end?.completeness?.complete === false && html`<${Notice} title="These results are incomplete" lines=${shortfall(end.completeness)} />`}
    ${!end && trouble.length > 0 && html`<${Notice} title="Some events may be missing" lines=${trouble} />`}
    ${forgotten > 0 && html`<${Notice} title="The oldest ${whole(forgotten)} rows are not in this page or its CSV"
      lines=${[`A page holds ${whole(maxRows)}. For all of them, run: scrub results ${query.id} --format csv`]} />`}`;
}

/** children are further buttons. */
export function StatusBar({ results, children }) {
  const { id } = results.query;
  const extend = useAction(async () => {
    keep(id);
    results.apply(await call('ExtendQuery', { id, by: '300s' }));
  });
  const cancel = useAction(async () => results.apply(await call('CancelQuery', { id })));
  useTicker(results.running);
  return html`
    <div class="status">
      <div class="row facts"><span role="status"><${State} results=${results} /></span><${Facts} results=${results} /></div>
      <div class="row">
        ${results.running && !results.error && html`
          <button aria-busy=${extend.busy} onClick=${extend.run}>Extend 5m</button>
          <button aria-busy=${cancel.busy} onClick=${cancel.run}>Cancel</button>`}
        ${children}
      </div>
    </div>
    <${ErrorNotice} error=${results.error ?? cancel.error ?? extend.error} />
    <${Caveats} results=${results} />`;
}
