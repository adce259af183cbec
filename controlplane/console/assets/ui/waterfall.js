// One request's events on a common scale of time.
import { useState } from '../vendor/hooks.js';
import { elapsed, millis, visible } from '../lib/format.js';
import { classes, html } from '../lib/html.js';
import { Drawer, Fields } from './drawer.js';
import { Notice, shortfall } from './states.js';

const maxEvents = 1000;

function EventDrawer({ event, onClose }) {
  const { stream, service, host, outcome, duration, fields = {} } = event;
  const basics = Object.entries({ stream, service, host, outcome, took: duration && elapsed(millis(duration)) });
  return html`
    <${Drawer} title=${visible(event.title ?? stream)} onClose=${onClose}>
      <${Fields} fields=${[...basics.filter(([, text]) => text).map(([name, string]) => [name, { string }]), ...Object.entries(fields)]} />
    <//>`;
}

function Line({ event, total, opened, onOpen }) {
  const share = (duration) => `${Math.min(100, (100 * millis(duration)) / total)}%`;
  return html`
    <li>
      <button class=${classes('span', event.failed && 'failed', event.matched && 'matched')} aria-pressed=${opened} onClick=${onOpen}>
        <span class="what" style=${{ paddingLeft: `${Math.min(event.depth ?? 0, 10) * 14}px` }}>
          <small>${event.host}</small><code>${visible((event.title ?? '').slice(0, 300))}</code>
        </span>
        <span class="outcome">${event.outcome}</span>
        <span class="track">
          <i class=${classes(event.duration ? 'bar' : 'moment', event.stream.endsWith('.client') && 'outgoing')}
            style=${{ left: share(event.offset), width: event.duration && share(event.duration) }}></i>
        </span>
        <span class="took">${event.duration && elapsed(millis(event.duration))}</span>
      </button>
    </li>`;
}

export function Waterfall({ timeline: { requestId, duration, events = [], completeness } }) {
  const [opened, open] = useState(null);
  const total = millis(duration) || 1;
  return html`
    <section class="waterfall" aria-label="Waterfall">
      <div class="caption">Request <code>${visible(requestId ?? '')}</code></div>
      ${completeness?.complete === false && html`<${Notice} title="Some of this request's events may be missing" lines=${shortfall(completeness)} />`}
      ${events.length > maxEvents && html`<${Notice} title="Only the first ${maxEvents} of ${events.length} events are drawn" lines=${['"scrub trace" prints them all.']} />`}
      <div class="span scale" aria-hidden="true">
        <span class="what">Host and event</span><span class="outcome">Outcome</span>
        <span class="track"><span>0</span><span>${elapsed(total / 2)}</span><span>${elapsed(total)}</span></span><span class="took">Took</span>
      </div>
      <ol>${events.slice(0, maxEvents).map((event) => html`<${Line} event=${event} total=${total} opened=${event === opened} onOpen=${() => open(event)} />`)}</ol>
      ${opened && html`<${EventDrawer} event=${opened} onClose=${() => open(null)} />`}
    </section>`;
}
