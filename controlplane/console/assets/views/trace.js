// Finds requests, and shows what each did in every service.
import { useLayoutEffect, useState } from '../vendor/hooks.js';
import { stream } from '../lib/api.js';
import { clock, count, elapsed, millis, visible } from '../lib/format.js';
import { submits, useRedraw, useTask } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { Results } from '../lib/results.js';
import { persist } from '../lib/retry.js';
import { go, href } from '../lib/router.js';
import { Editor } from '../ui/editor.js';
import { Funnel } from '../ui/funnel.js';
import { Icon } from '../ui/icons.js';
import { Heading } from '../ui/shell.js';
import { Empty, Failed, Loading, Notice } from '../ui/states.js';
import { StatusBar } from '../ui/status.js';
import { Waterfall } from '../ui/waterfall.js';

const limit = 20;

/** A trace ends with its connection, so after a lost one another looks for the requests that remain. */
async function trace({ request, results, timelines }, signal, changed) {
  const attempt = async (heard) => {
    if (timelines.length >= limit) return results.apply({ end: { state: 'QUERY_STATE_LIMIT_REACHED' } });
    for await (const step of stream('RunTrace', { ...request, limit: limit - timelines.length }, signal)) {
      if (step.timeline) timelines.push(step.timeline);
      results.apply(step);
      results.interruption = null;
      heard();
      changed();
    }
  };
  try {
    await persist(signal, attempt, (error) => {
      results.interruption = error;
      results.resumed = Boolean(results.query);
      changed();
    });
  } catch (error) {
    results.error = error;
  }
  changed();
}

function Requests({ timelines }) {
  const [at, setAt] = useState(0);
  return html`
    <div class="requests">
      <nav class="picker" aria-label="Requests">
        ${timelines.map(({ start, duration, events = [] }, i) => html`
          <button aria-current=${i === at ? 'true' : undefined} onClick=${() => setAt(i)}>
            <b>${visible((events[0]?.title ?? '').slice(0, 200))}</b>
            <span>${clock(start)} · ${elapsed(millis(duration))} · ${events.some((event) => event.failed) ? html`<em>failed</em>` : count(events.length, 'event')}</span>
          </button>`)}
      </nav>
      <${Waterfall} key=${at} timeline=${timelines[at]} />
    </div>`;
}

function Found({ run: { results, timelines } }) {
  const failure = results.error ?? results.interruption;
  if (!results.query) return html`<div class="card">${failure ? html`<${Failed} error=${failure} />` : html`<${Loading} />`}</div>`;
  const nothing = results.end || (results.progress?.events?.seen && !results.progress.events.passed)
    ? html`<${Funnel} results=${results} what="requests" />`
    : html`<${Loading}>Waiting for a matching request…<//>`;
  return html`
    <section class="card results">
      <${StatusBar} results=${results} />
      ${results.resumed && html`<${Notice} title="Requests made while the connection was lost are not here" />`}
      ${timelines.length ? html`<${Requests} timelines=${timelines} />` : nothing}
    </section>`;
}

export function TraceView({ route, catalog }) {
  const [where, setWhere] = useState('');
  const [source, setSource] = useState('');
  const [run, setRun] = useState(null);
  const redraw = useRedraw();
  useLayoutEffect(() => {
    const request = { stream: route.params.get('stream') ?? '', where: route.params.get('where') ?? '' };
    setSource(request.stream);
    setWhere(request.where);
    setRun(route.intent === 'start' ? { request, results: new Results(), timelines: [] } : null);
    route.intent = null;
  }, [route]);
  useTask((signal) => run && trace(run, signal, redraw), [run]);
  const start = () => where.trim() && go(href('trace', '', { stream: source, where }), 'start');
  const fault = run?.results.error?.sql;
  const streams = new Set([...(catalog.data?.streams ?? []).map(({ name }) => name), source].filter((name) => name && name !== 'events'));
  return html`
    <div class="page stack">
      <${Heading} title="Trace" about="Catch the next requests that meet a condition, and see what each did in every service." />
      <form class="card composer" onSubmit=${submits(start)}>
        <${Editor} label="Condition" value=${where} onInput=${setWhere} onRun=${start} catalog=${catalog.data} stream=${source || 'grpc.server'}
          error=${where === run?.request.where ? fault : null} placeholder="code <> 'OK' OR duration_ms > 250" />
        <div class="row bar">
          <label class="row tight muted">On
            <select value=${source} onChange=${(event) => setSource(event.target.value)}>
              <option value="">incoming calls</option>${[...streams].map((name) => html`<option value=${name}>${name}</option>`)}
            </select>
          </label>
          <div class="row actions"><button class="primary" disabled=${!where.trim()}><${Icon} name="play" />Trace</button></div>
        </div>
      </form>
      ${run && !fault && html`<${Found} key=${run} run=${run} />`}
      ${!run && html`<${Empty} icon="trace" title="No trace is running">Write a condition and choose Trace. It looks for ${limit} requests, for up to a minute.<//>`}
    </div>`;
}
